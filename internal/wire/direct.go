package wire

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/http2"

	"github.com/zero/zero/internal/buffer"
)

var errHTTP2 = errors.New("the server chose HTTP/2")

// A conn is an HTTP/1.1 connection that one request at a time owns.
type conn struct {
	socket
	stream    io.ReadWriter // the socket, or TLS over it
	reader    *bufio.Reader
	config    *tls.Config // that it was made with
	tls       *tls.ConnectionState
	created   time.Time
	idleUntil time.Time // it takes no request after this
	headers   plainHeaders
	responded bool // some of the response has come; TLS's own messages do not count
}

func (t *Transport) sendDirect(r *Request) (*http.Response, error) {
	now := time.Now()
	deadline, config := now.Add(r.Timeout), t.options.TLS()
	c := t.pool.take(now, config)
	for sent := false; ; c = nil {
		reused := c != nil
		if !reused {
			var err error
			if c, err = t.connect(r.Context, deadline, config); err != nil {
				return nil, markUnsent(translateError(r.Context, err), !sent)
			}
		}
		c.begin(r.Context, now, deadline)
		if r.Watched {
			c.watch()
		}
		response, err := c.roundTrip(r)
		if err == nil {
			if timeout, ok := keepAliveTimeout(response.Header); ok {
				c.idleUntil = time.Now().Add(timeout)
			}
			t.wrapBody(c, r, response)
			return response, nil
		}
		c.discard()
		err, sent = translateError(r.Context, cmp.Or(c.readErr, err)), sent || c.sent
		// The server may have closed the idle connection just as the request left.
		closedWhileIdle := reused && !c.responded && r.Context.Err() == nil && !errors.Is(err, ErrTimeout)
		if !closedWhileIdle || sent && !r.resendable() {
			return nil, markUnsent(err, !sent)
		}
	}
}

func (t *Transport) connect(ctx context.Context, deadline time.Time, config *tls.Config) (*conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	origin := t.options.Origin
	tcp, err := t.options.dial(ctx, net.JoinHostPort(origin.Hostname(), Port(origin)))
	if err != nil {
		return nil, err
	}
	now := time.Now()
	c := &conn{config: config, created: now, idleUntil: now.Add(maxIdleTime)}
	c.stream = &c.socket
	if err = c.open(tcp); err == nil && origin.Scheme == "https" {
		err = c.handshake(ctx, origin.Hostname())
	}
	if err != nil {
		_ = tcp.Close()
		return nil, err
	}
	c.reader = bufio.NewReader(c.stream)
	return c, nil
}

func (c *conn) handshake(ctx context.Context, serverName string) error {
	config := c.config.Clone()
	if config == nil {
		config = new(tls.Config)
	}
	config.ServerName = serverName
	config.NextProtos = []string{"h2", "http/1.1"}
	secure := tls.Client(&c.socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		return err
	}
	c.stream, c.tls = secure, new(secure.ConnectionState())
	if c.tls.NegotiatedProtocol == "h2" {
		return cmp.Or(c.awaitHTTP2Settings(ctx), errHTTP2)
	}
	return nil
}

// awaitHTTP2Settings waits for the server's first byte. In TLS 1.3 that is when it
// refuses the client's certificate, a reason that the HTTP/2 client would hide.
func (c *conn) awaitHTTP2Settings(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	const emptySettings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
	_, _ = io.WriteString(c.stream, http2.ClientPreface+emptySettings) // the Read says why it failed
	_, err := c.stream.Read(make([]byte, 1))
	return cmp.Or(ctx.Err(), err)
}

func (c *conn) roundTrip(r *Request) (*http.Response, error) {
	text := buffer.Get()
	text.Bytes = r.appendTo(text.Bytes)
	writeErr := c.poller.writeAndWait(c.stream, text.Bytes)
	text.Release()
	c.responded = false
	if writeErr != nil && !c.sent {
		return nil, writeErr
	}

	// A write that failed midway may have been cut off by an early response, so read on.
	c.readLimit = maxHeaderBytes
	if _, err := c.reader.Peek(1); err != nil {
		return nil, err
	}
	c.responded = true
	var head *http.Request
	if r.Method == http.MethodHead {
		head = &http.Request{Method: http.MethodHead}
	} else if writeErr == nil {
		if response := readPlainResponse(c.reader, &c.headers, r.BodyOnly); response != nil {
			c.readLimit, response.TLS = math.MaxInt64, c.tls
			return response, nil
		}
	}
	for {
		response, err := http.ReadResponse(c.reader, head)
		switch {
		case err != nil:
			return nil, err
		case response.StatusCode == http.StatusSwitchingProtocols:
			return nil, errUnexpectedUpgrade
		case response.StatusCode/100 != 1:
			c.readLimit = math.MaxInt64
			response.TLS = c.tls
			response.Close = response.Close || writeErr != nil
			return response, nil
		}
	}
}

// isIdle reports whether the connection is open and has nothing to read.
// Unsolicited bytes would be taken for the next caller's response.
func (c *conn) isIdle() bool {
	c.polling = true
	_, err := c.reader.Peek(1)
	c.polling = false
	return err == errWouldBlock //nolint:errorlint // never wrapped, and this is the hot path
}

func (c *conn) discard() {
	c.end()
	_ = c.Close()
}
