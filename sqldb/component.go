package sqldb

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/sqldriver"
)

const connectPoll = 200 * time.Millisecond

// component keeps Start and Stop out of DB's methods.
type component struct{ db *DB }

func (c component) Start(ctx context.Context) error {
	db := c.db
	db.starting.Store(true)
	if db.app.Command() != migrateCommand { // which does these itself, or must not
		if err := db.waitForDatabase(ctx); err != nil {
			return err
		}
		if err := db.migrateAtStart(ctx); err != nil {
			return err
		}
	}
	db.connector.Enable()
	db.started.Store(true)
	return nil
}

func (c component) Stop(context.Context) error { return c.db.close() }

// CheckHealth has its own connection, so that a busy pool does not read as an outage.
func (c component) CheckHealth(ctx context.Context) error { return c.db.probe.PingContext(ctx) }

func (db *DB) close() error { return errors.Join(db.pool.Close(), db.probe.Close()) }

// closeUnlessStarted ends the pools' goroutines where the app will not call Stop.
func (db *DB) closeUnlessStarted(context.Context) error {
	if db.started.Load() {
		return nil
	}
	return db.close()
}

func (db *DB) waitForDatabase(ctx context.Context) error {
	deadline := time.Now().Add(db.settings.startTimeout)
	for first := true; ; first = false {
		attempt, cancel := context.WithTimeout(ctx, 2*sqldriver.ConnectTimeout)
		err := db.probe.PingContext(attempt)
		cancel()
		if err == nil || sqldriver.KindOf(err) == sqldriver.Refused {
			return err
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("the database did not come up within %sDB_START_TIMEOUT_MS: %w", db.settings.prefix, err)
		}
		if first {
			db.log.Info("waiting for the database", zap.Error(err))
		}
		if err := delay.Sleep(ctx, connectPoll); err != nil {
			return err
		}
	}
}
