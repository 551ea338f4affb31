package sqldriver

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync/atomic"
	"time"
)

// A Connector wraps the connections of a backend. Set its fields before use.
type Connector struct {
	Backend  *Backend
	Timeout  time.Duration // of each statement; 0 for none
	Observer *Observer     // nil to record nothing
	// Transaction returns the transaction that ctx carries for this database, if
	// any, or the reason why ctx may not use it. It may be nil.
	Transaction func(ctx context.Context) (*Binding, error)

	inner   driver.Connector
	enabled atomic.Bool
	// writer queues the writers of a file. SQLite's own busy handler polls, and so
	// lets a writer starve.
	writer chan struct{}
}

// A Binding ties a context's transaction to the connection on which it began.
type Binding struct{ conn *conn }

// NewConnector wraps inner, which is one of backend's connectors.
func NewConnector(backend *Backend, inner driver.Connector) *Connector {
	c := &Connector{Backend: backend, inner: inner}
	if backend.File != nil {
		c.writer = make(chan struct{}, 1)
	}
	return c
}

// Enable lets c connect, and returns it.
func (c *Connector) Enable() *Connector {
	c.enabled.Store(true)
	return c
}

// Connect implements driver.Connector.
func (c *Connector) Connect(ctx context.Context) (driver.Conn, error) {
	if !c.enabled.Load() {
		return nil, errNotStarted
	}
	ctx = watched(ctx)
	limited, cancel := ctx, func() {}
	if c.Backend.File == nil {
		limited, cancel = context.WithTimeout(ctx, ConnectTimeout)
	}
	defer cancel()
	started := time.Now()
	inner, err := c.inner.Connect(limited)
	if err != nil {
		c.Observer.recordFailedConnect(started)
		return nil, c.Backend.translateConnect(ctx, err)
	}
	return &conn{connector: c, inner: inner.(Conn)}, nil
}

// Driver implements driver.Connector.
func (c *Connector) Driver() driver.Driver { return c }

// Open implements driver.Driver, only so that [Listen] can find c.
func (c *Connector) Open(string) (driver.Conn, error) { return nil, errors.ErrUnsupported }
