package sqltest

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/sqldb"
)

var waitTests = map[string]func(*fixture){
	"a wait for a connection ends with the statement timeout": func(f *fixture) {
		f.db.SQL().SetMaxOpenConns(1)
		stuck, cancel := context.WithTimeout(f.Context(), 20*time.Second)
		defer cancel()
		ctx := sqldb.WithStatementTimeout(stuck, 20*time.Millisecond)
		for _, err := range sqldb.Each[int](stuck, f.db, "select 1") { // which holds the only connection
			f.ok(err)
			_, oneErr := sqldb.One[int](ctx, f.db, "select 1")
			for _, err := range []error{
				oneErr,
				f.insert(ctx, 1),
				f.db.QueryRowContext(ctx, "select 1").Scan(new(int)),
				f.db.Tx(ctx, func(context.Context) error { return nil }),
			} {
				f.wantText(err, "DB_MAX_CONNECTIONS")
				f.wantError(err, context.DeadlineExceeded)
				f.wantUnavailable(err)
			}
		}
		f.wantUsers()
	},
	"a timeout is a 504, and an outage to a subscriber": func(f *fixture) {
		err := f.insert(sqldb.WithStatementTimeout(f.Context(), time.Nanosecond), 1)
		f.wantUnavailable(err)
		f.app.Get("/slow", func(*zero.Context) error { return err })
		if got := f.app.Call(http.MethodGet, "/slow", nil); got.Status != http.StatusGatewayTimeout {
			f.Errorf("got %d", got.Status)
		}
	},
}

func (f *fixture) wantUnavailable(err error) {
	f.Helper()
	var down interface{ Unavailable() bool }
	if !errors.As(err, &down) || !down.Unavailable() {
		f.Errorf("%v does not count as an outage", err)
	}
}
