package server_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/memorylistener"
	"github.com/zero/zero/internal/server"
)

const (
	writeTimeout  = 30 * time.Second
	headerTimeout = 10 * time.Second
	idleTimeout   = time.Minute

	get    = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
	upload = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n"
)

// A setup is one way to run a server.
type setup struct {
	fast, tls bool
	memory    bool // on a pipeListener, in a synctest bubble
	adjust    func(*server.Config)
}

// onBothPaths runs test on real sockets, with and without the fast path and TLS.
func onBothPaths(t *testing.T, test func(*testing.T, setup)) {
	for name, s := range map[string]setup{
		"fast": {fast: true}, "fast TLS": {fast: true, tls: true}, "standard": {}, "standard TLS": {tls: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// onBothPathsInFakeTime is onBothPaths in memory, where a write waits for its reader.
func onBothPathsInFakeTime(t *testing.T, test func(*testing.T, setup)) {
	onBothPaths(t, func(t *testing.T, s setup) {
		s.memory = true
		synctest.Test(t, func(t *testing.T) { test(t, s) })
	})
}

type running struct {
	*server.Server
	t         testing.TB
	clientTLS *tls.Config
	dialRaw   func() (net.Conn, error)
}

func (s setup) start(t testing.TB, handler http.HandlerFunc) *running {
	r := &running{t: t}
	config := server.Config{
		Handler: handler, BaseContext: context.Background(), ErrorLog: log.New(io.Discard, "", 0),
		FastPath: s.fast, IdleTimeout: idleTimeout, WriteTimeout: writeTimeout,
	}
	if s.tls {
		ca := certtest.NewCA(t)
		// A session ticket that nobody reads would block a pipe.
		config.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "a", "a").Pair}, SessionTicketsDisabled: true}
		r.clientTLS = &tls.Config{RootCAs: ca.Pool, ServerName: "a"}
	}
	if s.adjust != nil {
		s.adjust(&config)
	}
	var listener net.Listener
	if s.memory {
		pipes := newPipeListener()
		listener, r.dialRaw = pipes, func() (net.Conn, error) { return pipes.dial(), nil }
	} else {
		listener = must(net.Listen("tcp", "127.0.0.1:0"))
		r.dialRaw = func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }
	}
	r.Server = server.New(listener, config)
	if !s.memory {
		r.SetHeaderTimeout(time.Minute) // no stall may cut a request off
	}
	var serving sync.WaitGroup
	serving.Go(func() { _ = r.Serve() })
	t.Cleanup(func() {
		r.Close()
		serving.Wait()
		if s.memory {
			time.Sleep(time.Second) // net/http may be pausing before it closes
		}
	})
	return r
}

// httpClient speaks only HTTP/2, or only HTTP/1.
func (r *running) httpClient(http2 bool) (client *http.Client, url string) {
	transport := &http.Transport{
		DialContext:     func(context.Context, string, string) (net.Conn, error) { return r.dialRaw() },
		TLSClientConfig: r.clientTLS.Clone(),
		Protocols:       new(http.Protocols),
		HTTP2:           &http.HTTP2Config{MaxReceiveBufferPerStream: http2Window},
	}
	transport.Protocols.SetHTTP1(!http2)
	transport.Protocols.SetHTTP2(http2)
	transport.Protocols.SetUnencryptedHTTP2(http2)
	r.t.Cleanup(transport.CloseIdleConnections)
	if r.clientTLS != nil {
		return &http.Client{Transport: transport}, "https://a"
	}
	return &http.Client{Transport: transport}, "http://a"
}

const http2Window = 64 << 10

type client struct {
	net.Conn
	raw    net.Conn
	t      testing.TB
	reader *bufio.Reader
}

func (r *running) dial() *client {
	raw := must(r.dialRaw())
	r.t.Cleanup(func() { _ = raw.Close() })
	c := &client{Conn: raw, raw: raw, t: r.t}
	if r.clientTLS != nil {
		secure := tls.Client(raw, r.clientTLS)
		check(secure.Handshake())
		c.Conn = secure
	}
	c.reader = bufio.NewReader(c.Conn)
	return c
}

func (c *client) send(text string) *client {
	must(io.WriteString(c, text))
	return c
}

func (c *client) response() *http.Response { return must(http.ReadResponse(c.reader, nil)) }

func (c *client) expectBody(want string) *http.Response {
	c.t.Helper()
	response := c.response()
	if got := string(must(io.ReadAll(response.Body))); got != want {
		c.t.Fatalf("got %s with %d bytes, %.100q; want %d bytes, %.100q", response.Status, len(got), got, len(want), want)
	}
	return response
}

// untilClosed returns all that the server still sends, and how long it took.
func (c *client) untilClosed() (string, time.Duration) {
	start := time.Now()
	rest, _ := io.ReadAll(c.reader) // a reset closes it too
	return string(rest), time.Since(start)
}

func (r *running) waitForConns(want int64) {
	r.t.Helper()
	for start := time.Now(); r.OpenConns() != want; time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			r.t.Fatalf("%d connections are open, want %d", r.OpenConns(), want)
		}
	}
}

func pathOf(w http.ResponseWriter) string {
	return pathName(fmt.Sprintf("%T", w) == "*server.response")
}

func pathName(fast bool) string {
	if fast {
		return "fast"
	}
	return "standard"
}

func answerPath(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pathOf(w)) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

type pipeListener struct{ *memorylistener.Listener }

func newPipeListener() *pipeListener { return &pipeListener{memorylistener.New()} }

func (l *pipeListener) dial() pipeConn {
	clientIn, serverOut := net.Pipe()
	serverIn, clientOut := net.Pipe()
	check(l.Offer(pipeConn{serverIn, serverOut}))
	return pipeConn{clientIn, clientOut}
}

// A pipeConn has a pipe for each direction, so that it can close just one.
type pipeConn struct {
	net.Conn
	out net.Conn
}

func (c pipeConn) Write(p []byte) (int, error)        { return c.out.Write(p) }
func (c pipeConn) CloseWrite() error                  { return c.out.Close() }
func (c pipeConn) Close() error                       { return cmp.Or(c.out.Close(), c.Conn.Close()) }
func (c pipeConn) SetWriteDeadline(t time.Time) error { return c.out.SetWriteDeadline(t) }
func (c pipeConn) SetDeadline(t time.Time) error {
	return cmp.Or(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
