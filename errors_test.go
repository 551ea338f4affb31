package zero_test

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

func TestOnlyTheMessageOfANewErrorReachesTheClient(t *testing.T) {
	t.Parallel()
	taken, private := zero.NewError(409, `"<name>" is taken`), errors.New("private detail")
	const internal, takenBody = `{"error":"internal server error"}`, `{"error":"\"\u003cname\u003e\" is taken"}`
	for i, test := range []struct {
		handler zero.Handler
		status  int
		body    string
	}{
		{fails(fmt.Errorf("%w: %w", private, taken)), 409, takenBody},
		{fails(errors.Join(service.ErrEntityNotFound, taken.WithCause(private))), 409, takenBody},
		{fails(zero.NewError(403, "").WithCause(private)), 403, `{"error":"forbidden"}`},
		{fails(zero.NewError(200, "").WithCause(private)), 500, internal},
		{fails(fmt.Errorf("%w: %w", private, service.ErrEntityNotFound)), 404, `{"error":"not found"}`},
		{fails(fmt.Errorf("%w: %w", private, context.Canceled)), 500, internal},
		{fails(private), 500, internal},
		{func(*zero.Context) error { panic(taken.WithCause(private)) }, 500, internal},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			app := serve(t, nil, func(app *zero.App) { app.Get("/", test.handler) })
			app.ask("GET /").is(test.status, test.body).with("Content-Type", "application/json")
			app.logged(fmt.Sprintf(" %d ", test.status), "private detail")
		})
	}
	if copied := taken.WithCause(private); !errors.Is(copied, taken) || !errors.Is(copied, private) || errors.Is(taken, private) {
		t.Error("WithCause must return a copy that matches both the sentinel and the cause")
	}
}

func TestADownstreamFailureBecomesTheRightStatus(t *testing.T) {
	t.Parallel()
	type response = zerotest.Reply
	for name, test := range map[string]struct {
		response   response
		settings   env
		earlier    int // calls before the one that counts
		status     int
		retryAfter string
	}{
		"404":                {response: response{Status: 404}, status: 404},
		"400":                {response: response{Status: 400}, status: 424},
		"402":                {response: response{Status: 402, Body: "private detail"}, status: 424},
		"401":                {response: response{Status: 401}, status: 502},
		"403":                {response: response{Status: 403}, status: 502},
		"408":                {response: response{Status: 408}, status: 502},
		"503":                {response: response{Status: 503}, status: 502},
		"304":                {response: response{Status: 304}, status: 502},
		"429":                {response: response{Status: 429, Header: http.Header{"Retry-After": {"70"}}}, status: 429, retryAfter: "70"},
		"bare 429":           {response: response{Status: 429}, status: 429, retryAfter: "1"},
		"not JSON":           {response: response{Body: "<p>private detail"}, status: 502},
		"hang-up":            {response: response{Fault: zerotest.HangUp}, status: 502},
		"timeout":            {response: response{Fault: zerotest.Stall}, settings: env{"SERVICE_B_TIMEOUT_MS": "20"}, status: 504},
		"own deadline":       {response: response{Fault: zerotest.Stall}, settings: env{"ZERO_REQUEST_TIMEOUT_MS": "20"}, status: 504},
		"own rate limit":     {response: response{Body: 1}, settings: env{"SERVICE_B_RATE_LIMIT": "1"}, earlier: 1, status: 429, retryAfter: "60"},
		"open breaker":       {response: response{Status: 500}, settings: env{"SERVICE_B_CB_MODE": "strict"}, earlier: 5, status: 503, retryAfter: "30"},
		"nothing to forward": {settings: env{"SERVICE_B_AUTH_MODE": "forward"}, status: 401},
		"no token": {response: response{Status: 404}, status: 502, settings: env{
			"SERVICE_B_OAUTH_TOKEN_URL": "FAKE/token", "SERVICE_B_OAUTH_CLIENT_ID": "id", "SERVICE_B_OAUTH_CLIENT_SECRET": "secret",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fake := zerotest.NewService(t)
			fake.On("/", test.response)
			for key, value := range test.settings {
				test.settings[key] = strings.Replace(value, "FAKE", fake.URL, 1)
			}
			app := zerotest.NewApp(t, test.settings)
			must(t, app.AddHTTPService("b", fake.URL))
			app.Get("/", calls("b", "/x"))
			for range test.earlier {
				app.Call("GET", "/", nil)
			}
			got := app.Call("GET", "/", nil)
			if want := `{"error":"` + strings.ToLower(http.StatusText(test.status)) + `"}`; got.Status != test.status || got.Body != want {
				t.Errorf("got %d %s, want %d", got.Status, got.Body, test.status)
			}
			wait, want := atoi(t, cmp.Or(got.Header.Get("Retry-After"), "0")), atoi(t, cmp.Or(test.retryAfter, "0"))
			if wait > want || 2*wait < want { // some of the wait may have passed
				t.Errorf("Retry-After is %d, want %d", wait, want)
			}
		})
	}
}

func atoi(t *testing.T, text string) (n int) {
	_, err := fmt.Sscan(text, &n)
	must(t, err)
	return n
}

func TestAnUnknownServiceIsA500ThatTheLogNames(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) { app.Get("/", calls("tpyo", "/")) })
	app.ask("GET /").has(500)
	app.logged("tpyo", service.ErrUnknownService.Error())
}

func TestAClientThatLeavesCancelsTheContextAndIsLoggedAs499(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		entered := make(chan struct{}, 1)
		url := downstream(t, func(_ http.ResponseWriter, r *http.Request) { entered <- struct{}{}; <-r.Context().Done() })
		app := serve(nil, func(app *zero.App) {
			must(t, app.AddHTTPService("hung", url))
			app.Get("/waits", signals(entered, waitsForItsContext))
			app.Get("/calls", calls("hung", "/"))
			app.Get("/faulty", signals(entered, func(ctx *zero.Context) error { <-ctx.Done(); return errors.New("a real fault") }))
		})
		for target, status := range map[string]string{"/waits": " 499 ", "/calls": " 499 ", "/faulty": " 500 "} {
			ctx, leave := context.WithCancel(t.Context())
			go func() { <-entered; leave() }()
			app.do(app.request("GET "+target, nil).WithContext(ctx))
			app.logged(status, "GET "+target)
		}
	})
}

func TestAnAbandonedUploadIsLoggedAs499AndABadlyFramedOneAs400(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) { app.Post("/{name}", echoesOrder) })
	must(t, app.dial("POST /left HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{").Close())
	app.logged(" 499 ", "POST /left")
	app.dial("POST /junk HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\njunk\r\n").answer().has(400, "badly framed")
	app.logged(" 400 ", "POST /junk")
}

type gzipWriter struct {
	http.ResponseWriter
	compressor io.Writer
}

func (w gzipWriter) Write(p []byte) (int, error) { return w.compressor.Write(p) }

func TestAnErrorKeepsMiddlewaresHeadersAndDropsTheHandlers(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Encoding", "gzip")
				w.Header().Set("Cache-Control", "no-store")
				compressor := gzip.NewWriter(w)
				defer compressor.Close()
				next.ServeHTTP(gzipWriter{w, compressor}, r)
			})
		})
		app.Get("/", func(ctx *zero.Context) error {
			ctx.Response().Header().Set("Cache-Control", "max-age=3600")
			ctx.Response().Header().Set("ETag", `"planned"`)
			return zero.NewError(http.StatusConflict, "taken")
		})
	})
	app.ask("GET /").is(409, `{"error":"taken"}`).with("Cache-Control", "no-store").with("ETag", "")
}

func TestAnErrorThatIsANilPointerIsA500WithItsLine(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) { app.Get("/", fails((*pointerError)(nil))) })
	app.ask("GET /").has(500)
	app.logged(" 500 ", "GET /", "pointerError")
}

type pointerError struct{ text string }

func (e *pointerError) Error() string { return e.text }

func TestAClientsValueThatCannotStandInAPathIsIts400(t *testing.T) {
	t.Parallel()
	url := downstream(t, func(http.ResponseWriter, *http.Request) { t.Error("the service was called") })
	app := serve(t, nil, func(app *zero.App) {
		must(t, app.AddHTTPService("users", url))
		app.Get("/", func(ctx *zero.Context) error {
			return ctx.GetService("users").Get(ctx, "/users/{id}", nil, service.Param("id", ctx.Query("id")))
		})
	})
	for _, id := range []string{"", "..", "a/../../admin"} {
		app.ask("GET /?id="+id).is(400, `{"error":"bad request"}`)
	}
}
