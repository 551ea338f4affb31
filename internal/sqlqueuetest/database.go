// Package sqlqueuetest holds the rules that pubsub/sqlqueue must keep in every
// dialect, beyond those of pubsubtest.
package sqlqueuetest

import (
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/sqlqueue"
	"github.com/zero/zero/sqldb"
)

// A Database is one that apps share.
type Database struct {
	Driver   sqldb.Option
	Settings map[string]string
	// Others are listed after the SQL backend.
	Others []pubsub.Backend
}

// Target returns the backend on d.
func (d Database) Target() pubsubtest.Target { return d.target(func(*sqldb.DB) {}) }

func (d Database) target(opened func(*sqldb.DB)) pubsubtest.Target {
	return pubsubtest.Target{Settings: d.Settings, Backends: func(app *zero.App) ([]pubsub.Backend, error) {
		db, err := sqldb.Open(app, d.Driver)
		opened(db)
		return append([]pubsub.Backend{sqlqueue.Backend(db)}, d.Others...), err
	}}
}

// An App is an app with a Bus and its database.
type App struct {
	*pubsubtest.App
	DB *sqldb.DB
	t  *testing.T
}

// NewApp returns an app that has not started.
func (d Database) NewApp(t *testing.T) *App {
	t.Helper()
	a := &App{t: t}
	a.App = d.target(func(db *sqldb.DB) { a.DB = db }).NewApp(t)
	return a
}

// Exec runs a statement that has ? for each argument.
func (a *App) Exec(statement string, args ...any) {
	a.t.Helper()
	_, err := a.DB.ExecContext(a.t.Context(), sqltext.Rebind(a.DB.Dialect(), statement), args...)
	pubsubtest.Must(a.t, err)
}

// Number runs a query for one number.
func (a *App) Number(query string, args ...any) int {
	a.t.Helper()
	n, err := sqldb.One[int](a.t.Context(), a.DB, sqltext.Rebind(a.DB.Dialect(), query), args...)
	pubsubtest.Must(a.t, err)
	return n
}

// WaitForRows waits until exactly n rows are stored for topic and its groups.
func (a *App) WaitForRows(topic string, n int) {
	a.t.Helper()
	pubsubtest.Eventually(a.t, "the number of rows", func() bool {
		return n == a.Number(`select (select count(*) from zero_pubsub_messages where topic = ?)
			+ (select count(*) from zero_pubsub_deliveries d join zero_pubsub_groups g on g.id = d.group_id where topic = ?)`, topic, topic)
	})
}
