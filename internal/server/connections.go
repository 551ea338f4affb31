package server

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// connections follows a server's connections, on both paths, for its shutdown.
type connections struct {
	open atomic.Int64
	// byKey maps the net.Conn that the fast path or http.Server uses to its *conn.
	// During a hand-over it holds both, so that open never dips.
	byKey sync.Map
}

func (cs *connections) add(key net.Conn, c *conn) {
	cs.open.Add(1)
	cs.byKey.Store(key, c)
}

func (cs *connections) remove(key net.Conn) {
	if _, found := cs.byKey.LoadAndDelete(key); found {
		cs.open.Add(-1)
	}
}

func (cs *connections) find(key net.Conn) *conn {
	value, _ := cs.byKey.Load(key)
	c, _ := value.(*conn)
	return c
}

func (cs *connections) all(yield func(*conn) bool) {
	cs.byKey.Range(func(_, c any) bool { return yield(c.(*conn)) })
}

// track is http.Server's ConnState hook.
func (cs *connections) track(key net.Conn, state http.ConnState) {
	switch state {
	case http.StateActive:
		// From its first request on, http.Server.Shutdown knows when to close it.
		// Before that, as for a browser's spare connection, it would wait 5 s.
		if c := cs.find(key); c != nil {
			c.busy.Store(true)
		}
	case http.StateHijacked:
		c := cs.find(key)
		c.socket.removeTimeout()
		c.reconnecting.Store(false)
		cs.remove(key)
	case http.StateClosed:
		cs.remove(key)
	}
}
