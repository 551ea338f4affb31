package zero_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// childKey makes the test binary an app that is configured as a real one is.
const childKey = "ZERO_TEST_CHILD"

func runChild() {
	app, err := zero.New()
	if err == nil {
		app.Get("/", calls("slow", "/"))
		err = errors.Join(app.AddHTTPService("slow", app.Config.Get("SERVICE_URL")), app.Run())
	}
	if err != nil {
		log.Fatal(err)
	}
}

// startChild returns once the child is within a call, which is answered when release closes.
func startChild(t *testing.T, release <-chan struct{}) (*exec.Cmd, *running, <-chan answer) {
	t.Parallel()
	entered := make(chan struct{})
	url := downstream(t, func(w http.ResponseWriter, r *http.Request) {
		close(entered)
		select {
		case <-release:
			fmt.Fprint(w, `"done"`)
		case <-r.Context().Done():
		}
	})
	program, err := os.Executable()
	must(t, err)
	app := &running{t: t, client: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	child := exec.CommandContext(t.Context(), program)
	child.Dir = dirOf(t, "static/a.txt", "file",
		"configs/.env", "APP_ENV=test\nAPP_NAME=low\nAPP_VERSION=low\nHTTP_HOST=127.0.0.1\nHTTP_PORT=0\nSERVICE_URL="+url,
		"configs/.test.env", "APP_NAME=middle\nAPP_VERSION=middle")
	child.Env = []string{childKey + "=1", "APP_VERSION=high", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
	child.Stdout, child.Stderr = &app.log, &app.log
	must(t, child.Start())
	app.url = app.announced("listening on")
	app.ask("GET /a.txt").is(200, "file")
	response := app.askLater("GET /")
	receive(t, entered)
	must(t, child.Process.Signal(syscall.SIGTERM))
	eventually(t, "the shutdown", func() bool { return strings.Contains(app.log.String(), "shutting down") })
	return child, app, response
}

// announced waits for the origin that follows words in the log.
func (r *running) announced(words string) string {
	var match []string
	eventually(r.t, words, func() bool {
		match = regexp.MustCompile(words + ` (http://[0-9.:]+)\S*\n`).FindStringSubmatch(r.log.String())
		return match != nil
	})
	return match[1]
}

func TestSIGTERMLetsAnOutboundCallFinish(t *testing.T) {
	release := make(chan struct{})
	child, app, response := startChild(t, release)
	time.AfterFunc(2*time.Second, func() { close(release) })
	receive(t, response).is(200, `{"data":"done"}`)
	must(t, child.Wait())
	want := regexp.MustCompile(`(?s)configs/\.env.*configs/\.test\.env.*starting middle high.*shutting down.* 200 \d+ms GET http://.* 200 \d+ms GET /\n.*stopped\n$`)
	if log := app.log.String(); !want.MatchString(log) || strings.Contains(log, "\x1b") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestASecondSignalEndsTheProcessAtOnce(t *testing.T) {
	child, _, response := startChild(t, nil)
	eventually(t, "the child's end", func() bool { return child.Process.Signal(syscall.SIGTERM) != nil || len(response) > 0 })
	wantError(t, child.Wait(), "terminated")
}

func TestABadSettingStopsStartUpAndIsNamed(t *testing.T) {
	t.Parallel()
	const private = "private"
	for _, settings := range []env{
		{"HTTP_PORT": "65536", "METRICS_PORT": private, "ZERO_REQUEST_TIMEOUT_MS": "-1", "ZERO_KEEPALIVE_TIMEOUT_MS": "0"},
		{"ZERO_HTTP_MAX_BODY_SIZE": "8MB", "SHUTDOWN_DRAIN_TIMEOUT_MS": "1.5", "SHUTDOWN_DELAY_MS": "99999999999999999999"},
		{"LOG_LEVEL": private, "LOG_FORMAT": private},
		{"ZERO_LOG_TIMEZONE": "Mars/Olympus"},
		{"REMOTE_LOG_URL": "levels:80", "REMOTE_LOG_REFRESH_INTERVAL": "0"},
		{"METRICS_PORT": "8080"},
		{"STATIC_DIR": "no-such-directory"},
		{"STATIC_DIR": "app.go"},
		{"OTEL_EXPORTER_OTLP_ENDPOINT": private},
	} {
		_, err := zero.New(zero.WithConfig(config.FromMap(settings)), zero.WithLogOutput(io.Discard))
		for key := range settings {
			wantError(t, err, key)
		}
		if strings.Contains(fmt.Sprint(err), private) {
			t.Errorf("the error quotes a value: %v", err)
		}
	}
	_, err := zero.New(zero.WithConfig(config.FromMap(env{"REQUIRED_CONFIG_KEYS": "DB_URL, SET, QUEUE", "SET": "1"})), zero.WithLogOutput(io.Discard))
	if wantError(t, err, "DB_URL", "QUEUE"); strings.Contains(fmt.Sprint(err), "SET") {
		t.Errorf("a key that is set is reported: %v", err)
	}
}

func TestATakenPortIsNamedAndNothingIsLeftRunning(t *testing.T) {
	_, port, err := net.SplitHostPort(listen(t).Addr().String())
	must(t, err)
	for _, key := range []string{"HTTP_PORT", "METRICS_PORT"} {
		before := goleak.IgnoreCurrent()
		settings := env{"HTTP_HOST": "127.0.0.1", "HTTP_PORT": "0"}
		settings[key] = port
		app, closed := zerotest.NewApp(t, settings), false
		must(t, app.AddCronJob("* * * * *", "job", func(*zero.Job) error { return nil }))
		app.OnShutdown(func(context.Context) error { closed = true; return nil })
		if wantError(t, app.Run(), key, port); !closed {
			t.Error("the shutdown hook did not run")
		}
		goleak.VerifyNone(t, before)
	}
}

func TestHooksRunInOrderRoundTheServing(t *testing.T) {
	t.Parallel()
	var events []string
	notes := func(event string, err error) func(context.Context) error {
		return func(ctx context.Context) error { events = append(events, event); return errors.Join(err, ctx.Err()) }
	}
	broken := errors.New("broken")
	url := downstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	app := serve(t, nil, func(app *zero.App) {
		must(t, app.AddHTTPService("audit", url))
		app.OnStartup(notes("open 1", nil))
		app.OnStartup(notes("open 2", nil))
		app.OnShutdown(func(ctx context.Context) error {
			return notes("close 1", app.GetService("audit").Get(ctx, "/", nil))(ctx)
		})
		app.OnShutdown(func(context.Context) error { panic("oops") })
		app.OnShutdown(notes("close 3", broken))
		app.Get("/", func(ctx *zero.Context) error { return notes("serve", nil)(ctx) })
	})
	app.ask("GET /").has(200)
	wantError(t, app.Close(t.Context()), "is running")
	err := app.stop()
	if wantError(t, err, "hook 2: panic: oops"); !errors.Is(err, broken) || strings.Contains(err.Error(), "hook 1") {
		t.Errorf("RunContext returned %v", err)
	}
	if want := []string{"open 1", "open 2", "serve", "close 3", "close 1"}; !slices.Equal(events, want) {
		t.Errorf("got %q, want %q", events, want)
	}
	wantError(t, app.GetService("audit").Get(t.Context(), "/", nil), "closed")
	wantError(t, app.RunContext(t.Context()), "already")
	must(t, app.Close(t.Context()))
}

func TestAFailedStartUpHookStopsTheApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, _, err := runFor(t, time.Minute, nil, func(app *zero.App) {
			app.OnStartup(func(context.Context) error { return errors.New("no database") })
			app.OnStartup(func(context.Context) error { t.Error("a later hook ran"); return nil })
		})
		if wantError(t, err, "no database"); strings.Contains(app.Logs(), "listening") {
			t.Error("the app served")
		}
	})
}

func TestDuringTheShutdownDelayHealthIsDownAndRoutesAnswer(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, env{"SHUTDOWN_DELAY_MS": "2000"}, func(app *zero.App) { app.Get("/", says("ok")) })
		app.ask("GET /.well-known/health").has(200, `"name":"zero"`, `"version":"dev"`, `"status":"UP"`)
		app.beginStop()
		synctest.Wait()
		app.ask("GET /.well-known/health").has(503)
		time.Sleep(1900 * time.Millisecond)
		app.ask("GET /").is(200, "ok")
		app.ask("GET /.well-known/live").has(200)
		must(t, app.stop())
	})
}

func TestADrainFinishesWhatHasBegunAndTakesNoNewConnection(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		entered, release := make(chan struct{}, 1), make(chan struct{})
		app := serve(nil, func(app *zero.App) {
			app.Get("/", signals(entered, func(ctx *zero.Context) error { <-release; return errors.Join(ctx.Err(), ctx.Text("done")) }))
		})
		response := app.askLater("GET /")
		receive(t, entered)
		app.beginStop()
		eventually(t, "the port to close", func() bool { // a dial could reach the port's next owner
			return errors.Is(app.listener.(*net.TCPListener).SetDeadline(time.Time{}), net.ErrClosed)
		})
		time.AfterFunc(300*time.Millisecond, func() { close(release) })
		receive(t, response).is(200, "done")
		must(t, app.stop())
	})
}

func TestAConnectionThatNeverAskedDoesNotHoldUpTheDrain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, nil, nil)
		unused := app.dial("")
		synctest.Wait() // for the server to take it
		app.beginStop()
		must(t, unused.SetDeadline(time.Now().Add(time.Second))) // net/http alone waits for 5
		unused.awaitHangUp()
	})
}

func TestADrainThatRunsOutCancelsTheRestAndCountsThem(t *testing.T) {
	overBothProtocolsInFakeTime(t, func(t *testing.T, serve serveFunc) {
		app := serve(env{"SHUTDOWN_DRAIN_TIMEOUT_MS": "50"}, func(app *zero.App) {
			app.Get("/", waitsForItsContext)
			app.OnShutdown(func(ctx context.Context) error { return ctx.Err() })
		})
		first, second := app.askLater("GET /"), app.askLater("GET /")
		synctest.Wait()
		if err := app.stop(); err == nil || !strings.HasSuffix(err.Error(), "cancelled: 2") {
			t.Errorf("RunContext returned %v", err)
		}
		receive(t, first).has(503)
		receive(t, second).has(503)
	})
}

func TestADrainThatRunsOutCancelsAnOutboundCall(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		entered := make(chan struct{}, 1)
		url := downstream(t, func(_ http.ResponseWriter, r *http.Request) { entered <- struct{}{}; <-r.Context().Done() })
		app := serve(env{"SHUTDOWN_DRAIN_TIMEOUT_MS": "50"}, func(app *zero.App) {
			must(t, app.AddHTTPService("hung", url))
			app.Get("/calls", calls("hung", "/"))
		})
		response := app.askLater("GET /calls")
		receive(t, entered)
		wantError(t, app.stop(), "cancelled: 1")
		receive(t, response)
		app.logged(" 503 ", "GET /calls") // the response itself has only a second to get out
	})
}

func TestAnIdleAppStopsCleanlyWithNoTimeToDrain(t *testing.T) {
	t.Parallel()
	app := serve(t, env{"SHUTDOWN_DRAIN_TIMEOUT_MS": "0"}, func(app *zero.App) {
		for i := range 50 {
			must(t, app.AddCronJob("@yearly", fmt.Sprint("job ", i), func(*zero.Job) error { return nil }))
		}
	})
	app.logged("listening")
	must(t, app.stop())
}

func TestTwoAppsShareNothing(t *testing.T) {
	t.Parallel()
	start := func(name string) *running {
		url := downstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%q", name) })
		return serve(t, env{"APP_NAME": name}, func(app *zero.App) {
			must(t, app.AddHTTPService("same", url))
			wantError(t, app.AddHTTPService("same", url), "same")
			app.Get("/"+name, calls("same", "/"))
		})
	}
	red, blue := start("crimson"), start("azure")
	red.ask("GET /crimson").is(200, `{"data":"crimson"}`)
	must(t, red.stop())
	blue.ask("GET /azure").is(200, `{"data":"azure"}`)
	if seen := blue.ask("GET /metrics").body + blue.wholeLog(); strings.Contains(seen, "crimson") {
		t.Errorf("one app shows the other:\n%s", seen)
	}
}

func TestHealthAnswersPromptlyAndProbesOnceWhileServicesHang(t *testing.T) {
	t.Parallel()
	var probes atomic.Int32
	url := downstream(t, func(_ http.ResponseWriter, r *http.Request) { probes.Add(1); <-r.Context().Done() })
	app := serve(t, nil, func(app *zero.App) {
		for _, name := range []string{"a", "b", "c"} {
			must(t, app.AddHTTPService(name, url))
		}
	})
	app.client.Timeout = 9 * time.Second // a service's own timeout is 10 s
	app.ask("GET /.well-known/live").has(200)
	if probes.Load() != 0 {
		t.Error("a probe was sent before health was asked for")
	}
	askHealth := func() {
		app.ask("GET /.well-known/health").has(200, `"status":"DEGRADED"`, `{"a":"DOWN","b":"DOWN","c":"DOWN"}`)
	}
	start := time.Now()
	inParallel(100, func(int) { askHealth() })
	eventually(t, "three probes", func() bool { askHealth(); return probes.Load() >= 3 }) // a stall can expire one before it is sent
	const cacheTime = 5 * time.Second
	if sent, took := probes.Load(), time.Since(start); sent > 3*int32(1+took/cacheTime) {
		t.Errorf("%d probes were sent in %s", sent, took)
	}
}

func TestAppsThatRegisterEachOtherReportTruly(t *testing.T) {
	t.Parallel()
	a, b := serve(t, nil, nil), serve(t, nil, nil)
	hung := downstream(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	must(t, errors.Join(a.AddHTTPService("b", b.url), b.AddHTTPService("a", a.url), b.AddHTTPService("c", hung, service.WithCritical(true))))
	awaitHealth(t, a.health, "200 ", `"status":"UP"`, `"b":"UP"`) // never, if b's answer to a probe counted c
	awaitHealth(t, b.health, "503 ", `"status":"DOWN"`, `"a":"UP"`, `"c":"DOWN"`)
}

func TestAFailedCheckOrCriticalServiceMakesTheAppUnready(t *testing.T) {
	t.Parallel()
	url := downstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	for _, routes := range []func(*zero.App){
		func(app *zero.App) {
			app.AddHealthCheck("db", func(context.Context) error { return service.ErrTimeout })
		},
		func(app *zero.App) { must(t, app.AddHTTPService("db", url)) },
	} {
		app := serve(t, env{"SERVICE_DB_CRITICAL": "true"}, routes)
		app.ask("GET /.well-known/health").has(503, `{"name":"zero","version":"dev","status":"DOWN","components":{"db":"DOWN"}}`)
		app.ask("GET /.well-known/live").has(200)
		app.ask("GET /.well-known/startup").has(200)
	}
}

func TestMetricsMayTakeThePortThatAListenerReplaces(t *testing.T) {
	t.Parallel()
	zerotest.NewApp(t, env{"METRICS_PORT": "8080"}, zero.WithListener(listen(t))) // which fails the test on an error
}
