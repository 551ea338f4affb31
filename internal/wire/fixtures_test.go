package wire

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero/internal/certs/certtest"
)

func TestMain(m *testing.M) {
	log.SetOutput(io.Discard) // http.Transport reports each unsolicited response there
	// Most tests wait on a socket or a timer, so more can run than there are cores. -parallel overrides this.
	_ = flag.Set("test.parallel", "4")
	goleak.VerifyTestMain(m)
}

const (
	// longWait bounds a wait for something that must happen.
	longWait = time.Minute
	// shortTimeout is a timeout that a test means to run out.
	shortTimeout = 300 * time.Millisecond
)

// A route is one way for a request to travel.
type route struct {
	direct, secure bool
	protocol       string // that the server offers in TLS
}

// A fixture is a Transport and a server whose every byte the test scripts.
type fixture struct {
	*testing.T
	route
	transport *Transport
	origin    *url.URL
	listener  net.Listener
	serverTLS *tls.Config
	dials     atomic.Int64
}

// eachRoute holds both paths, in plain and TLS, to test.
func eachRoute(t *testing.T, test func(b *fixture)) {
	t.Parallel()
	var runs sync.WaitGroup // they mostly wait, so they need not queue for a core
	for name, r := range map[string]route{
		"direct":       {direct: canPoll},
		"direct TLS":   {direct: canPoll, secure: true, protocol: "http/1.1"},
		"standard":     {},
		"standard TLS": {secure: true, protocol: "http/1.1"},
	} {
		runs.Go(func() { t.Run(name, func(t *testing.T) { test(newFixture(t, r)) }) })
	}
	runs.Wait()
}

// eachCase is eachRoute for each entry of a table.
func eachCase[T any](t *testing.T, cases map[string]T, test func(b *fixture, c T)) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { eachRoute(t, func(b *fixture) { test(b, c) }) })
	}
}

func newFixture(t *testing.T, r route) *fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	b := &fixture{T: t, route: r, listener: listener, origin: &url.URL{Scheme: "http", Host: listener.Addr().String()}}
	options := Options{Origin: b.origin, Timeout: longWait, OnDial: func() { b.dials.Add(1) }}
	if r.secure {
		ca := certtest.NewCA(t)
		trust := &tls.Config{RootCAs: ca.Pool, CurvePreferences: []tls.CurveID{tls.X25519}}
		b.origin.Scheme, options.TLS = "https", func() *tls.Config { return trust }
		b.serverTLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "server").Pair}, NextProtos: []string{r.protocol}}
	}
	b.use(options)
	return b
}

// use replaces the fixture's Transport.
func (b *fixture) use(options Options) {
	if b.transport = New(options); !b.direct {
		b.transport.indirect.Store(true)
	}
	b.Cleanup(b.transport.Close)
}

// serve answers with a real server in place of a script.
func (b *fixture) serve(handler http.HandlerFunc) {
	server, listener := &http.Server{Handler: handler}, b.listener
	if b.secure {
		listener = tls.NewListener(listener, b.serverTLS)
	}
	go func() { _ = server.Serve(listener) }()
	b.Cleanup(func() { server.Close() })
}

func (b *fixture) request(method string, header ...Field) *Request {
	return &Request{Context: b.Context(), Method: method, Origin: b.origin, Target: "/", Header: header, Timeout: longWait}
}

func (b *fixture) post(header ...Field) *Request {
	r := b.request(http.MethodPost, header...)
	r.Body = []byte("charge")
	return r
}

func cancellable(r *Request) (cancel func()) {
	r.Context, cancel = context.WithCancel(r.Context)
	return cancel
}

// A result is how a request ended.
type result struct {
	*http.Response
	body string
	err  error
}

func (r result) readBody() result {
	if r.err == nil {
		defer r.Body.Close()
		body, err := io.ReadAll(r.Body)
		r.body, r.err = string(body), err
	}
	return r
}

func (b *fixture) send(r *Request) result {
	response, err := b.transport.Send(r)
	return result{Response: response, err: err}
}

// begin sends r in the background; wait returns at the response's headers.
func (b *fixture) begin(r *Request) (wait func() result) {
	return b.background(func() result { return b.send(r) })
}

// fetch is begin with the body read.
func (b *fixture) fetch(r *Request) (wait func() result) {
	return b.background(func() result { return b.send(r).readBody() })
}

func (b *fixture) background(work func() result) (wait func() result) {
	done := make(chan result, 1)
	go func() { done <- work() }()
	return func() result {
		b.Helper()
		select {
		case r := <-done:
			return r
		case <-time.After(longWait / 2):
			b.Fatal("the request did not end")
			return result{}
		}
	}
}

func (b *fixture) wantResponse(got result, status int, body string) {
	b.Helper()
	must(b, got.err)
	if got.StatusCode != status || got.body != body {
		b.Fatalf("got %d %.60q, want %d %.60q", got.StatusCode, got.body, status, body)
	}
}

// wantError checks that err matches these, and no other of the package's sentinels.
func (b *fixture) wantError(err error, want ...error) {
	b.Helper()
	if err == nil {
		b.Fatalf("got no error, want one that matches %v", want)
	}
	for _, target := range append([]error{ErrTimeout, ErrUnsent, ErrSource, io.EOF}, want...) {
		if errors.Is(err, target) != errors.Is(errors.Join(want...), target) {
			b.Fatalf("got error %q, want a match of just %v; it differs on %q", err, want, target)
		}
	}
}

func (b *fixture) wantDials(want int64) {
	b.Helper()
	if got := b.dials.Load(); got != want {
		b.Fatalf("dialled %d times, want %d", got, want)
	}
}

// A peer is the server's end of a connection.
type peer struct {
	net.Conn
	fixture *fixture
	reader  *bufio.Reader
}

func (b *fixture) acceptTCP() net.Conn {
	b.Helper()
	must(b, b.listener.(*net.TCPListener).SetDeadline(time.Now().Add(longWait/2)))
	tcp, err := b.listener.Accept()
	must(b, err)
	b.Cleanup(func() { tcp.Close() })
	must(b, tcp.SetDeadline(time.Now().Add(longWait/2)))
	return tcp
}

func (b *fixture) accept() *peer {
	b.Helper()
	c := b.acceptTCP()
	if b.secure {
		c = tls.Server(c, b.serverTLS)
	}
	return &peer{c, b, bufio.NewReader(c)}
}

// warm returns a new connection that has served a request and is now idle.
func (b *fixture) warm() *peer {
	b.Helper()
	wait := b.fetch(b.request(http.MethodGet))
	p := b.accept().answer(ok("warm"))
	b.wantResponse(wait(), 200, "warm")
	return p
}

// head reads a request up to its body.
func (p *peer) head() *http.Request {
	p.fixture.Helper()
	request, err := http.ReadRequest(p.reader)
	must(p.fixture, err)
	return request
}

// answer reads a whole request, and then writes text.
func (p *peer) answer(text string) *peer {
	p.fixture.Helper()
	_, err := io.Copy(io.Discard, p.head().Body)
	must(p.fixture, err)
	if !p.fixture.direct {
		awaitWriteLoops()
	}
	p.say(text)
	return p
}

// awaitWriteLoops returns once http.Transport knows that what it sent is written.
// It drops a connection whose response ends 50 ms before then, as it can on a busy
// machine, and has no hook that says when (see its maxWriteWaitBeforeConnReuse).
func awaitWriteLoops() {
	busy := func(goroutine string) bool {
		state, _, _ := strings.Cut(goroutine, "\n")
		return strings.Contains(goroutine, "(*persistConn).writeLoop") && !strings.Contains(state, "[select") && !strings.Contains(state, "[IO wait")
	}
	for {
		var stacks strings.Builder
		_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a Builder does not fail
		if !slices.ContainsFunc(strings.Split(stacks.String(), "\n\n"), busy) {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func (p *peer) say(text string) {
	_, _ = io.WriteString(p, text) // the client may rightly have hung up
}

// wantReused checks that the next request comes on p.
func (p *peer) wantReused() {
	p.fixture.Helper()
	wait := p.fixture.fetch(p.fixture.post())
	p.answer(ok("again"))
	p.fixture.wantResponse(wait(), 200, "again")
}

// wantClosed checks that the client hangs up with no more to say.
func (p *peer) wantClosed() {
	p.fixture.Helper()
	if n, err := io.Copy(io.Discard, p.reader); n > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		p.fixture.Fatalf("the connection was not closed: read %d bytes, then %v", n, err)
	}
}

// wantReplaced checks that the next request, a POST, comes on a new connection.
func (p *peer) wantReplaced() {
	b := p.fixture
	b.Helper()
	if !b.direct {
		p.wantClosed() // http.Transport notices in the background, the direct path when it next looks
	}
	wait := b.fetch(b.post())
	b.accept().answer(ok("fresh"))
	b.wantResponse(wait(), 200, "fresh")
	p.wantClosed()
}

const (
	chunkedHead  = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	halfResponse = "HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf"
)

func ok(body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
