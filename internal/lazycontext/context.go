// Package lazycontext is context.WithDeadline for a context that is seldom
// waited on. Its channel, its timer and its link to the parent are made on demand.
package lazycontext

import (
	"context"
	"sync/atomic"
	"time"
)

// A Context is meant to be a field of a larger value, and so to cost no allocation.
// It must not be copied after Init.
type Context struct {
	parent    context.Context
	deadline  time.Time
	standard  atomic.Pointer[standard]
	cancelled atomic.Bool
}

type standard struct {
	context.Context
	cancel context.CancelFunc
}

// Init derives c from parent. A zero deadline is none.
func (c *Context) Init(parent context.Context, deadline time.Time) {
	c.parent, c.deadline = parent, deadline
}

// Cancel ends c. It may be called more than once.
func (c *Context) Cancel() {
	c.cancelled.Store(true)
	if s := c.standard.Load(); s != nil {
		s.cancel()
	}
}

// Deadline implements context.Context.
func (c *Context) Deadline() (deadline time.Time, ok bool) {
	deadline, ok = c.parent.Deadline()
	if !c.deadline.IsZero() && (!ok || c.deadline.Before(deadline)) {
		return c.deadline, true
	}
	return deadline, ok
}

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.initStandard().Done() }

// Err implements context.Context.
func (c *Context) Err() error {
	if c.standard.Load() == nil && !c.cancelled.Load() && c.parent.Err() == nil && (c.deadline.IsZero() || time.Until(c.deadline) > 0) {
		return nil
	}
	return c.initStandard().Err()
}

// Value implements context.Context.
func (c *Context) Value(key any) any {
	if s := c.standard.Load(); s != nil {
		return s.Value(key) // through it, a derived context needs no goroutine to follow c
	}
	return c.parent.Value(key)
}

func (c *Context) initStandard() *standard {
	s := c.standard.Load()
	if s == nil {
		s = new(standard)
		if c.deadline.IsZero() || c.cancelled.Load() {
			s.Context, s.cancel = context.WithCancel(c.parent)
		} else {
			s.Context, s.cancel = context.WithDeadline(c.parent, c.deadline)
		}
		if !c.standard.CompareAndSwap(nil, s) {
			s.cancel()
			s = c.standard.Load()
		}
	}
	if c.cancelled.Load() {
		s.cancel()
	}
	return s
}
