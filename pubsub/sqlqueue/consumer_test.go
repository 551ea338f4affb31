package sqlqueue

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/sqlite"
	"github.com/zero/zero/zerotest"
)

// A handler's transaction can hold SQLite's lock until the lease has ended. The
// member then claims its own row again, just as the handler returns.
func TestARowThatIsAcknowledgedDuringItsClaimIsNotDeliveredAgain(t *testing.T) {
	ctx, must := t.Context(), pubsubtest.Must
	app := zerotest.NewApp(t, map[string]string{"SQLITE_PATH": filepath.Join(t.TempDir(), "app.db")})
	db, err := sqldb.Open(app.App, sqlite.Driver())
	must(t, err)
	broker, err := open(app.App, db)
	must(t, err)
	app.Start()
	member, err := broker.Subscribe(ctx, pubsub.Subscription{Topic: "orders", Group: "app", Limit: 2, Lease: time.Hour})
	must(t, err)
	_, err = db.ExecContext(ctx, "insert into zero_pubsub_messages (topic, body) values ('orders', 'a')")
	must(t, err)
	first, err := member.Receive(ctx, 1)
	must(t, err)

	_, err = db.ExecContext(ctx, "update zero_pubsub_deliveries set leased_until = 0")
	must(t, err)
	c := member.(*consumer)
	rows, err := c.claim(ctx, 1)
	must(t, err)
	must(t, c.Ack(ctx, first))
	if again := c.hold(rows); len(rows) != 1 || len(again) != 0 {
		t.Errorf("claimed %d rows and delivered %d, want 1 and 0", len(rows), len(again))
	}
}
