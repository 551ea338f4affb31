package sqldriver

import (
	"context"
	"database/sql/driver"
	"fmt"
)

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	binding, err := c.binding(ctx)
	if err != nil {
		return nil, err
	}
	if binding != nil && binding.conn != nil {
		return nil, errOutsideTx
	}
	if err := c.start(ctx, opBegin, "begin"); err != nil {
		return nil, err
	}
	if !options.ReadOnly {
		if err := c.acquireWriter(); err != nil {
			return nil, err
		}
	}
	// The driver's Tx is dropped: it either ends with ctx, even in mid-commit, or has no time limit.
	_, err = c.inner.BeginTx(c.current.ctx, options)
	c.readOnly = options.ReadOnly
	if file := c.connector.Backend.File; err == nil && file != nil && c.readOnly {
		_, err = c.inner.ExecContext(c.current.ctx, file.ReadOnly, nil)
	}
	c.inTx = err == nil
	if err := c.finish(err); err != nil {
		c.broken = true // it may have begun all the same
		return nil, err
	}
	if binding != nil {
		binding.conn = c
	}
	return &tx{conn: c, ctx: context.WithoutCancel(ctx)}, nil
}

type tx struct {
	conn *conn
	ctx  context.Context
}

func (t *tx) Commit() error {
	if t.conn.failure != nil {
		aborted := t.conn.errAborted()
		_ = t.Rollback() // if it fails, closing the connection rolls back
		return aborted
	}
	err := t.end(opCommit)
	if kind := KindOf(err); kind == Down || kind == Canceled {
		return fmt.Errorf("%w: %w", ErrCommitUnknown, err)
	}
	return err
}

func (t *tx) Rollback() error { return t.end(opRollback) }

func (t *tx) end(op operation) error {
	c := t.conn
	c.inTx, c.failure = false, nil
	query := operationNames[op]
	if file := c.connector.Backend.File; file != nil && c.readOnly {
		query += ";" + file.ReadWrite
	}
	c.readOnly = false
	err := c.start(t.ctx, op, query)
	if err == nil {
		_, err = c.inner.ExecContext(c.current.ctx, query, nil)
		err = c.finish(err)
	}
	if err != nil {
		c.broken = true // the transaction may still be open
	}
	return err
}
