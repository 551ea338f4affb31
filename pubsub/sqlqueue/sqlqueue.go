// Package sqlqueue is pubsub's backend on a SQL database, which needs no broker.
// It is also the outbox of the other backends.
//
// Publishing only inserts a row in zero_pubsub_messages. Consumers dispatch the
// rows that have committed: they move each to zero_pubsub_deliveries, with a copy
// for every group that is registered by then. There a row is leased, and deleted
// when it is acknowledged.
package sqlqueue

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"sync"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/sqldb"
)

// name is that of the migrations, and of the queue's own pool.
const name = "pubsub"

//go:embed migrations
var migrations embed.FS

// Backend lists db as PUBSUB_BACKEND=sql. A message that is published inside one
// of db's transactions is written in it, whichever backend is selected.
//
// The queue's tables are made with db's migrations, so call [pubsub.Open] before
// the app starts.
func Backend(db *sqldb.DB) pubsub.Backend {
	return pubsub.Backend{Name: "sql", Transactional: true, Open: func(app *zero.App) (pubsub.Broker, error) { return open(app, db) }}
}

type broker struct {
	store
	appDB     *sqldb.DB
	wakeups   *wakeups
	vacuum    *vacuum
	publishes chan pendingPublish

	running    context.Context // ends at Stop
	stop       context.CancelFunc
	background sync.WaitGroup
}

func open(app *zero.App, db *sqldb.DB) (pubsub.Broker, error) {
	if db == nil {
		return nil, errors.New("sqlqueue.Backend was given no database")
	}
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	if err := db.AddMigrations(name, files); err != nil {
		return nil, err
	}
	own := db
	if db.Dialect() != sqltext.SQLite {
		// Slow handlers can hold all of db's connections, and their leases must still be renewed.
		if own, err = db.Separate(name); err != nil {
			return nil, err
		}
	}
	b := &broker{
		store: newStore(own), appDB: db,
		wakeups: newWakeups(own, app.Logger), vacuum: newVacuum(own, app.Logger),
		publishes: make(chan pendingPublish, maxPublishBatch),
	}
	b.running, b.stop = context.WithCancel(context.Background())
	return b, nil
}

// Start sends no statement, since the command "migrate" starts it before there are tables.
func (b *broker) Start(context.Context) error {
	b.background.Go(b.insertBatches)
	if b.isPostgres() {
		b.background.Go(func() { b.wakeups.notify(b.running) })
		b.background.Go(func() { b.wakeups.listen(b.running) })
		b.background.Go(func() { b.vacuum.run(b.running) })
	}
	return nil
}

func (b *broker) Stop(context.Context) error {
	b.stop()
	b.background.Wait()
	return nil
}

// CheckHealth has nothing to add to the database's own check.
func (*broker) CheckHealth(context.Context) error { return nil }
