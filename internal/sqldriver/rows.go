package sqldriver

import (
	"context"
	"database/sql/driver"
	"io"
	"reflect"
)

// innerRows is what the rows of all three drivers implement.
type innerRows interface {
	driver.Rows
	ColumnTypeDatabaseTypeName(index int) string
	ColumnTypePrecisionScale(index int) (precision, scale int64, ok bool)
	ColumnTypeScanType(index int) reflect.Type
}

// rows finish their connection's statement when they close.
type rows struct {
	innerRows
	conn *conn
	err  error // the driver's, from reading
}

func (r *rows) Next(values []driver.Value) error {
	if err := r.conn.current.ctx.Err(); err != nil { // database/sql does not know of the statement timeout
		return r.check(err)
	}
	return r.check(r.innerRows.Next(values))
}

func (r *rows) check(err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // a wrapped EOF is a lost connection
		return err
	}
	r.err = err
	return r.conn.translate(err)
}

func (r *rows) Close() error {
	if err := r.innerRows.Close(); r.err == nil {
		r.err = err
	}
	return r.conn.finish(r.err)
}

func (r *rows) HasNextResultSet() bool {
	sets, ok := r.innerRows.(driver.RowsNextResultSet)
	return ok && sets.HasNextResultSet()
}

func (r *rows) NextResultSet() error {
	if sets, ok := r.innerRows.(driver.RowsNextResultSet); ok {
		return r.check(sets.NextResultSet())
	}
	return io.EOF
}

func (r *rows) ColumnTypeLength(index int) (length int64, ok bool) {
	if inner, ok := r.innerRows.(driver.RowsColumnTypeLength); ok {
		return inner.ColumnTypeLength(index)
	}
	return 0, false
}

func (r *rows) ColumnTypeNullable(index int) (nullable, ok bool) {
	if inner, ok := r.innerRows.(driver.RowsColumnTypeNullable); ok {
		return inner.ColumnTypeNullable(index)
	}
	return false, false
}

// Unwatched is the context for one query whose caller reads all the rows at once.
// It spares the goroutine and the two contexts with which database/sql closes rows
// that were left open. The query and its rows still end with ctx.
func Unwatched(ctx context.Context) context.Context { return &unwatched{Context: ctx} }

// Only database/sql sees an unwatched, and calls Done from the querying goroutine.
type unwatched struct {
	context.Context
	answered bool
}

func (u *unwatched) Done() <-chan struct{} {
	if u.answered {
		return nil
	}
	return u.Context.Done()
}

// watched returns the context to give a driver, whose goroutines may call Done.
func watched(ctx context.Context) context.Context {
	if u, ok := ctx.(*unwatched); ok {
		return u.Context
	}
	return ctx
}
