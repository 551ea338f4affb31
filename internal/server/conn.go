package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/tcpio"
)

// A conn is one client's connection.
type conn struct {
	server *Server
	socket *socket
	stream stream    // what carries HTTP: the socket, or TLS over it
	tls    *tls.Conn // nil for none

	// busy keeps Shutdown from closing the connection. Its setter checks
	// Server.stopping next, so one of the two always sees the other.
	busy     atomic.Bool
	requests int // served so far, on either path
	// reconnecting says that the client was asked to come back to the fast path.
	reconnecting atomic.Bool

	// The rest is for the fast path.
	ctx        context.Context
	cancel     context.CancelFunc // for when the client has gone
	remoteAddr string
	tlsState   *tls.ConnectionState
	input      input
	watcher    watcher
	// headDeadline is for the head being read. It is zero until that needs a second read.
	headDeadline time.Time
	afterPost    bool
	hijacked     bool
}

type stream interface {
	net.Conn
	CloseWrite() error
}

func newConn(s *Server, accepted net.Conn) *conn {
	limitUnsent(accepted)
	c := &conn{server: s, socket: &socket{Conn: tcpio.Wrap(accepted), timeout: s.config.WriteTimeout}}
	c.stream = c.socket
	c.tls, _ = accepted.(*tls.Conn) // the listener may do TLS itself
	if s.config.TLS != nil {
		c.tls = tls.Server(c.socket, s.tlsConfig())
		c.stream = c.tls
	}
	c.input.source = c.stream
	return c
}

func (c *conn) serve() {
	handedOver := false
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			c.server.logf("http: panic serving %v: %v\n%s", c.remoteAddr, cause, debug.Stack())
		}
		if !handedOver && !c.hijacked {
			_ = c.close()
			c.server.conns.remove(c.stream)
		}
	}()
	switch {
	case c.server.stopping.Load(): // it was accepted too late for Shutdown or Close to see it
	case c.tls != nil && !c.handshake():
		// net/http serves HTTP/2, or finds the handshake's error and reports it.
		handedOver = c.handOver(c.tls)
	case !c.server.config.FastPath || c.serveFastPath():
		handedOver = c.handOver(c.replayConn())
	}
}

// handshake reports whether TLS is ready to carry HTTP/1.
func (c *conn) handshake() bool {
	_ = c.stream.SetDeadline(c.headerDeadline())
	if c.tls.HandshakeContext(c.server.config.BaseContext) != nil {
		return false
	}
	_ = c.stream.SetDeadline(time.Time{})
	c.tlsState = new(c.tls.ConnectionState())
	protocol := c.tlsState.NegotiatedProtocol
	return protocol == "" || protocol == "http/1.1"
}

func (c *conn) headerDeadline() time.Time { return time.Now().Add(c.server.http.ReadHeaderTimeout) }

// serveFastPath serves requests until the connection ends or, as it reports,
// the next one is for net/http.
func (c *conn) serveFastPath() (handOver bool) {
	if addr := c.stream.RemoteAddr(); addr != nil {
		c.remoteAddr = addr.String()
	}
	ctx := context.WithValue(c.server.config.BaseContext, http.ServerContextKey, c.server.http)
	c.ctx, c.cancel = context.WithCancel(context.WithValue(ctx, http.LocalAddrContextKey, c.stream.LocalAddr()))
	defer c.cancel()
	c.watcher.init(c.stream, &c.server.watched, c.cancel)

	for c.awaitRequest() {
		r, body := c.readRequest()
		if r == nil {
			return true
		}
		c.busy.Store(true)
		if c.server.stopping.Load() || !c.serveRequest(r, body) {
			return false
		}
		c.busy.Store(false)
		if c.server.stopping.Load() {
			return false
		}
	}
	return false
}

// serveRequest reports whether the connection can carry another request.
func (c *conn) serveRequest(r *http.Request, body []byte) bool {
	c.requests++
	w := newResponse(c, r, body)
	w.ctx.Init(c.ctx, time.Time{})
	*r = *r.WithContext(&w.ctx)
	r.RemoteAddr, r.TLS = c.remoteAddr, c.tlsState
	c.watcher.start()
	defer func() { // after a panic too
		w.ctx.Cancel()
		w.release()
		if r.MultipartForm != nil && !c.hijacked {
			_ = r.MultipartForm.RemoveAll()
		}
	}()

	c.server.config.Handler.ServeHTTP(w, r)
	w.ctx.Cancel()
	return !c.hijacked && w.finish()
}

// stopWatching gives reading back to the connection's own goroutine.
func (c *conn) stopWatching() {
	if read, ran := c.watcher.stop(); ran {
		c.input.bytes = append(c.input.bytes, read...)
		c.input.applied = time.Time{}
	}
}

// close does not let TLS hold up a shutdown, which closes connections one by
// one. Its last message waits up to 5 s for a client that is not reading.
func (c *conn) close() error {
	if c.tls != nil && c.server.stopping.Load() {
		go c.stream.Close()
		return nil
	}
	return c.stream.Close()
}
