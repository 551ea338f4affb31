package zero_test

import (
	"bufio"
	"context"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap/zapcore"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

const loggingChildKey = "ZERO_TEST_LOGGING_CHILD"

// TestLoggingChild is the process that startLoggingChild runs.
func TestLoggingChild(t *testing.T) {
	if os.Getenv(loggingChildKey) == "" {
		t.Skip("runs only as a child process")
	}
	app, err := zero.New()
	must(t, err)
	logs := func(context.Context) error { app.Logger.Info("from a check or hook"); return nil }
	app.AddHealthCheck("db", logs)
	app.OnShutdown(logs)
	app.Get("/", func(ctx *zero.Context) error {
		ctx.Logger().Info(strings.Repeat("x", 256<<10)) // more than a pipe holds
		return ctx.Text("ok")
	})
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
	os.Exit(0) // the testing package would print to standard output
}

type loggingChild struct {
	*running
	process *exec.Cmd
	stdout  *os.File // has been read as far as the line with the app's address
}

// startLoggingChild sends standard error to the child's log, or else to the pipe of standard output.
func startLoggingChild(t *testing.T, onePipe bool) loggingChild {
	t.Parallel()
	program, err := os.Executable()
	must(t, err)
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { reader.Close() })
	child := loggingChild{
		&running{t: t, client: &http.Client{Timeout: longWait, Transport: &http.Transport{DisableKeepAlives: true}}},
		exec.CommandContext(t.Context(), program, "-test.run=^TestLoggingChild$"), reader,
	}
	child.process.Dir = t.TempDir()
	child.process.Env = []string{loggingChildKey + "=1", "HTTP_HOST=127.0.0.1", "HTTP_PORT=0", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()}
	child.process.Stdout, child.process.Stderr = writer, &child.log
	if onePipe {
		child.process.Stderr = writer
	}
	must(t, child.process.Start())
	must(t, writer.Close())
	for lines := bufio.NewScanner(reader); child.url == "" && lines.Scan(); {
		_, child.url, _ = strings.Cut(lines.Text(), "listening on ")
	}
	return child
}

func (c loggingChild) terminate() {
	c.t.Helper()
	must(c.t, c.process.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(3*longWait, func() { _ = c.process.Process.Kill() }).Stop()
	must(c.t, c.process.Wait())
}

func (c loggingChild) blockOutput() {
	c.t.Helper()
	c.ask("GET /").is(200, "ok")
	awaitHealth(c.t, c.health, `"logs":"DOWN"`)
	c.ask("GET /.well-known/health").has(503, `"status":"DOWN"`)
	c.ask("GET /.well-known/live").has(200)
}

func withEachStandardError(t *testing.T, test func(t *testing.T, child loggingChild), wantOnStderr string) {
	t.Parallel()
	t.Run("one pipe", func(t *testing.T) { test(t, startLoggingChild(t, true)) })
	t.Run("standard error apart", func(t *testing.T) {
		child := startLoggingChild(t, false)
		if test(t, child); !strings.Contains(child.log.String(), wantOnStderr) {
			t.Errorf("standard error has %q", child.log.String())
		}
	})
}

func TestAnOutputThatNobodyReadsFailsReadinessAndHangsNothing(t *testing.T) {
	withEachStandardError(t, func(_ *testing.T, child loggingChild) {
		child.blockOutput()
		child.terminate()
	}, "log lines were lost")
}

func TestAClosedOutputIsReportedAndTheAppKeepsServing(t *testing.T) {
	withEachStandardError(t, func(t *testing.T, child loggingChild) {
		must(t, child.stdout.Close())
		child.ask("GET /").is(200, "ok")
		awaitHealth(t, child.health, "200 ")
		eventually(t, "a count of the lost lines", func() bool {
			page := child.ask("GET /metrics").has(200, "\napp_log_lines_dropped_total ").body
			return !strings.Contains(page, "\napp_log_lines_dropped_total 0\n")
		})
		child.terminate()
	}, "broken pipe")
}

func TestReadinessRecoversWithTheReaderAndNoLineIsLost(t *testing.T) {
	child := startLoggingChild(t, true)
	child.blockOutput()
	child.ask("GET /while-blocked").has(404)
	rest := make(chan []byte, 1)
	go func() { text, _ := io.ReadAll(child.stdout); rest <- text }()
	awaitHealth(t, child.health, `200 {"name":"zero","version":"dev","status":"UP","components":{"db":"UP"}}`)
	child.terminate()
	if text := string(receive(t, rest)); !holdsAll(text, []string{"x\n", "GET /while-blocked ", "stopped\n"}) || strings.Contains(text, "lost") {
		t.Errorf("the log ends with %s", text[max(0, len(text)-2000):])
	}
}

func TestSlogAndCorrelationIDFindTheRequestInADerivedContext(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/", func(ctx *zero.Context) error {
			derived := context.WithoutCancel(ctx)
			app.Slog().InfoContext(derived, "charging", "cents", 1200)
			return ctx.Text(zero.CorrelationID(derived))
		})
	})
	app.ask("GET /", "X-Correlation-ID", "order-7").is(200, "order-7")
	app.logged("order-7\t charging {\"cents\":1200}")
	if id := zero.CorrelationID(t.Context()); id != "" {
		t.Errorf("a context of no request has the ID %q", id)
	}
}

func TestSetLogLevelReachesLoggersThatAreInUse(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, env{"LOG_LEVEL": "none"})
	named, viaSlog := app.Logger.Named("child"), app.Slog().With("a", 1)
	for _, level := range []zapcore.Level{zapcore.DebugLevel, zapcore.ErrorLevel} {
		app.SetLogLevel(level)
		named.Debug("at " + level.String())
		viaSlog.Debug("at " + level.String())
		app.Call("GET", "/at-"+level.String(), nil)
	}
	if text := app.Logs(); len(linesWith(text, "debug")) != 3 || strings.Count(text, "\n") != 3 {
		t.Errorf("the log is:\n%s", text)
	}
}

func TestARunningAppTakesItsLevelFromTheRemoteURL(t *testing.T) {
	t.Parallel()
	url := downstream(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"level":"debug"}`) })
	app := serve(t, env{"REMOTE_LOG_URL": url, "LOG_LEVEL": "error"}, nil)
	app.logged("log level is now debug")
}
