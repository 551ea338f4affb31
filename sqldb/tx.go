package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/sqldriver"
)

// A TxOption changes how [DB.Tx] works.
type TxOption func(*txOptions)

type txOptions struct {
	sql.TxOptions
	retries int
}

// Retry runs the function again, up to retries times, after a deadlock or a
// serialization failure. A nested Tx ignores it, since only the whole transaction
// can start over.
func Retry(retries int) TxOption { return func(o *txOptions) { o.retries = retries } }

// Isolation sets the isolation level. SQLite is always serializable. A nested Tx
// that asks for more than the outermost did is an error.
func Isolation(level sql.IsolationLevel) TxOption { return func(o *txOptions) { o.Isolation = level } }

// ReadOnly refuses writes. On SQLite it also lets other transactions run meanwhile.
// A nested Tx ignores it.
func ReadOnly() TxOption { return func(o *txOptions) { o.ReadOnly = true } }

// Tx runs fn in a transaction, which fn's context carries. It commits if fn
// returns nil. It rolls back if fn returns an error or panics, or if ctx ends
// before the commit is sent. Inside another Tx it uses a savepoint.
//
// In every dialect, a statement that fails makes the rest of its Tx fail. To go
// on after one, run it in a nested Tx. Once Tx returns, fn's context gives errors.
func (db *DB) Tx(ctx context.Context, fn func(ctx context.Context) error, opts ...TxOption) error {
	var options txOptions
	for _, opt := range opts {
		opt(&options)
	}
	if parent := db.scopeOf(ctx); parent != nil {
		if options.Isolation > parent.tx.isolation {
			return errors.New("sqldb: a nested Tx cannot raise the isolation level")
		}
		return parent.runNested(ctx, fn)
	}
	for attempt := 0; ; attempt++ {
		err := db.runTx(ctx, fn, &options.TxOptions)
		if kind := sqldriver.KindOf(err); attempt >= options.retries || kind != sqldriver.Retryable && kind != sqldriver.Stale {
			return err
		}
		if delay.Sleep(ctx, rand.N(10*time.Millisecond<<min(attempt, 6))) != nil {
			return errors.Join(ctx.Err(), err)
		}
	}
}

func (db *DB) runTx(ctx context.Context, fn func(context.Context) error, options *sql.TxOptions) (err error) {
	tx := &transaction{db: db, isolation: options.Isolation}
	s := &scope{tx: tx}
	tx.active = s
	ctx = s.attach(ctx)
	var release context.CancelFunc
	if tx.sql, release, err = db.begin(ctx, options); err != nil {
		return err
	}
	defer release()
	defer tx.sql.Rollback() //nolint:errcheck // it has committed, or else closing the connection rolls back

	err = fn(ctx)
	endErr := tx.activate(s, nil)
	if err != nil {
		return err
	}
	if endErr != nil {
		return endErr
	}
	if err := tx.sql.Commit(); err != nil {
		if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	}
	for _, callback := range s.afterCommit {
		callback()
	}
	return nil
}

// begin limits the wait for a connection, but not the transaction. Call release once that has ended.
func (db *DB) begin(ctx context.Context, options *sql.TxOptions) (_ *sql.Tx, release context.CancelFunc, _ error) {
	wait, endWait, limited := db.connector.LimitWait(ctx, db.pool)
	defer endWait()
	if !limited {
		tx, err := db.pool.BeginTx(ctx, options)
		return tx, func() {}, err
	}
	ctx, release = context.WithCancel(ctx)
	stop := context.AfterFunc(wait, release)
	tx, err := db.pool.BeginTx(ctx, options)
	if !stop() {
		return nil, nil, wait.Err() // release has rolled back whatever began
	}
	if err != nil {
		release()
	}
	return tx, release, err
}

// InTx reports whether ctx carries a transaction of db, even one that has ended.
func (db *DB) InTx(ctx context.Context) bool { return db.scopeOf(ctx) != nil }

// AfterCommit calls fn once the transaction that ctx carries has committed, before
// the outermost Tx returns. It never does if that, or the nested Tx of ctx, rolls
// back or has already ended. With no transaction, it calls fn at once.
func (db *DB) AfterCommit(ctx context.Context, fn func()) {
	if s := db.scopeOf(ctx); s != nil {
		s.addCallbacks(fn)
		return
	}
	fn()
}
