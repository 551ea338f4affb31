package service_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/logger"
	"github.com/zero/zero/service"
)

func TestMain(m *testing.M) {
	// Most tests wait on a socket or a timer, so more can run than there are cores. -parallel overrides this.
	_ = flag.Set("test.parallel", "5")
	goleak.VerifyTestMain(m)
}

// longWait bounds a wait for something that must happen.
const longWait = 15 * time.Second

// A received is a request as a server saw it.
type received struct {
	Method, Target, Host, Proto, Body string
	Header                            http.Header
	At                                time.Time
}

// A server listens on loopback and records each request, body and all, before
// its handler runs.
type server struct {
	*httptest.Server
	conns atomic.Int64 // accepted so far

	mu  sync.Mutex
	log []received
}

// unstartedServer lets a test change the listener or TLS before Start.
func unstartedServer(t testing.TB, handler http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.log = append(s.log, received{r.Method, r.RequestURI, r.Host, r.Proto, string(body), r.Header.Clone(), time.Now()})
		turn := len(s.log) - 1
		s.mu.Unlock()
		handler(w, withTurn(r, turn))
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	t.Cleanup(s.Close)
	return s
}

func newServer(t testing.TB, handler http.HandlerFunc) *server {
	s := unstartedServer(t, handler)
	s.Start()
	return s
}

// newTLSServer is trusted by a client with service.WithCAFile(ca.File).
func newTLSServer(t testing.TB, ca *certtest.CA, http2 bool, handler http.HandlerFunc) *server {
	s := unstartedServer(t, handler)
	s.EnableHTTP2, s.TLS = http2, &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "server").Pair}}
	s.StartTLS()
	return s
}

func (s *server) address() string { return s.Listener.Addr().String() }

func (s *server) requests() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

func (s *server) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.log)
}

func (s *server) last(t testing.TB) received {
	t.Helper()
	all := s.requests()
	if len(all) == 0 {
		t.Fatal("the server got no request")
	}
	return all[len(all)-1]
}

func (s *server) wantCount(t testing.TB, want int) {
	t.Helper()
	if got := s.count(); got != want {
		t.Fatalf("the server got %d requests, want %d", got, want)
	}
}

// answer responds with status, body, and headers given as name, value.
func answer(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func answerOK(w http.ResponseWriter, r *http.Request)  { answer(200, `{"ok":true}`)(w, r) }
func answer503(w http.ResponseWriter, r *http.Request) { answer(503, `{"reason":"busy"}`)(w, r) }

// hangUp drops the connection without a response.
func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// stall never responds; it ends when the caller leaves or the test does.
func stall(w http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
	hangUp(w, r)
}

// after runs handler once gate is closed or yields a value.
func after(gate <-chan struct{}, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-gate:
			handler(w, r)
		case <-r.Context().Done():
			hangUp(w, r)
		}
	}
}

type turnKey struct{}

func withTurn(r *http.Request, turn int) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), turnKey{}, turn))
}

// inTurn gives a server's request n to handler n, and the rest to the last one.
// It goes by the server's log, so a request that count includes has its handler.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		turn := r.Context().Value(turnKey{}).(int)
		i := min(turn, len(handlers)-1)
		handlers[i](w, withTurn(r, turn-i))
	}
}

// keys are settings, without the prefix SERVICE_API_.
type keys map[string]string

// A host is a Registry with its logs, as JSON at debug level, and its metrics.
type host struct {
	*service.Registry
	metrics *prometheus.Registry
	logger  *logger.Logger

	mu     sync.Mutex
	output strings.Builder
}

// newHost adds a logger and metrics to base.
func newHost(t testing.TB, base service.Host) *host {
	h := &host{metrics: prometheus.NewPedanticRegistry()}
	var err error
	h.logger, err = logger.New(h, config.FromMap(map[string]string{"LOG_LEVEL": "debug", "LOG_FORMAT": "json"}).Get)
	must(t, err)
	base.Logger, base.Metrics = h.logger, h.metrics
	h.Registry = service.NewRegistry(base)
	t.Cleanup(h.Close)
	return h
}

func (k keys) config() *config.Config {
	values := map[string]string{}
	for key, value := range k {
		values["SERVICE_API_"+key] = value
	}
	return config.FromMap(values)
}

func (h *host) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.output.Write(p)
}

func (h *host) logs() string {
	for h.logger.Sync() != nil { // it gives up on a write that has stalled for a second
		time.Sleep(time.Millisecond)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.output.String()
}

// lines returns the log lines whose message holds text. An attempt's is "call".
func (h *host) lines(t testing.TB, text string) (found []map[string]any) {
	t.Helper()
	for line := range strings.Lines(h.logs()) {
		var fields map[string]any
		must(t, json.Unmarshal([]byte(line), &fields))
		if strings.Contains(fmt.Sprint(fields["message"]), text) {
			found = append(found, fields)
		}
	}
	return found
}

// metric sums the series of name that have the labels, each written as
// "name=value". A histogram gives its count. With no such series it gives -1.
func (h *host) metric(t testing.TB, name string, labels ...string) float64 {
	t.Helper()
	families, err := h.metrics.Gather()
	must(t, err)
	sum := -1.0
	for _, family := range families {
		for _, series := range family.GetMetric() {
			missing := len(labels)
			for _, label := range series.GetLabel() {
				if slices.Contains(labels, label.GetName()+"="+label.GetValue()) {
					missing--
				}
			}
			if family.GetName() == name && missing == 0 {
				sum = max(sum, 0) + series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
			}
		}
	}
	return sum
}

// A client is the service "api" of a host of its own.
type client struct {
	*service.Client
	*host
	url string
}

func (h *host) client(t testing.TB, name, url string, options ...service.Option) client {
	t.Helper()
	added, err := h.Add(name, url, options...)
	must(t, err)
	return client{added, h, url}
}

func newClient(t testing.TB, url string, settings keys, options ...service.Option) client {
	t.Helper()
	return newHost(t, service.Host{Config: settings.config()}).client(t, "api", url, options...)
}

// A request is a call that any entry point can make. The zero one is GET /.
type request struct {
	method, path string
	body         string // JSON
	header       http.Header
}

// An outcome is how a call ended. A status is no error, whichever the entry point.
type outcome struct {
	status int
	header http.Header // nil for a 2xx through the verbs
	body   string
	err    error
}

type entryPoint func(ctx context.Context, c client, r request) outcome

// eachEntryPoint runs test, in parallel, through the five verbs, Do and HTTPClient.
func eachEntryPoint(t *testing.T, test func(t *testing.T, send entryPoint)) {
	t.Parallel()
	for name, send := range map[string]entryPoint{"verbs": viaVerbs, "Do": viaDo, "HTTPClient": viaHTTPClient} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, send)
		})
	}
}

func (r request) options() (options []service.CallOption) {
	for name, values := range r.header {
		for _, value := range values {
			options = append(options, service.Header(name, value))
		}
	}
	return options
}

func viaVerbs(ctx context.Context, c client, r request) outcome {
	var in any
	if r.body != "" {
		in = json.RawMessage(r.body)
	}
	var out json.RawMessage
	var err error
	switch r.method {
	case "", http.MethodGet:
		err = c.Get(ctx, r.path, &out, r.options()...)
	case http.MethodDelete:
		err = c.Delete(ctx, r.path, &out, r.options()...)
	case http.MethodPost:
		err = c.Post(ctx, r.path, in, &out, r.options()...)
	case http.MethodPut:
		err = c.Put(ctx, r.path, in, &out, r.options()...)
	case http.MethodPatch:
		err = c.Patch(ctx, r.path, in, &out, r.options()...)
	default:
		panic("no verb sends " + r.method)
	}
	if refused, ok := errors.AsType[*service.StatusError](err); ok {
		return outcome{status: refused.StatusCode, header: refused.Header, body: string(refused.Body)}
	} else if err != nil {
		return outcome{err: err}
	}
	return outcome{status: http.StatusOK, body: string(out)}
}

func viaDo(ctx context.Context, c client, r request) outcome {
	if r.method == "" {
		r.method = http.MethodGet
	}
	return outcomeOf(c.Do(ctx, r.method, r.path, strings.NewReader(r.body), r.options()...))
}

func viaHTTPClient(ctx context.Context, c client, r request) outcome {
	made, err := http.NewRequestWithContext(ctx, r.method, c.url+r.path, strings.NewReader(r.body))
	if err != nil {
		return outcome{err: err}
	}
	if r.header != nil {
		made.Header = r.header
	}
	return outcomeOf(c.HTTPClient().Do(made))
}

func outcomeOf(response *http.Response, err error) outcome {
	if err != nil {
		return outcome{err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return outcome{response.StatusCode, response.Header, string(body), err}
}

func (o outcome) wantStatus(t testing.TB, want int) {
	t.Helper()
	if o.err != nil || o.status != want {
		t.Errorf("got status %d and error %v, want status %d", o.status, o.err, want)
	}
}

// wantError checks for an error that matches each of targets.
func (o outcome) wantError(t testing.TB, targets ...error) {
	t.Helper()
	if o.err == nil || slices.ContainsFunc(targets, func(target error) bool { return !errors.Is(o.err, target) }) {
		t.Errorf("got status %d and error %v, want an error that matches %v", o.status, o.err, targets)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantText checks for an error that says each of parts.
func wantText(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		t.Errorf("got error %v, want one that says %q", err, parts)
	}
}

func waitUntil(t testing.TB, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(longWait); !happened(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// withFakeClock runs test on a clock that stands still while a call is on the
// network, so no stall of the machine can move it. Start servers before it, and
// make clients in it, which must dial an IP address. No timer fires while
// http.Transport has a connection, since its goroutine is always on the network.
func withFakeClock(t *testing.T, test func(t *testing.T)) { synctest.Test(t, test) }

// retryIfStalled is for a scenario that a pause of the whole process can spoil.
// It runs with ever longer times until it passes; a real fault fails with all.
func retryIfStalled(t testing.TB, scenario func(scale time.Duration) error) {
	t.Helper()
	err := scenario(1)
	for scale := time.Duration(3); err != nil && scale < 10; scale *= 3 {
		err = scenario(scale)
	}
	must(t, err)
}

func millis(d time.Duration) string { return fmt.Sprint(d.Milliseconds()) }

// together starts do(0) to do(n-1), and returns a func that waits for them.
func together(n int, do func(i int)) (wait func()) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	return group.Wait
}
