package pubsubtest

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

// A Server is a broker that keeps its address and its data across a restart. Its
// methods end the test if they fail.
type Server interface {
	Start()
	Stop()
}

// Health returns the app's readiness report.
func (a *App) Health() string { return a.Call(http.MethodGet, "/.well-known/health", nil).Body }

func (a *App) waitForHealth(degraded bool) {
	a.t.Helper()
	Eventually(a.t, "health to change", func() bool { return strings.Contains(a.Health(), "DEGRADED") == degraded })
}

func (a *App) expectUnavailable(topic string) error {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), 500*time.Millisecond)
	defer cancel()
	err := a.Bus.Publish(ctx, topic, "refused")
	if _, ok := errors.AsType[interface {
		error
		Unavailable() bool
	}](err); !ok {
		a.t.Fatalf("publishing gave %v, want an unavailable broker", err)
	}
	return err
}

// RunRestarts checks an app whose broker is down when it starts, and again later.
func RunRestarts(t *testing.T, target Target, broker Server) {
	topic := NewTopic()
	broker.Stop()
	app := target.NewApp(t)
	calls := app.Subscribe(topic, nil)
	app.StartUnconnected()
	for _, body := range []string{"after the start", "after the restart"} {
		app.waitForHealth(true)
		_ = app.expectUnavailable(topic)
		broker.Start()
		app.waitForHealth(false)
		Eventually(t, "a publish", func() bool { return app.Bus.Publish(t.Context(), topic, body) == nil })
		Eventually(t, body, func() bool { return slices.Contains(calls.Bodies(), body) })
		broker.Stop()
	}
	app.Stop() // must not hang
}

// ExpectDelivery checks that target's settings let a message through.
func ExpectDelivery(t *testing.T, target Target) {
	t.Helper()
	topic := NewTopic()
	app, calls := target.start(t, topic, nil)
	app.Publish(topic, "a")
	calls.Expect("a")
	app.Stop()
}

// ExpectRefusal checks that an app with one setting changed cannot publish, and
// shows no password. Passwords must end in "-secret".
func ExpectRefusal(t *testing.T, target Target, key, value string) {
	t.Helper()
	app := target.with(key, value).NewApp(t)
	app.StartUnconnected()
	if shown := app.expectUnavailable(NewTopic()).Error() + app.Logs(); strings.Contains(shown, "-secret") {
		t.Errorf("a password is shown: %s", shown)
	}
	app.Stop()
}
