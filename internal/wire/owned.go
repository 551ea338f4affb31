package wire

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
)

// An ownedConn is a connection of http.Transport. It is closed with its
// generation at the latest.
type ownedConn struct {
	net.Conn
	ctx     context.Context
	end     context.CancelFunc
	reading chan struct{} // holds a token during a Read
	failed  atomic.Bool   // a request has returned its failure
}

func own(generation context.Context, tcp net.Conn) *ownedConn {
	c := &ownedConn{Conn: tcp, reading: make(chan struct{}, 1)}
	c.ctx, c.end = context.WithCancel(generation)
	context.AfterFunc(c.ctx, func() { _ = tcp.Close() })
	return c
}

func (c *ownedConn) Read(p []byte) (int, error) {
	select {
	case c.reading <- struct{}{}:
	default:
	}
	n, err := c.Conn.Read(p)
	select {
	case <-c.reading:
	default:
	}
	return n, err
}

func (c *ownedConn) Close() error {
	defer c.end()
	return c.Conn.Close()
}

// unwrapConn returns the ownedConn below any TLS, and whether it speaks HTTP/2.
func unwrapConn(c net.Conn) (owned *ownedConn, http2 bool) {
	for {
		secure, ok := c.(*tls.Conn)
		if !ok {
			owned, _ = c.(*ownedConn)
			return owned, http2
		}
		c, http2 = secure.NetConn(), http2 || secure.ConnectionState().NegotiatedProtocol == "h2"
	}
}

// awaitIdleCheck holds a request back until http.Transport has found nothing left
// over on an HTTP/1.1 connection, or has closed it for what it found. It hands
// a connection out before it checks, so a doubled response could go to the next caller.
func (c *ownedConn) awaitIdleCheck(ctx context.Context) {
	select {
	case <-c.reading:
	case <-c.ctx.Done():
	case <-ctx.Done():
	}
}
