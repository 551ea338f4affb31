package sqldriver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"regexp"
)

// sqldb exports these two.
var (
	ErrConflict      = errors.New("sqldb: a unique key is taken")
	ErrCommitUnknown = errors.New("sqldb: the commit got no answer, so it may or may not have taken effect")
)

var (
	errNotStarted = errors.New("sqldb: the database is not open; it opens when the app starts")
	errRowsOpen   = errors.New("sqldb: a transaction runs one statement at a time, and the rows of another are still open")
	errEndsTx     = errors.New("sqldb: the statement would end the transaction, which only Tx may do")
	errOutsideTx  = errors.New("sqldb: the context carries a transaction, which only the methods of sqldb.DB can join")
)

// A Kind is what an error means, in any dialect.
type Kind int

// The kinds.
const (
	Other      Kind = iota
	Conflict        // a unique key is taken
	Retryable       // a deadlock or a serialization failure
	Stale           // the schema changed under a cached statement, which did not run
	Down            // the database cannot be reached now
	Locked          // another process is writing to the file
	Refused         // no connection can be made, and waiting will not help
	Canceled        // the context ended
	ForeignKey      // a reference would lead to no row
	BadValue        // a value does not fit its column, or fails a check
	ReadOnly        // a write was refused as such
)

// An Error is a driver's error, with text that quotes no value.
type Error struct {
	Kind  Kind
	text  string
	cause error
}

func (e *Error) Error() string { return "sqldb: " + e.text }
func (e *Error) Unwrap() error { return e.cause }

// Unreachable reports whether the fault is the database's and not the statement's.
func (e *Error) Unreachable() bool { return e.Kind == Down || e.Kind == Locked || e.Kind == Refused }

// Unavailable includes a timeout, which is all that a hung database gives.
func (e *Error) Unavailable() bool {
	return e.Unreachable() || e.Kind == Canceled && errors.Is(e.cause, context.DeadlineExceeded)
}

// Is matches ErrConflict. It also makes database/sql run a stale statement again
// on another connection.
func (e *Error) Is(target error) bool {
	return e.Kind == Conflict && target == ErrConflict || e.Kind == Stale && target == driver.ErrBadConn
}

// KindOf returns the kind of the first Error in err's chain.
func KindOf(err error) Kind {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Kind
	}
	return Other
}

// argumentErrorText finds the part of a driver's error that holds no value.
var argumentErrorText = regexp.MustCompile(`expected \d+ arguments, got \d+|argument count mismatch|mismatched param and argument count|missing (named )?argument( with index \d+)?|failed to encode args\[\d+\]|unsupported type [\w.\[\]*]+|unsupported isolation`)

func (b *Backend) translate(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	kind, text := b.Classify(err)
	switch {
	case ctx.Err() != nil && kind != Conflict:
		return canceledError(ctx)
	case text != "":
	case isNetworkError(err):
		kind, text = Down, "the connection was lost: "+err.Error()
	default:
		text = "the driver refused the statement: " + cmp.Or(argumentErrorText.FindString(err.Error()), fmt.Sprintf("an error of type %T", err))
	}
	return &Error{kind, text, err}
}

// translateConnect keeps the driver's text, as no statement was involved.
func (b *Backend) translateConnect(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return canceledError(ctx)
	}
	kind, text := b.Classify(err)
	switch {
	case text == "" && isNetworkError(err):
		kind = Down
	case kind != Down && kind != Locked:
		kind = Refused
	}
	return &Error{kind, "cannot connect: " + err.Error(), err}
}

func canceledError(ctx context.Context) error {
	return &Error{Canceled, context.Cause(ctx).Error(), ctx.Err()}
}

func isNetworkError(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "remote error" // a TLS alert is an answer
	}
	_, isNet := errors.AsType[net.Error](err)
	_, isFile := errors.AsType[*fs.PathError](err) // whose Errno is a net.Error
	return isNet && !isFile || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
