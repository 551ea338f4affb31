package zero_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/static"
	"github.com/zero/zero/zerotest"
)

var errInvalidOrder = zero.NewError(422, "invalid order")

var badQuantity = errInvalidOrder.WithFields(zero.FieldError{Field: "lines[1].qty", Message: "must be 1 or more"})

func TestFieldsAreSentAndLeaveTheSentinelAsItWas(t *testing.T) {
	t.Parallel()
	two := badQuantity.WithCause(errors.New("private")).WithFields(zero.FieldError{Field: "<email>", Message: "is required"})
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/two", fails(fmt.Errorf("checking: %w", two)))
		app.Get("/none", fails(errInvalidOrder))
	})
	app.ask("GET /two").is(422, `{"error":"invalid order","fields":[{"field":"lines[1].qty","message":"must be 1 or more"},{"field":"\u003cemail\u003e","message":"is required"}]}`)
	app.ask("GET /none").is(422, `{"error":"invalid order"}`)
	if !errors.Is(two, errInvalidOrder) || len(badQuantity.Fields()) != 1 {
		t.Error("WithFields must return a copy that matches the sentinel")
	}
}

func TestAnErrorWriterShapesEveryError(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		settings := env{
			"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key", "STATIC_DIR": dirOf(t, "a.txt", "file"),
			"RATE_LIMIT_ENABLE": "true", "RATE_LIMIT_MAX": "1", "RATE_LIMIT_KEY": "header:X-User",
		}
		app := serveInMemory(t, settings, func(app *zero.App) {
			app.Get("/fields", fails(badQuantity))
			app.Get("/panic", func(*zero.Context) error { panic("private") })
			app.Get("/file", func(ctx *zero.Context) error { return ctx.File(os.DirFS(settings["STATIC_DIR"]), "a.txt") })
			app.Post("/small", echoesBody, zero.MaxBodySize(1))
			app.WebSocket("/socket", echoesMessages)
			app.Mount("/mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				zero.WriteError(w, r, fmt.Errorf("a private detail: %w", service.ErrCircuitOpen))
			}))
		}, zero.WithErrorWriter(zero.ProblemJSON))

		user := 0
		ask := func(line string, status int, headers ...string) answer {
			t.Helper()
			user++
			got := app.do(app.request(line, strings.NewReader("body"), append([]string{"X-Api-Key", "key", "X-User", fmt.Sprint(user)}, headers...)...))
			got.has(status, fmt.Sprintf(`{"type":"about:blank","title":%q,"status":%d,"detail":"`, http.StatusText(status), status))
			if strings.Contains(got.body, "private") {
				t.Errorf("%s gave %s", line, got.body)
			}
			return got.with("Content-Type", "application/problem+json").with("X-Content-Type-Options", "nosniff")
		}
		ask("GET /fields", 422).has(422, `"detail":"invalid order","fields":[{"field":"lines[1].qty","message":"must be 1 or more"}]}`)
		ask("GET /fields", 429, "X-User", "1").with("Retry-After", "60")
		ask("GET /fields", 401, "X-Api-Key", "wrong").with("WWW-Authenticate", `APIKey header="x-api-key"`)
		ask("GET /unknown", 404)
		ask("PUT /fields", 405).with("Allow", "GET, HEAD")
		ask("POST /.well-known/live", 405)
		ask("POST /small", 413)
		ask("GET /a.txt", 416, "Range", "bytes=9-")
		ask("GET /file", 416, "Range", "bytes=9-")
		ask("GET /socket", 426)
		ask("GET /panic", 500)
		ask("GET /mounted", 503).with("Retry-After", "1")
		app.logged(" 503 ", "GET /mounted", "a private detail")
	})
}

func TestACarelessErrorWriterLeaksNothingAndSendsNo200(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/{how}", fails(zero.NewError(409, "taken").WithCause(fmt.Errorf("private: %w", fs.ErrExist))))
	}, zero.WithErrorWriter(func(w http.ResponseWriter, r *http.Request, err *zero.Error) {
		switch r.URL.Path {
		case "/no-status":
			fmt.Fprint(w, err, " ", errors.Is(err, fs.ErrExist))
		case "/panics":
			panic("oops")
		}
	}))
	app.ask("GET /no-status").is(409, "taken true")
	app.ask("GET /silent").is(409, `{"error":"taken"}`)
	app.ask("GET /panics").is(409, `{"error":"taken"}`)
	app.logged("panic: oops")
}

func TestErrorRulesStackAndTheLastAddedIsAskedFirst(t *testing.T) {
	t.Parallel()
	rule := func(target error, status int) func(error) *zero.Error {
		return func(err error) *zero.Error {
			if errors.Is(err, target) {
				return zero.NewError(status, "mapped")
			}
			return nil
		}
	}
	app := serve(t, nil, func(app *zero.App) {
		app.MapError(rule(fs.ErrExist, 409))
		app.MapError(rule(fs.ErrNotExist, 404))
		app.MapError(rule(fs.ErrNotExist, 410))
		app.MapError(rule(service.ErrRateLimited, 503))
		app.MapError(func(err error) *zero.Error {
			if errors.Is(err, fs.ErrClosed) {
				panic("a faulty rule")
			}
			return nil
		})
		app.Get("/first", fails(fmt.Errorf("private: %w", fs.ErrExist)))
		app.Get("/both", fails(fs.ErrNotExist))
		app.Get("/built-in", fails(service.ErrRateLimited))
		app.Get("/unmapped", fails(service.ErrEntityNotFound))
		app.Get("/explicit", fails(zero.NewError(400, "mine").WithCause(fs.ErrExist)))
		app.Get("/panic", func(*zero.Context) error { panic(fs.ErrExist) })
		app.Get("/faulty", fails(fs.ErrClosed))
	})
	app.ask("GET /first").is(409, `{"error":"mapped"}`)
	app.logged(" 409 ", "private: file already exists")
	for target, status := range map[string]int{"/both": 410, "/built-in": 503, "/unmapped": 404, "/explicit": 400, "/panic": 500, "/faulty": 500} {
		app.ask("GET " + target).has(status)
	}
	app.logged(" 500 ", "a faulty rule")
}

func TestWriteErrorWorksOutsideAnApp(t *testing.T) {
	t.Parallel()
	for want, err := range map[string]error{`422 {"error":"invalid order"}`: errInvalidOrder, `500 {"error":"internal server error"}`: errors.New("private")} {
		w := httptest.NewRecorder()
		zero.WriteError(w, httptest.NewRequest(http.MethodGet, "/", nil), err)
		if got := fmt.Sprint(w.Code, " ", w.Body); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnErrorWithinAnErrorWriterGetsTheDefaultFormat(t *testing.T) {
	t.Parallel()
	pages := fstest.MapFS{"error.html": {Data: []byte("<p>sorry")}}
	for want, write := range map[string]zero.ErrorWriter{
		`{"error":"not found"}`: func(w http.ResponseWriter, r *http.Request, err *zero.Error) { zero.WriteError(w, r, err) },
		`{"error":"requested range not satisfiable"}`: func(w http.ResponseWriter, r *http.Request, _ *zero.Error) {
			_ = static.ServeFile(w, r, pages, "error.html")
		},
	} {
		calls := 0
		app := zerotest.NewApp(t, nil, zero.WithErrorWriter(func(w http.ResponseWriter, r *http.Request, err *zero.Error) {
			if calls++; calls < 10 { // a stack overflow would end every test
				write(w, r, err)
			}
		}))
		app.Mount("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			zero.WriteError(w, r, zero.NewError(404, "").WithCause(errors.New("the cause")))
		}))
		if got := app.Call("GET", "/", nil, zerotest.Header("Range", "bytes=999-")); got.Body != want || calls != 1 {
			t.Errorf("got %s after %d calls of the writer, want %s", got.Body, calls, want)
		} else if got.Status == 404 && !strings.Contains(app.Logs(), "the cause") {
			t.Error("the log lost the cause")
		}
	}
}
