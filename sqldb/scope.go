package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/zero/zero/internal/sqldriver"
	txcontext "github.com/zero/zero/internal/transaction"
)

var (
	errTxEnded    = fmt.Errorf("sqldb: the context's Tx has ended: %w", sql.ErrTxDone)
	errNestedOpen = errors.New("sqldb: a nested Tx is running, and only its context may use the transaction")
)

// A transaction is what an outermost Tx and those nested in it share.
type transaction struct {
	db        *DB
	sql       *sql.Tx
	binding   sqldriver.Binding
	isolation sql.IsolationLevel

	mu sync.Mutex // also guards the scopes' ended and afterCommit
	// active is the only scope that may run statements. Another's could be undone
	// by a rollback to a savepoint, without its knowing.
	active  *scope
	failure error // why a savepoint could not be rolled back
}

// A scope is one call of Tx.
type scope struct {
	tx          *transaction
	depth       int
	previous    *scope // what the context carried before, perhaps for another database
	ended       bool
	afterCommit []func()
}

func (s *scope) attach(ctx context.Context) context.Context {
	s.previous, _ = ctx.Value(txcontext.Key{}).(*scope)
	return context.WithValue(ctx, txcontext.Key{}, s)
}

func (db *DB) scopeOf(ctx context.Context) *scope {
	s, _ := ctx.Value(txcontext.Key{}).(*scope)
	for s != nil && s.tx.db != db {
		s = s.previous
	}
	return s
}

// bindingOf is asked before each statement, while database/sql has the connection locked.
func (db *DB) bindingOf(ctx context.Context) (*sqldriver.Binding, error) {
	s := db.scopeOf(ctx)
	if s == nil {
		return nil, nil
	}
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	return &s.tx.binding, s.checkActive()
}

func (s *scope) checkActive() error {
	switch {
	case s.tx.failure != nil:
		return s.tx.failure
	case s.ended:
		return errTxEnded
	case s.tx.active != s:
		return errNestedOpen
	}
	return nil
}

// activate passes the transaction from one scope to the next. Unless that is nested
// in it, the first has ended.
func (tx *transaction) activate(from, next *scope) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if err := from.checkActive(); err != nil {
		return err
	}
	from.ended = next == nil || next.depth <= from.depth
	tx.active = next
	return nil
}

// fail makes every later statement, and the commit, return cause.
func (tx *transaction) fail(cause error) {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.failure == nil {
		tx.failure = fmt.Errorf("sqldb: a nested Tx failed the whole transaction: %w", cause)
	}
}

func (s *scope) addCallbacks(callbacks ...func()) {
	s.tx.mu.Lock()
	defer s.tx.mu.Unlock()
	if !s.ended {
		s.afterCommit = append(s.afterCommit, callbacks...)
	}
}

// runNested runs fn inside a savepoint.
func (s *scope) runNested(ctx context.Context, fn func(context.Context) error) (err error) {
	tx := s.tx
	nested := &scope{tx: tx, depth: s.depth + 1}
	if err := tx.activate(s, nested); err != nil {
		return err
	}
	nestedCtx, savepoint := nested.attach(ctx), "savepoint zero_"+strconv.Itoa(nested.depth)
	if _, err := tx.sql.ExecContext(nestedCtx, savepoint); err != nil {
		_ = tx.activate(nested, s) // it fails only if the transaction has
		return err
	}

	err = errors.New("sqldb: its function did not return")
	defer func() { err = s.endNested(ctx, nested, savepoint, err) }()
	return cmp.Or(fn(nestedCtx), ctx.Err())
}

// endNested keeps or undoes nested's work, as err says, and makes s active again.
func (s *scope) endNested(ctx context.Context, nested *scope, savepoint string, err error) error {
	tx := s.tx
	// Ending has a scope of its own, so that no goroutine left by nested can come between its statements.
	ending := &scope{tx: tx, depth: nested.depth}
	if endErr := tx.activate(nested, ending); endErr != nil {
		tx.fail(endErr)
		return cmp.Or(err, endErr)
	}
	ctx = ending.attach(context.WithoutCancel(ctx))
	if err == nil {
		_, err = tx.sql.ExecContext(ctx, "release "+savepoint)
	}
	if err == nil {
		s.addCallbacks(nested.afterCommit...)
		return tx.activate(ending, s)
	}
	for _, statement := range []string{"rollback to " + savepoint, "release " + savepoint} {
		if _, undoErr := tx.sql.ExecContext(ctx, statement); undoErr != nil { // after a deadlock, MySQL has no savepoint
			tx.fail(errors.Join(err, undoErr))
			return err
		}
	}
	return cmp.Or(tx.activate(ending, s), err)
}
