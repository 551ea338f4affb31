package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"
)

// maxPrepared bounds each connection's share of MySQL's max_prepared_stmt_count.
const maxPrepared = 64

type innerStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// prepareOnce serves a driver that takes arguments only in prepared statements.
func (c *conn) prepareOnce(query string) (innerStmt, error) {
	if known, ok := c.prepared[query]; ok {
		return known, nil
	}
	if c.prepared == nil {
		c.prepared = map[string]innerStmt{}
	}
	for other, evicted := range c.prepared {
		if len(c.prepared) < maxPrepared {
			break
		}
		delete(c.prepared, other)
		_ = evicted.Close() // a lost connection shows below
	}
	prepared, err := c.inner.PrepareContext(c.current.ctx, query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = prepared.(innerStmt)
	return c.prepared[query], nil
}

// Prepare sends nothing. Connections cache statements anyway, where they can, and
// a named statement would not survive PgBouncer.
func (c *conn) Prepare(query string) (driver.Stmt, error) { return &stmt{c, query}, nil }

type stmt struct {
	conn  *conn
	query string
}

func (s *stmt) ExecContext(ctx context.Context, args []driver.NamedValue) (driver.Result, error) {
	return s.conn.ExecContext(ctx, s.query, args)
}

func (s *stmt) QueryContext(ctx context.Context, args []driver.NamedValue) (driver.Rows, error) {
	return s.conn.QueryContext(ctx, s.query, args)
}

func (*stmt) Close() error                               { return nil }
func (*stmt) NumInput() int                              { return -1 }
func (*stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (*stmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

// CheckNamedValue converts an argument as the driver does, and gives times the
// zone and the precision that every dialect can store.
func (c *conn) CheckNamedValue(arg *driver.NamedValue) (err error) {
	if checker, ok := c.inner.(driver.NamedValueChecker); ok {
		err = checker.CheckNamedValue(arg)
	} else {
		arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
	}
	if err != nil {
		return c.connector.Backend.translate(context.Background(), err)
	}
	switch arg.Value.(type) {
	case time.Time, *time.Time, sql.NullTime, *sql.NullTime, sql.Null[time.Time], *sql.Null[time.Time]:
		arg.Value, err = driver.DefaultParameterConverter.ConvertValue(arg.Value)
		if t, ok := arg.Value.(time.Time); ok {
			arg.Value = t.UTC().Truncate(time.Microsecond)
		}
	}
	return err
}
