package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"
)

// Conn is what the connections of all three drivers implement.
type Conn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
}

// A Killer is a Conn whose statement the server goes on running after Close.
type Killer interface {
	Kill(context.Context)
}

// A conn needs no lock, since database/sql makes one call on it at a time.
type conn struct {
	connector *Connector
	inner     Conn
	prepared  map[string]innerStmt

	running   bool // a statement is running, or its rows are open
	broken    bool
	canceled  bool // a statement was canceled, so the server may still be running it
	lastReset time.Time
	isWriter  bool // it has the connector's writer slot
	inTx      bool
	readOnly  bool  // the transaction is read-only
	failure   error // of a statement of the transaction

	current statement
	rows    rows
}

// A statement is the one that a connection is running.
type statement struct {
	ctx       context.Context
	cancel    context.CancelFunc
	operation operation
	started   time.Time
	span      trace.Span
}

// start begins a statement, unless it returns an error. Call finish afterwards.
func (c *conn) start(ctx context.Context, op operation, query string) error {
	if c.running {
		return errRowsOpen
	}
	if c.failure != nil && op != opRollback {
		return c.errAborted()
	}
	c.running = true
	s := &c.current
	s.operation, s.started = op, time.Now()
	s.span = c.connector.Observer.startSpan(ctx, op, query)
	s.ctx, s.cancel = c.connector.limit(ctx, s.started)
	return nil
}

// finish ends the current statement, and returns its error translated.
//
// A failed statement fails its transaction, as on PostgreSQL. MySQL and SQLite
// roll back after some errors, and would autocommit the statements that follow.
func (c *conn) finish(err error) error {
	s := &c.current
	err = c.translate(err)
	s.cancel()
	c.connector.Observer.record(s, err)
	switch {
	case !c.inTx:
		c.releaseWriter()
	case err == nil && s.operation == opRollback: // to a savepoint
		c.failure = nil
	case c.failure == nil:
		c.failure = err
	}
	if err != nil {
		c.broken = c.broken || KindOf(err) == Down
		c.canceled = c.canceled || KindOf(err) == Canceled
	}
	c.running, c.current = false, statement{}
	return err
}

// translate explains an error of the current statement. A server that refuses
// writes unasked has lost a failover, and a new connection may find its successor.
func (c *conn) translate(err error) error {
	err = c.connector.Backend.translate(c.current.ctx, err)
	if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == ReadOnly && !c.readOnly {
		failure.Kind = Down
	}
	return err
}

func (c *conn) errAborted() error {
	return fmt.Errorf("sqldb: an earlier statement failed the transaction: %w", c.failure)
}

// startQuery is start for the program's own statements.
func (c *conn) startQuery(ctx context.Context, query string) error {
	binding, err := c.binding(ctx)
	if err != nil {
		return err
	}
	if binding != nil && binding.conn != c {
		return errOutsideTx
	}
	op := operationOf(query)
	if binding != nil && endsTx(c.connector.Backend.Dialect, op, query) {
		return errEndsTx
	}
	if err := c.start(ctx, op, query); err != nil {
		return err
	}
	if !c.inTx && op.writes() {
		return c.acquireWriter()
	}
	return nil
}

func (c *conn) binding(ctx context.Context) (*Binding, error) {
	if c.connector.Transaction == nil {
		return nil, nil
	}
	return c.connector.Transaction(ctx)
}

// acquireWriter waits for the turn to write. If it fails, it finishes the statement.
func (c *conn) acquireWriter() error {
	if c.connector.writer == nil {
		return nil
	}
	select {
	case c.connector.writer <- struct{}{}:
		c.isWriter = true
		return nil
	case <-c.current.ctx.Done():
		return c.finish(c.current.ctx.Err())
	}
}

func (c *conn) releaseWriter() {
	if c.isWriter {
		c.isWriter = false
		<-c.connector.writer
	}
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	if err := c.startQuery(ctx, query); err != nil {
		return nil, err
	}
	result, err := c.inner.ExecContext(c.current.ctx, query, args)
	if errors.Is(err, driver.ErrSkip) {
		var prepared innerStmt
		if prepared, err = c.prepareOnce(query); err == nil {
			result, err = prepared.ExecContext(c.current.ctx, args)
		}
	}
	return result, c.finish(err)
}

func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	outer, isUnwatched := ctx.(*unwatched)
	if err := c.startQuery(watched(ctx), query); err != nil {
		return nil, err
	}
	inner, err := c.inner.QueryContext(c.current.ctx, query, args)
	if errors.Is(err, driver.ErrSkip) {
		var prepared innerStmt
		if prepared, err = c.prepareOnce(query); err == nil {
			inner, err = prepared.QueryContext(c.current.ctx, args)
		}
	}
	if err != nil {
		return nil, c.finish(err)
	}
	if isUnwatched {
		outer.answered = true
	}
	c.rows = rows{innerRows: inner.(innerRows), conn: c}
	return &c.rows, nil
}

func (c *conn) Ping(ctx context.Context) error {
	return c.connector.Backend.translate(ctx, c.inner.Ping(ctx))
}

// ResetSession limits the ping that pgx sends after an idle second, which a server
// that has vanished never answers. A busy connection is spared the timer.
func (c *conn) ResetSession(ctx context.Context) error {
	ctx = watched(ctx)
	now := time.Now()
	if now.Sub(c.lastReset) > time.Second/2 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, ConnectTimeout)
		defer cancel()
	}
	c.lastReset = now
	return c.connector.Backend.translate(context.Background(), c.inner.ResetSession(ctx))
}

func (c *conn) IsValid() bool {
	validator, ok := c.inner.(driver.Validator)
	return !c.broken && (!ok || validator.IsValid())
}

func (c *conn) Close() error {
	defer c.releaseWriter()
	if killer, ok := c.inner.(Killer); ok && c.canceled {
		go func() { // the caller has already waited too long
			ctx, cancel := context.WithTimeout(context.Background(), ConnectTimeout)
			defer cancel()
			killer.Kill(ctx)
		}()
	}
	return c.inner.Close()
}
