package health_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/zero/zero/health"
)

func pass(context.Context) error { return nil }
func fail(context.Context) error { return errors.New("10.0.0.7 refused") }

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func counted(calls *atomic.Int32, check func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		calls.Add(1)
		return check(ctx)
	}
}

func newMonitor(t *testing.T) (*health.Monitor, *observer.ObservedLogs) {
	core, logs := observer.New(zap.DebugLevel)
	m := health.New("shop", "1.2", zap.New(core))
	t.Cleanup(m.Close)
	return m, logs
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func ask(ctx context.Context, handler http.HandlerFunc) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return w
}

// want checks the response, from the value of its status member on.
func want(t *testing.T, handler http.HandlerFunc, code int, rest string) {
	t.Helper()
	w := ask(t.Context(), handler)
	if body := `{"name":"shop","version":"1.2","status":` + rest + `}`; w.Code != code || w.Body.String() != body {
		t.Errorf("got %d %s, want %d %s", w.Code, w.Body, code, body)
	}
}

func TestTheWorstComponentSetsTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMonitor(t)
		want(t, m.Ready, 200, `"UP","components":{}`)
		must(t, m.AddCheck("a", pass), m.AddService("b", pass, true))
		want(t, m.Ready, 200, `"UP","components":{"a":"UP","b":"UP"}`)
		must(t, m.AddService("c", fail, false))
		want(t, m.Ready, 200, `"DEGRADED","components":{"a":"UP","b":"UP","c":"DOWN"}`)
		must(t, m.AddService("d", fail, true))
		want(t, m.Ready, 503, `"DOWN","components":{"a":"UP","b":"UP","c":"DOWN","d":"DOWN"}`)
	})
}

func TestACheckThatEndsBadlyIsDownAndLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for cause, check := range map[string]func(context.Context) error{
			"10.0.0.7 refused":        fail,
			"panic: boom":             func(context.Context) error { panic("boom") },
			"ended its goroutine":     func(context.Context) error { runtime.Goexit(); return nil },
			"nil pointer dereference": func(context.Context) error { return (*url.Error)(nil) },
		} {
			m, logs := newMonitor(t)
			must(t, m.AddCheck("db", check))
			want(t, m.Ready, 503, `"DOWN","components":{"db":"DOWN"}`)
			if got := fmt.Sprint(logs.All()); !strings.Contains(got, cause) {
				t.Errorf("logged %s, want %q", got, cause)
			}
		}
	})
}

func TestBadRegistrationsAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMonitor(t)
		must(t, m.AddCheck("db", pass))
		for cause, err := range map[string]error{
			`"db" is taken`: m.AddService("db", fail, true),
			"needs a name":  m.AddCheck("", fail),
			`"x" is nil`:    m.AddCheck("x", nil),
		} {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want %q", err, cause)
			}
		}
		want(t, m.Ready, 200, `"UP","components":{"db":"UP"}`)
	})
}

func TestHungServicesShareOneProbeEachAndAreCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMonitor(t)
		var calls atomic.Int32
		for _, name := range []string{"a", "b", "c"} {
			must(t, m.AddService(name, counted(&calls, hang), false))
		}
		start := time.Now()
		var askers sync.WaitGroup
		for range 100 {
			askers.Go(func() { want(t, m.Ready, 200, `"DEGRADED","components":{"a":"DOWN","b":"DOWN","c":"DOWN"}`) })
		}
		askers.Wait()
		if took := time.Since(start); took != 800*time.Millisecond || calls.Load() != 3 {
			t.Errorf("%d probes in %v", calls.Load(), took)
		}
	})
}

func TestACheckThatIgnoresItsContextIsNotCalledAgainUntilItReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMonitor(t)
		var calls atomic.Int32
		release := make(chan struct{})
		must(t, m.AddCheck("db", counted(&calls, func(context.Context) error { <-release; return nil })))
		for range 5 {
			want(t, m.Ready, 503, `"DOWN","components":{"db":"DOWN"}`)
			time.Sleep(time.Minute)
		}
		if calls.Load() != 1 {
			t.Errorf("%d calls", calls.Load())
		}
		close(release)
		synctest.Wait()
		want(t, m.Ready, 200, `"UP","components":{"db":"UP"}`)
	})
}

func TestResultsLastFiveSecondsAndOnlyChangesAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, logs := newMonitor(t)
		var calls atomic.Int32
		must(t, m.AddCheck("hook", func(context.Context) error {
			if n := calls.Add(1); n == 2 || n == 3 {
				return &url.Error{Op: "Get", URL: "https://hooks.test/s3cr3t?k=s3cr3t", Err: io.EOF}
			}
			return nil
		}))
		for second := range 25 {
			wantDown := 5 <= second && second < 15
			if code := ask(t.Context(), m.Ready).Code; (code == 503) != wantDown {
				t.Errorf("second %d: %d", second, code)
			}
			time.Sleep(time.Second)
		}
		lines := logs.FilterField(zap.String("component", "hook")).All()
		if len(lines) != 2 || lines[0].ContextMap()["error"] != `Get "https://hooks.test/…": EOF` || lines[1].Level != zap.InfoLevel {
			t.Errorf("logged %v", lines)
		}
	})
}

func TestAnAskerWhoLeftFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := newMonitor(t)
		must(t, m.AddCheck("db", func(ctx context.Context) error { return ctx.Err() }))
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		ask(gone, m.Ready)
		want(t, m.Ready, 200, `"UP","components":{"db":"UP"}`)
	})
}

func TestAppsThatProbeEachOtherReportOnlyThemselves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		probeOf := func(m *health.Monitor) func(context.Context) error {
			return func(ctx context.Context) error {
				response, request := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil)
				request.Header.Set("X-Zero-Probe", "1")
				m.Ready(response, request)
				if response.Code != http.StatusOK {
					return fmt.Errorf("status %d", response.Code)
				}
				return nil
			}
		}
		a, _ := newMonitor(t)
		b, _ := newMonitor(t)
		broken, _ := newMonitor(t)
		must(t, a.AddService("b", probeOf(b), true), a.AddService("broken", probeOf(broken), false),
			b.AddService("a", probeOf(a), true), b.AddService("c", hang, true), broken.AddCheck("db", fail))
		want(t, a.Ready, 200, `"DEGRADED","components":{"b":"UP","broken":"DOWN"}`)
		want(t, b.Ready, 503, `"DOWN","components":{"a":"UP","c":"DOWN"}`)
	})
}

func TestDrainingFailsReadinessAloneAndAsksNobody(t *testing.T) {
	m, _ := newMonitor(t)
	must(t, m.AddCheck("db", func(context.Context) error { t.Error("the check ran"); return nil }))
	m.Drain()
	want(t, m.Ready, 503, `"DOWN","components":{}`)
	want(t, m.Live, 200, `"UP"`)
	want(t, m.Startup, 200, `"UP"`)
}

func TestCloseCancelsRunningChecksQuietly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, logs := newMonitor(t)
		must(t, m.AddCheck("db", hang))
		go ask(t.Context(), m.Ready)
		synctest.Wait()
		start := time.Now()
		m.Close()
		if took := time.Since(start); took != 0 || logs.Len() != 0 {
			t.Errorf("took %v and logged %v", took, logs.All())
		}
	})
}

func TestServicesCanBeAddedWhileServing(t *testing.T) {
	m, _ := newMonitor(t)
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			name := fmt.Sprint("s", i)
			err := m.AddService(name, pass, true)
			if body := ask(t.Context(), m.Ready).Body.String(); err != nil || !strings.Contains(body, `"`+name+`":`) {
				t.Errorf("%s: %v, %s", name, err, body)
			}
		})
	}
	group.Wait()
}
