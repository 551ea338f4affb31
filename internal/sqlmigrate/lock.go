package sqlmigrate

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/sqldriver"
)

const (
	lockPoll      = 200 * time.Millisecond
	lockHeartbeat = time.Second
)

// withLock runs fn while it holds the migration lock, and cancels it if the lock is lost.
//
// The lock lives in an idle transaction, for which PgBouncer keeps one server
// connection. Waiters poll, since a blocked statement holds a snapshot, and CREATE
// INDEX CONCURRENTLY waits for every snapshot.
func (m *Migrator) withLock(ctx context.Context, fn func(context.Context) error) error {
	pool := sql.OpenDB(sqldriver.NewConnector(m.Backend, m.Backend.LockConnector).Enable())
	defer pool.Close()
	lock, err := m.waitForLock(ctx, pool)
	if err != nil {
		return fmt.Errorf("take the migration lock: %w", err)
	}
	defer lock.Rollback() //nolint:errcheck // closing the connection releases it too

	group, groupCtx := errgroup.WithContext(ctx)
	finished := make(chan struct{})
	group.Go(func() error {
		defer close(finished)
		return fn(groupCtx)
	})
	group.Go(func() error {
		for {
			// The first heartbeat also frees the snapshot of the query that took the lock.
			if _, err := lock.ExecContext(ctx, "select 1"); err != nil {
				return fmt.Errorf("keep the migration lock: %w", err)
			}
			select {
			case <-finished:
				return nil
			case <-time.After(lockHeartbeat):
			}
		}
	})
	return group.Wait()
}

func (m *Migrator) waitForLock(ctx context.Context, pool *sql.DB) (*sql.Tx, error) {
	for first := true; ; first = false {
		lock, err := m.tryLock(ctx, pool)
		if lock != nil || err != nil && sqldriver.KindOf(err) != sqldriver.Locked {
			return lock, err
		}
		if first {
			m.Log.Info("waiting for another process to finish its migrations")
		}
		if err := delay.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// tryLock returns no transaction if another process has the lock.
func (m *Migrator) tryLock(ctx context.Context, pool *sql.DB) (*sql.Tx, error) {
	tx, err := pool.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	var taken bool
	if err := tx.QueryRowContext(ctx, m.Backend.TryLock).Scan(&taken); err != nil || !taken {
		_ = tx.Rollback() // a lost connection shows on the next try
		return nil, err
	}
	return tx, nil
}
