package zero_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// An eventLog records what components, hooks and handlers did, in order.
type eventLog struct {
	mu     sync.Mutex
	events []string
}

func (l *eventLog) add(event string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.events = append(l.events, event)
}

func (l *eventLog) hook(event string) func(context.Context) error {
	return func(context.Context) error { l.add(event); return nil }
}

func (l *eventLog) want(t *testing.T, events ...string) {
	t.Helper()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !slices.Equal(l.events, events) {
		t.Errorf("got %q, want %q", l.events, events)
	}
}

type recordedComponent struct {
	name        string
	log         *eventLog
	start, stop func(context.Context) error // either may be nil
}

func (c recordedComponent) Start(ctx context.Context) error { return c.do(ctx, "start ", c.start) }
func (c recordedComponent) Stop(ctx context.Context) error  { return c.do(ctx, "stop ", c.stop) }

func (c recordedComponent) do(ctx context.Context, verb string, step func(context.Context) error) error {
	if c.log.add(verb + c.name); step == nil {
		return nil
	}
	return step(ctx)
}

func addComponents(t *testing.T, app *zero.App, components ...recordedComponent) {
	for _, c := range components {
		must(t, app.AddComponent(c.name, c))
	}
}

func TestComponentsStartInOrderAndStopInReverseRoundEverythingElse(t *testing.T) {
	t.Parallel()
	log, broken := new(eventLog), errors.New("broken")
	entered, release := make(chan struct{}, 1), make(chan struct{})
	app := serve(t, nil, func(app *zero.App) {
		app.OnStartup(log.hook("start-up hook"))
		app.OnShutdown(log.hook("shutdown hook"))
		addComponents(t, app,
			recordedComponent{name: "a", log: log},
			recordedComponent{name: "b", log: log, stop: func(context.Context) error { panic("oops") }},
			recordedComponent{name: "c", log: log, stop: func(context.Context) error { return broken }})
		app.Get("/", signals(entered, func(*zero.Context) error { <-release; log.add("request"); return nil }))
	})
	response := app.askLater("GET /")
	receive(t, entered)
	wantError(t, app.AddComponent("late", recordedComponent{}), "late", "already running")
	app.beginStop()
	app.logged("shutting down")
	close(release)
	receive(t, response).has(200)
	if err := app.stop(); !errors.Is(err, broken) || !strings.Contains(err.Error(), "stopping b: panic: oops") {
		t.Errorf("RunContext returned %v", err)
	}
	log.want(t, "start a", "start b", "start c", "start-up hook", "request", "shutdown hook", "stop c", "stop b", "stop a")
}

func TestOnlyTheComponentsThatStartedAreStopped(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		second  func(ctx context.Context, interrupt func()) error
		wantErr string
		stopped []string
	}{
		"it fails":  {func(context.Context, func()) error { return errors.New("no route") }, "starting b: no route", []string{"stop a"}},
		"it panics": {func(context.Context, func()) error { panic("oops") }, "starting b: panic: oops", []string{"stop a"}},
		"a signal ends its wait": {
			func(ctx context.Context, interrupt func()) error { interrupt(); <-ctx.Done(); return ctx.Err() }, "starting b: context canceled", []string{"stop a"},
		},
		"it finishes despite a signal": {func(_ context.Context, interrupt func()) error { interrupt(); return nil }, "", []string{"stop b", "stop a"}},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			app, log := zerotest.NewApp(t, nil, zero.WithListener(listen(t))), new(eventLog)
			addComponents(t, app.App,
				recordedComponent{name: "a", log: log},
				recordedComponent{name: "b", log: log, start: func(ctx context.Context) error { return test.second(ctx, interrupt) }},
				recordedComponent{name: "c", log: log})
			app.OnStartup(log.hook("start-up hook"))
			must(t, app.AddWorker("worker", func(job *zero.Job) error { return log.hook("worker")(job) }))
			if err := app.RunContext(ctx); test.wantErr == "" {
				must(t, err)
			} else {
				wantError(t, err, test.wantErr)
			}
			log.want(t, append([]string{"start a", "start b"}, test.stopped...)...)
			if strings.Contains(app.Logs(), "listening") {
				t.Error("the port opened")
			}
		})
	}
}

func TestThePortOpensOnlyAfterTheComponentsHaveStarted(t *testing.T) {
	t.Parallel()
	_, taken, err := net.SplitHostPort(listen(t).Addr().String())
	must(t, err)
	app, log := zerotest.NewApp(t, env{"HTTP_HOST": "127.0.0.1", "HTTP_PORT": taken}), new(eventLog)
	addComponents(t, app.App, recordedComponent{name: "a", log: log})
	wantError(t, app.RunContext(t.Context()), "cannot listen")
	log.want(t, "start a", "stop a") // had the port come first, its failure would have started nothing
}

func TestAComponentThatIgnoresItsDeadlineHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, log, never := zerotest.NewApp(t, nil), new(eventLog), make(chan struct{})
		defer close(never)
		addComponents(t, app.App, recordedComponent{name: "a", log: log}, recordedComponent{name: "b", log: log, stop: func(context.Context) error { <-never; return nil }})
		app.Start()
		start := time.Now()
		wantError(t, app.Close(t.Context()), "stopping b: it did not return in time")
		log.want(t, "start a", "start b", "stop b", "stop a")
		if took := time.Since(start); took != 31*time.Second {
			t.Errorf("Close took %s", took)
		}
	})
}

type checkedComponent struct {
	recordedComponent
	health error
}

func (c checkedComponent) CheckHealth(context.Context) error { return c.health }

func TestAComponentsCheckFailsReadinessOrOnlyDegradesIt(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		down := errors.New("unreachable")
		for _, test := range []struct {
			health  error
			opts    []zero.HealthOption
			started bool
			status  int
			want    string
		}{
			{nil, nil, true, 200, `"status":"UP","components":{"mongo":"UP"}`},
			{nil, nil, false, 503, `"status":"DOWN","components":{"mongo":"DOWN"}`},
			{down, nil, true, 503, `"status":"DOWN","components":{"mongo":"DOWN"}`},
			{down, []zero.HealthOption{zero.NonCritical()}, true, 200, `"status":"DEGRADED","components":{"mongo":"DOWN"}`},
		} {
			app := zerotest.NewApp(t, nil)
			addComponents(t, app.App, recordedComponent{name: "unchecked", log: new(eventLog)})
			must(t, app.AddComponent("mongo", checkedComponent{recordedComponent{log: new(eventLog)}, test.health}, test.opts...))
			if test.started {
				app.Start()
			}
			if got := app.Call("GET", "/.well-known/health", nil); got.Status != test.status || !strings.Contains(got.Body, test.want) {
				t.Errorf("got %d %s, want %d with %s", got.Status, got.Body, test.status, test.want)
			}
		}
	})
}

func TestABadComponentIsRefusedAndNeverStarted(t *testing.T) {
	t.Parallel()
	app, log := zerotest.NewApp(t, nil), new(eventLog)
	app.AddHealthCheck("db", func(context.Context) error { return nil })
	addComponents(t, app.App, recordedComponent{name: "a", log: log})
	wantError(t, app.AddComponent("a", recordedComponent{name: "second a", log: log}), `"a"`, "taken")
	wantError(t, app.AddComponent("db", checkedComponent{recordedComponent{name: "db", log: log}, nil}), `"db"`, "taken")
	wantError(t, app.AddComponent("", recordedComponent{log: log}), "name")
	wantError(t, app.AddComponent("none", nil), "value")
	app.Start()
	log.want(t, "start a")
	wantError(t, app.RunContext(t.Context()), "already")
}
