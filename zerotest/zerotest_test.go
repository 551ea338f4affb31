package zerotest_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type user struct {
	Name string `json:"name"`
}

// renamer returns an App whose one route passes its body on to a fake.
func renamer(t testing.TB, settings map[string]string) (*zerotest.App, *zerotest.Service) {
	app := zerotest.NewApp(t, settings)
	app.Put("/users/{id}", func(ctx *zero.Context) error {
		var u user
		if err := ctx.Bind(&u); err != nil {
			return err
		}
		if err := ctx.GetService("users").Put(ctx, "/v1/{id}", u, &u, service.Param("id", ctx.Param("id")), service.Query("by", "test")); err != nil {
			return err
		}
		return ctx.JSON(u)
	})
	return app, app.FakeService("users")
}

func TestAScriptPlaysInTurnAndRecordsEachRequest(t *testing.T) {
	app, users := renamer(t, map[string]string{"SERVICE_USERS_MAX_RETRIES": "1", "SERVICE_USERS_RETRY_BASE_MS": "1"})
	users.On("PUT /v1/{id}", zerotest.Reply{Status: 503}, zerotest.Reply{Body: user{"Stored"}})

	for range 2 {
		var got user
		if app.Call("PUT", "/users/a%2Fb", user{"Given"}).Data(&got); got.Name != "Stored" {
			t.Errorf("got %+v", got)
		}
	}
	requests := users.Requests()
	if len(requests) != 3 {
		t.Fatalf("recorded %d requests, want 3", len(requests))
	}
	if r := requests[2]; r.Method != http.MethodPut || r.Path != "/v1/a%2Fb" || r.Query.Get("by") != "test" || r.Body != `{"name":"Given"}` {
		t.Errorf("recorded %+v", r)
	}
	if id := requests[2].Header.Get("X-Correlation-ID"); strings.Count(app.Logs(), id) != 2 {
		t.Errorf("want the request's and the call's line for %q", id)
	}
}

func TestEachFaultReachesTheHandlerAsItsOwnFailure(t *testing.T) {
	for name, test := range map[string]struct {
		response zerotest.Reply
		timeout  string
		status   int
		logged   string
	}{
		"hang up":  {zerotest.Reply{Fault: zerotest.HangUp}, "", 502, "EOF"},
		"cut body": {zerotest.Reply{Fault: zerotest.CutBody, Body: user{"Stored"}}, "", 502, "reading the 200 response"},
		"stall":    {zerotest.Reply{Fault: zerotest.Stall}, "50", 504, "timed out"},
		"delay":    {zerotest.Reply{Delay: time.Hour}, "50", 504, "timed out"},
		"header":   {zerotest.Reply{Body: "<p>", Header: http.Header{"Content-Type": {"text/html"}}}, "", 502, "text/html"},
	} {
		t.Run(name, func(t *testing.T) {
			app, users := renamer(t, map[string]string{"SERVICE_USERS_TIMEOUT_MS": test.timeout})
			users.On("/", test.response)
			if got := app.Call("PUT", "/users/1", `{}`); got.Status != test.status || !strings.Contains(app.Logs(), test.logged) {
				t.Errorf("got %d, want %d and %q in the log", got.Status, test.status, test.logged)
			}
		})
	}
}

type errorRecorder struct {
	testing.TB
	errors chan string
}

func (c errorRecorder) Errorf(format string, args ...any) { c.errors <- fmt.Sprintf(format, args...) }

func TestAnUnscriptedRequestFailsTheTestButAProbeDoesNot(t *testing.T) {
	recorder := errorRecorder{t, make(chan string, 2)}
	app, users := renamer(recorder, nil)
	// A stall can make a probe overrun, and that result is kept for 5 s.
	for start := time.Now(); !strings.Contains(app.Call("GET", "/.well-known/health", nil).Body, `"users":"UP"`); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("the service never came up")
		}
	}
	if recorded := users.Requests(); len(recorded) > 0 {
		t.Errorf("a probe was recorded: %+v", recorded)
	}
	app.Call("PUT", "/users/1", user{})
	if len(recorder.errors) != 1 || !strings.Contains(<-recorder.errors, "PUT /v1/1") {
		t.Error("want one error, naming the request")
	}
}

func TestAResponseThatFailsMidwayIsAborted(t *testing.T) {
	app := zerotest.NewApp(t, nil)
	app.Get("/", func(ctx *zero.Context) error {
		_, _ = ctx.Response().Write([]byte("half"))
		return errors.New("disk failed")
	})
	if got := app.Call("GET", "/", nil); !got.Aborted || got.Body != "half" {
		t.Errorf("got %+v", got)
	}
}

func TestTheProcessEnvironmentIsNotRead(t *testing.T) {
	t.Setenv("APP_NAME", "from-the-process")
	if name := zerotest.NewApp(t, nil).Config.Get("APP_NAME"); name != "" {
		t.Errorf("APP_NAME is %q", name)
	}
}

func TestAStreamThatIsCutIsTheServicesFailure(t *testing.T) {
	app := zerotest.NewApp(t, nil)
	app.FakeService("files").On("/", zerotest.Reply{Body: "0123456789", Fault: zerotest.CutBody})
	app.Get("/", func(ctx *zero.Context) error {
		response, err := ctx.GetService("files").Do(ctx, "GET", "/", nil)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		_, err = io.ReadAll(response.Body)
		return err
	})
	if got := app.Call("GET", "/", nil); got.Status != http.StatusBadGateway {
		t.Errorf("got %d", got.Status)
	}
}

// A slowOutput takes long enough over each write to count as blocked.
type slowOutput struct{ lines atomic.Int64 }

func (o *slowOutput) Write(p []byte) (int, error) {
	time.Sleep(2 * time.Second)
	o.lines.Add(int64(bytes.Count(p, []byte("a line"))))
	return len(p), nil
}

func TestLogsWaitsOutAStalledWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var output slowOutput
		app := zerotest.NewApp(t, map[string]string{"LOG_LEVEL": "error"}, zero.WithLogOutput(&output))
		app.Logger.Error("a line")
		time.Sleep(time.Second)
		app.Logs()
		if output.lines.Load() != 1 {
			t.Error("Logs returned before the line was written")
		}
	})
}
