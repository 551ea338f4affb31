package server

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// connections follows a server's connections for its shutdown.
type connections struct {
	open atomic.Int64
	// unused holds those that have brought no request, such as a browser's
	// spares. http.Server.Shutdown would serve them no more, yet wait 5 s for them.
	unused      sync.Map
	unusedCount atomic.Int64 // spares most requests the look-up
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		c.open.Add(1)
		c.unusedCount.Add(1)
		c.unused.Store(conn, nil)
		return
	case http.StateIdle:
		return
	case http.StateClosed, http.StateHijacked:
		c.open.Add(-1)
	}
	if c.unusedCount.Load() > 0 {
		if _, was := c.unused.LoadAndDelete(conn); was {
			c.unusedCount.Add(-1)
		}
	}
}

func (c *connections) closeUnused() {
	for conn := range c.unused.Range {
		_ = conn.(net.Conn).Close()
	}
}
