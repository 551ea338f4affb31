// Package zerotest tests handlers in a few lines: an App that needs no port and
// no files, fake services with scripted responses and faults, and the log.
// Whatever it starts ends with the test.
package zerotest

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/service"
)

const (
	closeTimeout = 5 * time.Second
	syncTimeout  = 5 * time.Second
)

// An App is a zero.App under test. It opens no port, and runs nothing in the
// background until [App.Start].
type App struct {
	*zero.App
	t   testing.TB
	log syncBuffer
}

// NewApp returns an App whose whole configuration is settings: it reads neither
// the process environment nor a file. If the test fails, the App's log is shown.
func NewApp(t testing.TB, settings map[string]string, opts ...zero.Option) *App {
	t.Helper()
	a := &App{t: t}
	app, err := zero.New(append([]zero.Option{zero.WithConfig(config.FromMap(settings)), zero.WithLogOutput(&a.log)}, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	a.App = app
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		if err := app.Close(ctx); err != nil {
			t.Error(err)
		}
		if t.Failed() {
			t.Log("the app's log:\n" + a.Logs())
		}
	})
	return a
}

// Start starts the components, runs the start-up hooks and starts the workers.
// If that fails, the test ends. Cron jobs run only through [App.RunJob].
func (a *App) Start() {
	a.t.Helper()
	if err := a.App.Start(a.t.Context()); err != nil {
		a.t.Fatal(err)
	}
}

// RunJob runs the named cron job once, and returns its error.
func (a *App) RunJob(name string) error { return a.RunCronJob(a.t.Context(), name) }

// FakeService starts a [Service] and registers it under name.
func (a *App) FakeService(name string, opts ...service.Option) *Service {
	a.t.Helper()
	fake := NewService(a.t)
	if err := a.AddHTTPService(name, fake.URL, opts...); err != nil {
		a.t.Fatal(err)
	}
	return fake
}

// Logs returns all that the App has logged, batched lines included.
func (a *App) Logs() string {
	// A buffer does not fail, but on a busy machine a write can stall until Sync gives up on it.
	for start := time.Now(); a.Logger.Sync() != nil && time.Since(start) < syncTimeout; {
		time.Sleep(10 * time.Millisecond)
	}
	return a.log.String()
}

// A CallOption changes the request of [App.Call].
type CallOption func(*http.Request)

// Header sets a header of the request.
func Header(name, value string) CallOption {
	return func(r *http.Request) { r.Header.Set(name, value) }
}

// Bearer sends token, which an [Issuer] can make.
func Bearer(token string) CallOption { return Header("Authorization", "Bearer "+token) }

// Call serves one request. Body is nil, a string or []byte sent as it is, or a
// value sent as JSON.
func (a *App) Call(method, target string, body any, opts ...CallOption) *Result {
	a.t.Helper()
	request := httptest.NewRequestWithContext(a.t.Context(), method, target, bytes.NewReader(encode(a.t, body)))
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for _, opt := range opts {
		opt(request)
	}
	return a.Do(request)
}

// Do serves a request made with httptest.NewRequest, such as one with a form.
// For streams and WebSockets, give the App to httptest.NewServer.
func (a *App) Do(request *http.Request) (result *Result) {
	recorder := httptest.NewRecorder()
	defer func() {
		cause := recover()
		if cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // net/http compares it so too
			panic(cause)
		}
		result = &Result{Status: recorder.Code, Header: recorder.Header(), Body: recorder.Body.String(), Aborted: cause != nil, t: a.t}
	}()
	a.ServeHTTP(recorder, request)
	return nil
}

// A Result is an App's response.
type Result struct {
	Status int
	Header http.Header
	Body   string
	// Aborted means that the handler failed after its response began.
	Aborted bool

	t testing.TB
}

// Data decodes the response's "data" member into out. If the response is no whole
// 2xx with such a member, the test ends.
func (r *Result) Data(out any) {
	r.t.Helper()
	var envelope struct{ Data json.RawMessage }
	if r.Aborted || r.Status/100 != 2 || json.Unmarshal([]byte(r.Body), &envelope) != nil || envelope.Data == nil {
		r.t.Fatalf("want a whole 2xx with data, got %d (aborted: %t) %s", r.Status, r.Aborted, r.Body)
	}
	if err := json.Unmarshal(envelope.Data, out); err != nil {
		r.t.Fatalf("decoding %s: %v", envelope.Data, err)
	}
}

func encode(t testing.TB, body any) []byte {
	t.Helper()
	switch body := body.(type) {
	case nil:
		return nil
	case string:
		return []byte(body)
	case []byte:
		return body
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

type syncBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
