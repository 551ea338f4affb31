package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqlmigrate"
)

var (
	// ErrConflict matches the error of a write whose unique or primary key is
	// taken. A handler that returns it answers 409.
	ErrConflict = sqldriver.ErrConflict
	// ErrCommitUnknown matches the error of a commit that got no answer. The
	// transaction may have taken effect, so it is never retried.
	ErrCommitUnknown = sqldriver.ErrCommitUnknown
	// ErrTooManyRows is the error of [One] for a result with several rows.
	ErrTooManyRows = errors.New("sqldb: the result has more than one row")
)

// A DB is a pool of connections to one database, and is safe for concurrent use.
// It implements sqlc's DBTX. Its methods join the transaction of [DB.Tx] that
// their context carries.
type DB struct {
	app      *zero.App
	group    *group
	name     string
	settings settings
	log      *zap.Logger

	connector   *sqldriver.Connector
	pool, probe *sql.DB
	migrator    sqlmigrate.Migrator

	starting, started atomic.Bool
}

// Dialect returns "sqlite", "postgres" or "mysql".
func (db *DB) Dialect() string { return db.connector.Backend.Dialect }

// SQL returns the pool, for an ORM. Its statements get the same errors, timeout,
// metrics and spans. They cannot join a transaction of [DB.Tx], and fail if their
// context carries one. The app closes it.
func (db *DB) SQL() *sql.DB { return db.pool }

// WithStatementTimeout returns a context whose statements each get timeout, in
// place of DB_STATEMENT_TIMEOUT_MS. Zero means no limit but the context's own.
func WithStatementTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return sqldriver.WithTimeout(ctx, timeout)
}

// A runner is a *sql.DB or a *sql.Tx.
type runner interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	QueryRowContext(context.Context, string, ...any) *sql.Row
	PrepareContext(context.Context, string) (*sql.Stmt, error)
}

// runner returns what runs a statement, and the context to give it. Uncalled, the
// cancel func keeps at most a timer, until ctx ends or the statement timeout passes.
func (db *DB) runner(ctx context.Context) (runner, context.Context, context.CancelFunc) {
	if s := db.scopeOf(ctx); s != nil {
		return s.tx.sql, ctx, func() {}
	}
	ctx, cancel, _ := db.connector.LimitWait(ctx, db.pool)
	return db.pool, ctx, cancel
}

// ExecContext runs a statement that returns no rows.
func (db *DB) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	r, ctx, cancel := db.runner(ctx)
	defer cancel()
	return r.ExecContext(ctx, query, args...)
}

// QueryContext runs a query. The caller closes the rows.
func (db *DB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	r, ctx, _ := db.runner(ctx) // the rows need ctx
	return r.QueryContext(ctx, query, args...)
}

// QueryRowContext runs a query for its first row.
func (db *DB) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	r, ctx, _ := db.runner(ctx) // the row needs ctx
	return r.QueryRowContext(ctx, query, args...)
}

// PrepareContext returns a statement, which the database first sees when it runs.
// One that was prepared outside a transaction cannot run inside one.
func (db *DB) PrepareContext(ctx context.Context, query string) (*sql.Stmt, error) {
	r, ctx, cancel := db.runner(ctx)
	defer cancel()
	return r.PrepareContext(ctx, query)
}
