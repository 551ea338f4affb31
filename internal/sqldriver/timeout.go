package sqldriver

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

var (
	errTimeout  = errors.New("the statement timeout passed")
	errPoolBusy = &Error{Canceled, "the statement timeout passed, and all DB_MAX_CONNECTIONS were in use when it began", context.DeadlineExceeded}
)

type timeoutKey struct{}

// WithTimeout replaces the Connector's timeout for the statements of a context.
func WithTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

// deadline returns when a statement that starts now times out. It needs no timer
// if ctx ends sooner, as a request's does.
func (c *Connector) deadline(ctx context.Context, now time.Time) (_ time.Time, needsTimer bool) {
	timeout, ok := ctx.Value(timeoutKey{}).(time.Duration)
	if !ok {
		timeout = c.Timeout
	}
	own, hasOwn := ctx.Deadline()
	return now.Add(timeout), timeout > 0 && (!hasOwn || own.Sub(now) > timeout)
}

// limit applies the statement timeout.
func (c *Connector) limit(ctx context.Context, now time.Time) (context.Context, context.CancelFunc) {
	if deadline, needsTimer := c.deadline(ctx, now); needsTimer {
		return context.WithDeadlineCause(ctx, deadline, errTimeout)
	}
	return ctx, func() {}
}

// LimitWait starts the statement timeout now if pool has no free connection.
// Otherwise callers that each hold one, and ask for another, would wait forever.
// The last of them to get its first finds the pool full, which is enough to free the rest.
func (c *Connector) LimitWait(ctx context.Context, pool *sql.DB) (_ context.Context, _ context.CancelFunc, started bool) {
	if deadline, needsTimer := c.deadline(ctx, time.Now()); needsTimer && isFull(pool.Stats()) {
		limited, cancel := context.WithDeadlineCause(ctx, deadline, errTimeout)
		return poolWaitContext{limited}, cancel, true
	}
	return ctx, func() {}, false
}

func isFull(pool sql.DBStats) bool {
	return pool.MaxOpenConnections > 0 && pool.InUse >= pool.MaxOpenConnections
}

// A poolWaitContext explains its timeout in Err, which is all that database/sql returns.
type poolWaitContext struct{ context.Context }

func (w poolWaitContext) Err() error {
	err := w.Context.Err()
	if err != nil && errors.Is(context.Cause(w.Context), errTimeout) {
		return errPoolBusy
	}
	return err
}
