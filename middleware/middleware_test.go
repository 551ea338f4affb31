package middleware_test

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero/middleware"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// greet answers with the caller's name.
func greet(w http.ResponseWriter, r *http.Request) {
	caller, _ := middleware.CallerFrom(r.Context())
	_, _ = io.WriteString(w, caller.Name)
}

func guarded(guard middleware.Func) http.Handler { return guard(http.HandlerFunc(greet)) }

type response struct {
	status int
	header http.Header
	body   string
}

// A sender makes a request such as "GET /path", with headers such as "Name: value".
type sender func(line string, headers ...string) response

func newRequest(base, line string, headers ...string) *http.Request {
	method, target, _ := strings.Cut(line, " ")
	r := must(http.NewRequest(method, base+target, nil))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func overSocket(t *testing.T, handler http.Handler) sender {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return func(line string, headers ...string) response {
		got := must(server.Client().Transport.RoundTrip(newRequest(server.URL, line, headers...)))
		defer got.Body.Close()
		return response{got.StatusCode, got.Header, string(must(io.ReadAll(got.Body)))}
	}
}

// inMemory is for tests on synctest's clock, which a socket would stop.
func inMemory(handler http.Handler) sender {
	return func(line string, headers ...string) response {
		got := httptest.NewRecorder()
		handler.ServeHTTP(got, newRequest("", line, headers...))
		return response{got.Code, got.Header(), got.Body.String()}
	}
}

func (send sender) expect(t *testing.T, status int, line string, headers ...string) response {
	t.Helper()
	got := send(line, headers...)
	if got.status != status {
		t.Errorf("%s %.60q: got %d %s, want %d", line, headers, got.status, got.body, status)
	}
	return got
}

// The arguments that no setting can produce; the App's tests cover the others.
func TestConstructorsRefuseZeroValues(t *testing.T) {
	second := func(_ middleware.Func, err error) error { return err }
	_, _, tooOften := middleware.JWT(middleware.JWTConfig{JWKSURL: "http://127.0.0.1", Audience: "a", Issuer: "*", RefreshInterval: 300})
	for field, err := range map[string]error{
		"Origins":         second(middleware.CORS(middleware.CORSConfig{})),
		"maxConcurrent":   second(middleware.Shed(0)),
		"Max":             second(middleware.RateLimit(middleware.RateLimitConfig{Window: time.Minute})),
		"Window":          second(middleware.RateLimit(middleware.RateLimitConfig{Max: 1, Window: 60})),
		"RefreshInterval": tooOften,
	} {
		if fault, ok := errors.AsType[*middleware.ConfigError](err); !ok || fault.Field != field || !strings.Contains(err.Error(), field) {
			t.Errorf("got %v, want a fault of %s", err, field)
		}
	}
}

func TestRequestsPastTheConcurrencyLimitAreShed(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	send := overSocket(t, must(middleware.Shed(2))(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			entered <- struct{}{}
			<-release
		}
	})))
	finished := make(chan response)
	for range 2 {
		go func() { finished <- send.expect(t, 200, "GET /slow") }()
		<-entered
	}
	if got := send.expect(t, 503, "GET /"); got.header.Get("Retry-After") != "1" {
		t.Errorf("headers: %v", got.header)
	}
	close(release)
	<-finished
	<-finished
	send.expect(t, 200, "GET /")
}

func TestAPanicReleasesItsConcurrencySlot(t *testing.T) {
	shed := must(middleware.Shed(1))
	func() {
		defer func() { _ = recover() }()
		inMemory(shed(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("broken") })))("GET /")
	}()
	inMemory(guarded(shed)).expect(t, 200, "GET /")
}
