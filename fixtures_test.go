package zero_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
)

// longWait bounds a wait for something that ought to happen at once.
const longWait = 20 * time.Second

func TestMain(m *testing.M) {
	if os.Getenv(childKey) == "commands" {
		runCommandChild()
		return
	}
	if os.Getenv(childKey) != "" {
		runChild()
		return
	}
	goleak.VerifyTestMain(m)
}

type env = map[string]string

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A running is an App that serves, on a loopback port or in memory, until the test ends.
type running struct {
	*zero.App
	t         *testing.T
	url, addr string
	listener  net.Listener
	client    *http.Client
	log       logBuffer
	// beginStop starts the shutdown; stop also waits for RunContext's result.
	beginStop context.CancelFunc
	stop      func() error
}

func serve(t *testing.T, settings env, routes func(*zero.App), opts ...zero.Option) *running {
	t.Helper()
	return serveOn(t, listen(t), settings, routes, opts...)
}

func serveOn(t *testing.T, listener net.Listener, settings env, routes func(*zero.App), opts ...zero.Option) *running {
	t.Helper()
	r := &running{t: t, listener: listener, addr: listener.Addr().String(), url: "http://" + listener.Addr().String()}
	r.client = &http.Client{
		Transport:     &http.Transport{DialContext: r.dialContext, MaxIdleConnsPerHost: 16},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	var err error
	r.App, err = zero.New(append(opts, zero.WithConfig(config.FromMap(settings)), zero.WithListener(listener), zero.WithLogOutput(&r.log))...)
	must(t, err)
	if routes != nil {
		routes(r.App)
	}
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- r.RunContext(ctx) }()
	r.beginStop = cancel
	r.stop = sync.OnceValue(func() error {
		r.client.CloseIdleConnections()
		cancel()
		select {
		case err := <-result:
			return err
		case <-time.After(longWait):
			t.Error("the app did not stop")
			return nil
		}
	})
	t.Cleanup(func() {
		if _ = r.stop(); t.Failed() {
			t.Logf("the app's log:\n%.6000s", r.log.String())
		}
	})
	return r
}

func (r *running) dialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if memory, ok := r.listener.(*memoryListener); ok {
		return memory.dial(24 * time.Hour)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

type serveFunc = func(env, func(*zero.App)) *running

// overBothProtocols runs test with a serve of HTTP/1.1, and with one of HTTP/2 over TLS.
func overBothProtocols(t *testing.T, test func(t *testing.T, serve serveFunc)) {
	forEachProtocol(t, func(t *testing.T, http2 bool) { test(t, serveWith(t, http2, listen)) })
}

func forEachProtocol(t *testing.T, test func(t *testing.T, http2 bool)) {
	t.Parallel()
	for name, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, http2)
		})
	}
}

func serveWith(t *testing.T, http2 bool, listen func(*testing.T) net.Listener) serveFunc {
	return func(settings env, routes func(*zero.App)) *running {
		if !http2 {
			return serveOn(t, listen(t), settings, routes)
		}
		ca := certtest.NewCA(t)
		leaf := ca.Issue(t, "app")
		secure := env{"TLS_CERT_FILE": leaf.CertFile, "TLS_KEY_FILE": leaf.KeyFile}
		maps.Copy(secure, settings)
		r := serveOn(t, listen(t), secure, routes)
		r.url = "https://" + r.addr
		transport := &http.Transport{DialContext: r.dialContext, TLSClientConfig: &tls.Config{RootCAs: ca.Pool}, Protocols: new(http.Protocols)}
		transport.Protocols.SetHTTP2(true)
		r.client.Transport = transport
		return r
	}
}

// request makes one from a line such as "GET /path", and pairs of a header's name and value.
func (r *running) request(line string, body io.Reader, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(r.t.Context(), method, r.url+target, body)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	return request
}

// An answer is a response that has been read as far as it came.
type answer struct {
	t      *testing.T
	to     string
	status int
	header http.Header
	body   string
	err    error
}

func (r *running) do(request *http.Request) answer {
	a := answer{t: r.t, to: request.Method + " " + request.URL.RequestURI()}
	response, err := r.client.Do(request)
	if a.err = err; err == nil {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		a.status, a.header, a.body, a.err = response.StatusCode, response.Header, string(body), err
	}
	return a
}

func (r *running) ask(line string, headers ...string) answer {
	return r.do(r.request(line, nil, headers...))
}

func (r *running) askLater(line string) <-chan answer {
	later := make(chan answer, 1)
	go func() { later <- r.ask(line) }()
	return later
}

func (r *running) post(target, contentType, body string) answer {
	return r.do(r.request("POST "+target, strings.NewReader(body), "Content-Type", contentType))
}

// open returns a response whose body is still to be read.
func (r *running) open(line string) *http.Response {
	r.t.Helper()
	response, err := r.client.Do(r.request(line, nil))
	must(r.t, err)
	r.t.Cleanup(func() { response.Body.Close() })
	return response
}

func (a answer) is(status int, body string) answer {
	a.t.Helper()
	if a.err != nil || a.status != status || a.body != body {
		a.t.Errorf("%s: got %d %.300q (%v), want %d %.300q", a.to, a.status, a.body, a.err, status, body)
	}
	return a
}

func (a answer) has(status int, parts ...string) answer {
	a.t.Helper()
	if a.err != nil || a.status != status || !holdsAll(a.body, parts) {
		a.t.Errorf("%s: got %d %.300q (%v), want %d with %q", a.to, a.status, a.body, a.err, status, parts)
	}
	return a
}

func (a answer) with(name, value string) answer {
	a.t.Helper()
	if got := strings.Join(a.header.Values(name), ", "); got != value {
		a.t.Errorf("%s: %s is %q, want %q", a.to, name, got, value)
	}
	return a
}

func holdsAll(text string, parts []string) bool {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return false
		}
	}
	return true
}

func linesWith(text string, parts ...string) (lines []string) {
	for line := range strings.Lines(text) {
		if holdsAll(line, parts) {
			lines = append(lines, line)
		}
	}
	return lines
}

// logged waits for a line that holds all of parts.
func (r *running) logged(parts ...string) (line string) {
	r.t.Helper()
	eventually(r.t, "a log line with "+strings.Join(parts, " and "), func() bool {
		_ = r.Logger.Sync()
		line = strings.Join(linesWith(r.log.String(), parts...), "")
		return line != ""
	})
	return line
}

// wholeLog stops the app.
func (r *running) wholeLog() string {
	r.t.Helper()
	must(r.t, r.stop())
	return r.log.String()
}

// counted waits for a line of /metrics.
func (r *running) counted(line string) {
	r.t.Helper()
	eventually(r.t, "the metric "+line, func() bool { return strings.Contains(r.ask("GET /metrics").body, "\n"+line+"\n") })
}

// awaitHealth waits for a health report that holds all of parts. A stall can make
// a sound check overrun its 800 ms, and that result is kept for 5 s.
func awaitHealth(t *testing.T, report func() string, parts ...string) {
	t.Helper()
	eventually(t, "health with "+strings.Join(parts, " and "), func() bool { return holdsAll(report(), parts) })
}

// health returns the status code and the body of readiness.
func (r *running) health() string {
	got := r.ask("GET /.well-known/health")
	return fmt.Sprint(got.status, " ", got.body)
}

// A rawClient says what net/http's client would not.
type rawClient struct {
	net.Conn
	t         *testing.T
	responses *bufio.Reader
}

func (r *running) dial(text string) *rawClient {
	r.t.Helper()
	conn, err := r.dialContext(r.t.Context(), "tcp", r.addr)
	must(r.t, err)
	r.t.Cleanup(func() { conn.Close() })
	must(r.t, conn.SetDeadline(time.Now().Add(longWait)))
	_, err = io.WriteString(conn, text)
	must(r.t, err)
	return &rawClient{conn, r.t, bufio.NewReader(conn)}
}

func (c *rawClient) answer() answer {
	c.t.Helper()
	response, err := http.ReadResponse(c.responses, nil)
	must(c.t, err)
	body, err := io.ReadAll(response.Body)
	return answer{c.t, "a raw request", response.StatusCode, response.Header, string(body), err}
}

func (c *rawClient) awaitHangUp() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c.responses); os.IsTimeout(err) {
		c.t.Error("the server kept the connection open")
	}
}

func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

func downstream(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// dirOf takes pairs of a file's name and its text.
func dirOf(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return dir
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil || !holdsAll(err.Error(), parts) {
		t.Errorf("got the error %v, want one with %q", err, parts)
	}
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(longWait):
		t.Fatal("nothing came")
	}
	return value
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(longWait); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

// inParallel runs do(0) to do(n-1) on eight goroutines.
func inParallel(n int, do func(i int)) {
	var group sync.WaitGroup
	for first := range 8 {
		group.Go(func() {
			for i := first; i < n; i += 8 {
				do(i)
			}
		})
	}
	group.Wait()
}

func says(text string) zero.Handler {
	return func(ctx *zero.Context) error { return ctx.Text(text) }
}

func fails(err error) zero.Handler { return func(*zero.Context) error { return err } }

func echoesParam(name string) zero.Handler {
	return func(ctx *zero.Context) error { return ctx.Text(ctx.Param(name)) }
}

func waitsForItsContext(ctx *zero.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// calls passes on what a service answers to GET path.
func calls(name, path string) zero.Handler {
	return func(ctx *zero.Context) error {
		var out any
		if err := ctx.GetService(name).Get(ctx, path, &out); err != nil {
			return err
		}
		return ctx.JSON(out)
	}
}

// signals tells entered of each request before handler gets it.
func signals(entered chan<- struct{}, handler zero.Handler) zero.Handler {
	return func(ctx *zero.Context) error {
		entered <- struct{}{}
		return handler(ctx)
	}
}
