package sqlqueue

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
	"github.com/zero/zero/sqldb"
)

// A store runs statements in its database's dialect.
type store struct {
	db *sqldb.DB
	dialect
}

// A dialect holds the parts of statements that differ.
type dialect struct {
	forUpdate, skipLocked string
	// Index hints. On MySQL a scan would wait for the rows of open transactions.
	byID, byTopic, byGroup string
}

var dialects = map[string]dialect{
	sqltext.SQLite:   {},
	sqltext.Postgres: {forUpdate: " for update"},
	sqltext.MySQL: {
		forUpdate: " for update", skipLocked: " for update skip locked",
		byID: " force index (primary)", byTopic: " force index (zero_pubsub_by_topic)", byGroup: " force index (zero_pubsub_by_group)",
	},
}

func newStore(db *sqldb.DB) store { return store{db, dialects[db.Dialect()]} }

func (s store) isPostgres() bool { return s.db.Dialect() == sqltext.Postgres }

func (s store) now() string { return sqltext.NowMillis(s.db.Dialect()) }

func (s store) rebind(statement string) string { return sqltext.Rebind(s.db.Dialect(), statement) }

// tx lets each statement see what has committed, and keeps MySQL from locking the
// gaps in which publishers insert.
func (s store) tx(ctx context.Context, do func(context.Context) error) error {
	if s.db.Dialect() == sqltext.SQLite {
		return s.db.Tx(ctx, do)
	}
	return s.db.Tx(ctx, do, sqldb.Isolation(sql.LevelReadCommitted), sqldb.Retry(3))
}

// exec returns the number of rows that statement matched.
func (s store) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := s.db.ExecContext(ctx, s.rebind(statement), args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s store) queryInt(ctx context.Context, query string, args ...any) (int64, error) {
	return sqldb.One[int64](ctx, s.db, s.rebind(query), args...)
}

// deleteFrom begins a statement that deletes rows by their IDs.
func (s store) deleteFrom(table string) string {
	if s.byID == "" {
		return "delete from " + table
	}
	return fmt.Sprintf("delete %s from %[1]s%s", table, s.byID) // only this form takes a hint
}

// deliveriesIn returns a where clause for some of a group's deliveries.
func (s store) deliveriesIn(group int64, ids []int64) (where string, args []any) {
	if s.isPostgres() {
		// The range bounds the scan even if the planner takes the array for a filter.
		return " where group_id = ? and id between ? and ? and id = any(?)", []any{group, slices.Min(ids), slices.Max(ids), ids}
	}
	return " where id in " + idList(ids), nil
}

func idList(ids []int64) string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.FormatInt(id, 10)
	}
	return "(" + strings.Join(texts, ",") + ")"
}

// A row is a stored message. Its ID is that of its own table.
type row struct {
	ID, MessageID, Claims int64
	Headers, Body         []byte
}

// encode returns the values of the columns headers and body.
func encode(msg *pubsub.Message) (headers string, body []byte, err error) {
	text, err := json.Append(nil, msg.Headers)
	if body = msg.Body; body == nil {
		body = []byte{} // not NULL
	}
	return string(text), body, err
}

func (r row) delivery() *pubsub.Delivery {
	d := &pubsub.Delivery{Redelivered: r.Claims > 1, Receipt: r.ID}
	d.ID, d.Body = "sql-"+strconv.FormatInt(r.MessageID, 10), r.Body
	if json.Unmarshal(r.Headers, &d.Headers) != nil {
		// Another program wrote it. The Bus dead-letters a format that it does not know.
		text := strings.ToValidUTF8(string(r.Headers), "\uFFFD") // or the letter's JSON could not be written
		d.Headers = map[string]string{format.HeaderFormat: "unreadable headers", "Zero-Unreadable-Headers": text}
	}
	return d
}

func rowID(d *pubsub.Delivery) int64 { return d.Receipt.(int64) }

func rowIDs(deliveries []*pubsub.Delivery) []int64 {
	ids := make([]int64, len(deliveries))
	for i, d := range deliveries {
		ids[i] = rowID(d)
	}
	return ids
}
