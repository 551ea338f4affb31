package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	// requestsBeforeReconnect is how many requests a connection must have carried
	// before it is worth a new one to get its client back on the fast path.
	requestsBeforeReconnect = 64
	// lingerTime is how long such a client gets to close first.
	lingerTime = 500 * time.Millisecond
)

// connKey finds the *conn in the context of a request that net/http serves.
type connKey struct{}

// handOver gives the connection to http.Server as handed. It fails if that has stopped.
func (c *conn) handOver(handed net.Conn) bool {
	conns := &c.server.conns
	if handed != c.stream {
		conns.add(handed, c)
		conns.remove(c.stream)
	}
	listener := &oneConnListener{conn: handed, addr: handed.LocalAddr()}
	_ = c.server.http.Serve(listener) // it returns once the connection has its goroutine
	if listener.conn != nil {
		conns.remove(handed)
	}
	return listener.conn == nil
}

type oneConnListener struct {
	conn net.Conn // nil once accepted
	addr net.Addr
}

func (l *oneConnListener) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, io.EOF
	}
	l.conn = nil
	return conn, nil
}

func (l *oneConnListener) Addr() net.Addr { return l.addr }
func (l *oneConnListener) Close() error   { return nil }

// A replayConn starts with the bytes that the fast path read and did not serve.
type replayConn struct {
	stream
	conn         *conn
	unread       []byte
	headDeadline time.Time // zero if there is none to keep
}

// net/http looks for ReadFrom to use sendfile, and for ConnectionState to set Request.TLS.
type (
	plainReplayConn struct{ *replayConn }
	tlsReplayConn   struct{ *replayConn }
)

func (r plainReplayConn) ReadFrom(source io.Reader) (int64, error) {
	return r.conn.socket.ReadFrom(source)
}
func (r tlsReplayConn) ConnectionState() tls.ConnectionState { return *r.conn.tlsState }

func (c *conn) replayConn() net.Conn {
	r := &replayConn{stream: c.stream, conn: c, unread: c.input.bytes, headDeadline: c.headDeadline}
	c.input = input{}
	if c.tls != nil {
		return tlsReplayConn{r}
	}
	return plainReplayConn{r}
}

func (r *replayConn) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		return r.stream.Read(p)
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	if len(r.unread) == 0 {
		r.unread = nil
	}
	return n, nil
}

// SetReadDeadline keeps net/http from giving the first head more time. The
// connection is busy once that has been read.
func (r *replayConn) SetReadDeadline(deadline time.Time) error {
	if !r.conn.busy.Load() && !r.headDeadline.IsZero() && deadline.After(r.headDeadline) {
		deadline = r.headDeadline
	}
	return r.stream.SetReadDeadline(deadline)
}

func (r *replayConn) Close() error {
	if r.conn.reconnecting.Load() && !r.conn.server.stopping.Load() && r.CloseWrite() == nil {
		// The client did not ask to close, so it may have sent more. Closing with
		// that unread would reset the connection and lose the last response.
		_ = r.stream.SetReadDeadline(time.Now().Add(lingerTime))
		_, _ = io.Copy(io.Discard, r.stream)
	}
	return r.conn.close()
}

// handedOverHandler is http.Server's handler. One upload would keep a pooled
// connection off the fast path for good, so in time it asks the client to
// reconnect. Over TLS, the handshake would cost more than that saves.
func (s *Server) handedOverHandler() http.Handler {
	next := s.config.Handler
	if s.config.RequestTimeout == 0 {
		next = LimitWrites(next, s.config.WriteTimeout)
	}
	if !s.config.FastPath {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 1 && r.TLS == nil && connOf(r.Context()).shouldReconnect(r) {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

func connOf(ctx context.Context) *conn { return ctx.Value(connKey{}).(*conn) }

func (c *conn) shouldReconnect(r *http.Request) bool {
	c.requests++
	reconnect := c.requests >= requestsBeforeReconnect && isPlain(r)
	c.reconnecting.Store(reconnect)
	return reconnect
}
