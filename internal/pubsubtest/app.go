// Package pubsubtest holds the contract that every pubsub backend must keep, and
// the soak that kills its producers and consumers.
package pubsubtest

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/zerotest"
)

// waitLimit is only for a test that fails.
const waitLimit = 90 * time.Second

// A Target is a backend under test, on a broker that is running.
type Target struct {
	// Settings are those of each app. PUBSUB_LEASE_MS is 8000 unless they set it.
	Settings map[string]string
	// Backends returns what to pass to pubsub.Open. It opens the app's database, if need be.
	Backends func(*zero.App) ([]pubsub.Backend, error)
	// TopicKey, if set, is a setting that Run sets to each rule's topic, to keep them apart.
	TopicKey string

	// These excuse it from rules that its broker cannot keep.
	DropsWithoutGroup bool // a message published before the first group registers is lost
	NoCrashCount      bool // it is no pubsub.CrashCounter, or its leases need no Renew
	NoBacklog         bool
	NoGroupRemoval    bool
}

// Only returns a Target.Backends for one backend that needs nothing from the app.
func Only(backend pubsub.Backend) func(*zero.App) ([]pubsub.Backend, error) {
	return func(*zero.App) ([]pubsub.Backend, error) { return []pubsub.Backend{backend}, nil }
}

func (target Target) with(key, value string) Target {
	settings := map[string]string{}
	maps.Copy(settings, target.Settings)
	settings[key] = value
	target.Settings = settings
	return target
}

// An App is an app with a Bus. Its methods end the test if they fail.
type App struct {
	*zerotest.App
	Bus *pubsub.Bus
	t   *testing.T
}

// NewApp returns an app that has not started. Its group is "app".
func (target Target) NewApp(t *testing.T) *App {
	t.Helper()
	settings := Target{}.with("CONSUMER_ID", "app").WithLease(defaultLease).Settings
	maps.Copy(settings, target.Settings)
	a := &App{App: zerotest.NewApp(t, settings), t: t}
	backends, err := target.Backends(a.App.App)
	Must(t, err)
	a.Bus, err = pubsub.Open(a.App.App, backends...)
	Must(t, err)
	return a
}

// Start returns once the app is connected and its groups are registered. The Bus
// waits only a few seconds for that, and a message published sooner could be lost.
func (a *App) Start() {
	a.t.Helper()
	a.StartUnconnected()
	a.waitForHealth(false)
}

// StartUnconnected is for an app that may not reach its broker.
func (a *App) StartUnconnected() {
	a.t.Helper()
	a.App.Start()
}

// Subscribe records each call of handler, which may be nil. Retries come quickly.
func (a *App) Subscribe(topic string, handler pubsub.Handler, opts ...pubsub.SubscribeOption) *Calls {
	a.t.Helper()
	calls := &Calls{t: a.t}
	Must(a.t, a.Bus.Subscribe(topic, func(job *zero.Job, msg *pubsub.Message) error {
		calls.mu.Lock()
		calls.messages = append(calls.messages, *msg)
		calls.mu.Unlock()
		if handler == nil {
			return nil
		}
		return handler(job, msg)
	}, append([]pubsub.SubscribeOption{pubsub.Backoff(5 * time.Millisecond)}, opts...)...))
	return calls
}

// Publish publishes each body.
func (a *App) Publish(topic string, bodies ...string) {
	a.t.Helper()
	for _, body := range bodies {
		Must(a.t, a.Bus.Publish(a.t.Context(), topic, body))
	}
}

// Stop drains the app.
func (a *App) Stop() {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	Must(a.t, a.Close(ctx))
}

// DeadLetters waits until topic has exactly n, and returns them.
func (a *App) DeadLetters(topic string, n int) (letters []*pubsub.DeadLetter) {
	a.t.Helper()
	Eventually(a.t, "the dead letters", func() bool {
		letters = nil
		for letter, err := range a.Bus.DeadLetters(a.t.Context(), topic) {
			Must(a.t, err)
			letters = append(letters, letter)
		}
		return len(letters) == n
	})
	return letters
}

// Calls are the calls of one handler.
type Calls struct {
	t        *testing.T
	mu       sync.Mutex
	messages []pubsub.Message
}

// Messages returns the message of each call so far.
func (c *Calls) Messages() []pubsub.Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.messages)
}

// Bodies returns the body of each call so far.
func (c *Calls) Bodies() (bodies []string) {
	for _, msg := range c.Messages() {
		bodies = append(bodies, string(msg.Body))
	}
	return bodies
}

// Wait returns the messages once there have been n calls.
func (c *Calls) Wait(n int) []pubsub.Message {
	c.t.Helper()
	Eventually(c.t, "calls of the handler", func() bool { return len(c.Messages()) >= n })
	return c.Messages()
}

// Expect waits for calls with these bodies, in any order, and no others.
func (c *Calls) Expect(bodies ...string) {
	c.t.Helper()
	c.Wait(len(bodies))
	expectSame(c.t, c.Bodies(), bodies)
}

func expectSame(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("handled %q, want %q", got, want)
	}
}

// NewTopic returns a topic that no other test uses.
func NewTopic() string { return "t-" + rand.Text()[:10] }

// Eventually waits for done to report true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitLimit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// MetricsText returns what Prometheus would scrape.
func (a *App) MetricsText() string {
	recorder := httptest.NewRecorder()
	promhttp.HandlerFor(a.Metrics.(prometheus.Gatherer), promhttp.HandlerOpts{}).ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.String()
}
