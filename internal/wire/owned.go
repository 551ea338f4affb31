package wire

import (
	"context"
	"crypto/tls"
	"net"
)

// An ownedConn is a connection of http.Transport. It is closed with its
// generation at the latest.
type ownedConn struct {
	net.Conn
	ctx     context.Context
	end     context.CancelFunc
	reading chan struct{} // holds a token during a Read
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

// awaitIdleCheck holds a request back until http.Transport has found nothing left
// over on an HTTP/1.1 connection, or has closed it for what it found. It hands
// a connection out before it checks, so a doubled response could go to the next caller.
func awaitIdleCheck(ctx context.Context, c net.Conn) {
	switch c := c.(type) {
	case *tls.Conn:
		if c.ConnectionState().NegotiatedProtocol != "h2" {
			awaitIdleCheck(ctx, c.NetConn())
		}
	case *ownedConn:
		select {
		case <-c.reading:
		case <-c.ctx.Done():
		case <-ctx.Done():
		}
	}
}
