// Package sqlkv keeps a [kv.Store] in the table zero_kv of a SQL database.
//
//	store, err := kv.Open(app, sqlkv.Backend(db))
package sqlkv

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/sqldb"
)

//go:embed migrations
var migrations embed.FS

const (
	sweepInterval = time.Minute
	// forever is the lifetime, in milliseconds, of a key that does not expire.
	forever = int64(1) << 62
)

// Backend is the backend "sql". It uses [sqldb.DB.Separate], so it never waits for
// a transaction of db: on a server it has its own pool, and on SQLite its own file.
// Its table is made with db's migrations, and lifetimes follow the database's clock.
func Backend(db *sqldb.DB) kv.Backend {
	return kv.Backend{Name: "sql", Open: func(app *zero.App) (kv.Storage, error) {
		if db == nil {
			return nil, errors.New("sqlkv.Backend needs a database")
		}
		separate, err := db.Separate("kv")
		if err != nil {
			return nil, err
		}
		if err := separate.AddMigrations("kv", migrations); err != nil {
			return nil, err
		}
		s := &storage{db: separate, sql: statementsFor(db.Dialect())}
		return s, app.AddWorker("kv-sweep", s.keepSweeping)
	}}
}

// Keys are sent as bytes, so that no collation or encoding applies to them.
type storage struct {
	db  *sqldb.DB
	sql statements
}

func (s *storage) Get(ctx context.Context, key string) (value []byte, err error) {
	err = s.db.QueryRowContext(ctx, s.sql.get, []byte(key)).Scan(&value)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, kv.ErrNotFound
	}
	return value, err
}

func (s *storage) Set(ctx context.Context, key string, value []byte, lifetime time.Duration) error {
	_, err := s.exec(ctx, s.sql.set, []byte(key), value, milliseconds(lifetime))
	return err
}

func (s *storage) SetIfAbsent(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
	if s.sql.replaceExpired != "" {
		if rows, err := s.exec(ctx, s.sql.replaceExpired, value, milliseconds(lifetime), []byte(key)); rows > 0 || err != nil {
			return rows > 0, err
		}
	}
	rows, err := s.exec(ctx, s.sql.insert, []byte(key), value, milliseconds(lifetime))
	return rows > 0, err
}

func (s *storage) CompareAndSwap(ctx context.Context, key string, old, value []byte, lifetime time.Duration) (bool, error) {
	rows, err := s.exec(ctx, s.sql.swap, value, milliseconds(lifetime), []byte(key), old)
	return rows > 0, err
}

func (s *storage) Delete(ctx context.Context, key string) error {
	_, err := s.exec(ctx, s.sql.delete, []byte(key))
	return err
}

func milliseconds(lifetime time.Duration) int64 {
	if lifetime == 0 {
		return forever
	}
	return lifetime.Milliseconds()
}

// exec repeats a statement that a deadlock rolled back. InnoDB has them even
// among single inserts of one key.
func (s *storage) exec(ctx context.Context, statement string, args ...any) (rows int64, err error) {
	for {
		result, err := s.db.ExecContext(ctx, statement, args...)
		if err == nil {
			return result.RowsAffected()
		}
		if sqldriver.KindOf(err) != sqldriver.Retryable || ctx.Err() != nil {
			return 0, err
		}
	}
}

// keepSweeping deletes expired rows, which no statement sees in the meantime.
func (s *storage) keepSweeping(worker *zero.Job) error {
	for {
		rows, err := s.exec(worker, s.sql.sweep)
		if err != nil && worker.Err() == nil {
			worker.Logger().Warn("expired keys were not deleted", zap.Error(err))
		}
		if rows == sweepBatch {
			continue
		}
		select {
		case <-worker.Done():
			return nil
		case <-time.After(sweepInterval):
		}
	}
}
