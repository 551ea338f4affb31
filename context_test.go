package zero_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	stock "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
)

func TestEachKindOfResponse(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, serve serveFunc) {
		type item struct{ N int }
		long := strings.Repeat("x", 600<<10)
		app := serve(nil, func(app *zero.App) {
			app.Get("/json", func(ctx *zero.Context) error { return ctx.Status(201).JSON(ctx.Query("q")) })
			app.Get("/raw", func(ctx *zero.Context) error { return ctx.RawJSON(item{1}) })
			app.Get("/xml", func(ctx *zero.Context) error { return ctx.XML(item{1}) })
			app.Get("/long", says(long))
			app.Get("/typed", func(ctx *zero.Context) error {
				ctx.Response().Header().Set("Content-Type", "application/problem+json")
				return ctx.RawJSON(nil)
			})
			app.Get("/moved", func(ctx *zero.Context) error { return ctx.Redirect("/json") })
			app.Post("/moved", func(ctx *zero.Context) error { return ctx.Status(303).Redirect("/a\r\nX-Forged: 1") })
			app.Get("/nothing", fails(nil))
			app.Get("/accepted", func(ctx *zero.Context) error { ctx.Status(202); return nil })
			app.Get("/no-content", func(ctx *zero.Context) error { return ctx.Status(204).JSON(1) })
			app.Get("/impossible", func(ctx *zero.Context) error { return ctx.Status(42).JSON(1) })
		})
		app.ask("GET /json?q=a+b&q=c").is(201, `{"data":"a b"}`).with("Content-Type", "application/json")
		app.ask("GET /raw").is(200, `{"N":1}`)
		app.ask("GET /xml").has(200, "<?xml", "<item><N>1</N></item>").with("Content-Type", "application/xml; charset=utf-8")
		app.ask("GET /long").is(200, long).with("Content-Length", strconv.Itoa(len(long))).with("Content-Type", "text/plain; charset=utf-8")
		app.ask("HEAD /long").is(200, "").with("Content-Length", strconv.Itoa(len(long)))
		app.ask("GET /typed").is(200, "null").with("Content-Type", "application/problem+json")
		app.ask("GET /moved").has(302).with("Location", "/json")
		app.ask("POST /moved").has(303).with("X-Forged", "")
		app.ask("GET /nothing").is(200, "")
		app.ask("GET /accepted").is(202, "")
		app.ask("GET /no-content").is(204, "")
		app.ask("GET /impossible").has(500)
	})
}

func TestAResponseThatDoesNotEncodeIsA500EvenIfItsErrorIsDropped(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/returned", func(ctx *zero.Context) error { return ctx.JSON(math.NaN()) })
		app.Get("/dropped", func(ctx *zero.Context) error { _ = ctx.JSON(math.NaN()); return nil })
	})
	for _, target := range []string{"/returned", "/dropped"} {
		app.ask("GET "+target).is(500, `{"error":"internal server error"}`)
		app.logged("ERROR", target, "NaN")
	}
}

func failsHalfway(ctx *zero.Context) error {
	ctx.Response().Header().Set("Content-Type", "text/plain")
	fmt.Fprint(ctx.Response(), "the first half")
	return errors.New("the disk failed")
}

func TestADownloadThatFailsHalfwayNeverLooksWhole(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		app := serve(nil, func(app *zero.App) {
			app.Get("/error", failsHalfway)
			app.Get("/panic", func(ctx *zero.Context) error { panic(failsHalfway(ctx)) })
		})
		for _, target := range []string{"/error", "/panic"} {
			got := app.ask("GET " + target)
			if got.err == nil || strings.HasPrefix(app.url, "http:") && !errors.Is(got.err, io.ErrUnexpectedEOF) {
				t.Errorf("%s gave %q and %v", target, got.body, got.err)
			}
			app.logged(" 500 ", target, "the disk failed")
			app.counted(`app_http_response_count{method="GET",path="` + target + `",status="500"} 1`)
		}
	})
}

func TestASecondOrLateResponseIsAnError(t *testing.T) {
	t.Parallel()
	second, kept := make(chan error, 1), make(chan *zero.Context, 1)
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/twice", func(ctx *zero.Context) error {
			err := ctx.Text("first")
			second <- ctx.Text("second")
			return err
		})
		app.Get("/late", func(ctx *zero.Context) error { kept <- ctx; return nil })
	})
	app.ask("GET /twice").is(200, "first")
	wantError(t, <-second, "already been answered")
	app.ask("GET /late").is(200, "")
	ctx := <-kept
	wantError(t, ctx.JSON(1), "already returned")
	wantError(t, ctx.Bind(new(int)), "before the handler returns")
	_, err := ctx.Response().Write([]byte("stray"))
	wantError(t, err, "already returned")
}

func TestAContextKeepsItsOwnValuesAfterItsHandlerReturned(t *testing.T) {
	t.Parallel()
	var readers sync.WaitGroup
	allSent := make(chan struct{})
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/{id}", func(ctx *zero.Context) error {
			want := strings.Repeat(ctx.Query("id"), 4)
			read := func() {
				ctx.Logger().Debug("reading")
				if got := ctx.Param("id") + chi.URLParam(ctx.Request(), "id") + ctx.Query("id") + ctx.CorrelationID(); got != want {
					t.Errorf("read %s, want %s", got, want)
				}
			}
			readers.Go(func() { read(); <-ctx.Done(); read(); <-allSent; read() })
			read()
			return ctx.Text("")
		})
	})
	inParallel(300, func(i int) { app.ask(fmt.Sprintf("GET /%d?id=%[1]d", i), "X-Correlation-ID", strconv.Itoa(i)).has(200) })
	close(allSent)
	readers.Wait()
}

func TestWorkThatMustFinishKeepsTheCorrelationID(t *testing.T) {
	t.Parallel()
	kept := make(chan *zero.Context, 1)
	url := downstream(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%q", r.Header.Get("X-Correlation-ID")) })
	app := serve(t, nil, func(app *zero.App) {
		must(t, app.AddHTTPService("audit", url))
		app.Get("/", func(ctx *zero.Context) error { kept <- ctx; return nil })
	})
	app.ask("GET /", "X-Correlation-ID", "order-7").has(200)
	ctx := <-kept
	if !errors.Is(ctx.Err(), context.Canceled) || !errors.Is(context.Cause(ctx), context.Canceled) || ctx.GetService("audit") != app.GetService("audit") {
		t.Errorf("after its handler, the context's error is %v", ctx.Err())
	}
	var id string
	if err := app.GetService("audit").Get(context.WithoutCancel(ctx), "/", &id); err != nil || id != "order-7" {
		t.Errorf("the call carried %q (%v)", id, err)
	}
}

func TestTheDeadlineIsTheRoutesOrElseTheApps(t *testing.T) {
	t.Parallel()
	timeLeft := func(ctx *zero.Context) error {
		if deadline, ok := ctx.Request().Context().Deadline(); ok {
			return ctx.Text(time.Until(deadline).Round(10 * time.Second).String())
		}
		return ctx.Text("none")
	}
	routes := func(app *zero.App) {
		app.Get("/default", timeLeft)
		app.Get("/longer", timeLeft, zero.Timeout(time.Hour))
		app.Get("/lifted", timeLeft, zero.Timeout(0))
		app.Get("/waits", waitsForItsContext, zero.Timeout(10*time.Millisecond))
		app.Get("/polls", func(ctx *zero.Context) error {
			for ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			return context.Cause(ctx)
		}, zero.Timeout(10*time.Millisecond))
	}
	app := serve(t, nil, routes)
	app.ask("GET /default").is(200, "30s")
	app.ask("GET /longer").is(200, "1h0m0s")
	app.ask("GET /lifted").is(200, "none")
	app.ask("GET /waits").has(504)
	app.ask("GET /polls").has(504)
	serve(t, env{"ZERO_REQUEST_TIMEOUT_MS": "120000"}, routes).ask("GET /default").is(200, "2m0s")
}

func TestFilesStayWithinTheirDirectory(t *testing.T) {
	t.Parallel()
	home := dirOf(t, "configs/.env", "secret", "outside.txt", "secret",
		"static/index.html", "<p>home", "static/digits.txt", "0123456789", "static/.hidden", "secret", "static/dir/a.txt", "a")
	public := filepath.Join(home, "static")
	must(t, os.Symlink("../outside.txt", filepath.Join(public, "link.txt")))
	app := serve(t, env{"STATIC_DIR": public}, func(app *zero.App) {
		app.Get("/file", func(ctx *zero.Context) error { return ctx.File(os.DirFS(public), ctx.Query("name")) })
		app.Get("/dir/a.txt", says("the route"))
	})
	for _, way := range []string{"GET /", "GET /file?name="} {
		for _, name := range []string{"../configs/.env", "../outside.txt", "%2e%2e%2foutside.txt", "link.txt", ".hidden", "dir", "dir/", "missing", "a%00"} {
			app.ask(way+name).is(404, `{"error":"not found"}`)
		}
		modified := app.ask(way+"digits.txt").is(200, "0123456789").header.Get("Last-Modified")
		app.ask(way+"digits.txt", "Range", "bytes=2-4").is(206, "234")
		app.ask(way+"digits.txt", "If-Modified-Since", modified).is(304, "")
	}
	app.ask("GET /").is(200, "<p>home")
	app.ask("GET /dir/a.txt").is(200, "the route")
}

func TestAPIDocsAreServedIfTheStaticDirectoryHasThem(t *testing.T) {
	t.Parallel()
	const spec = `{"openapi":"3.0.0"}`
	app := serve(t, env{"STATIC_DIR": dirOf(t, "openapi.json", spec)}, nil)
	app.ask("GET /.well-known/openapi.json").is(200, spec).with("Content-Type", "application/json")
	app.client.CheckRedirect = nil
	page := app.ask("GET /.well-known/swagger").has(200, "swagger-ui-bundle.js")
	if strings.Contains(page.body, `="http`) || strings.Contains(page.body, `="//`) {
		t.Errorf("the page loads from elsewhere:\n%s", page.body)
	}
	app.ask("GET /.well-known/swagger/swagger-ui-bundle.js").has(200, "SwaggerUIBundle")
	serve(t, env{"STATIC_DIR": dirOf(t)}, nil).ask("GET /.well-known/swagger").has(404)
}

func TestStatusAppliesToAResponseWrittenByHand(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, serve serveFunc) {
		long := strings.Repeat("x", 5000)
		files := dirOf(t, "long.txt", long)
		app := serve(nil, func(app *zero.App) {
			for prefix, group := range map[string]*zero.Router{"/plain": app.Group("/plain"), "/wrapped": app.Group("/wrapped", stock.Compress(5))} {
				group.Get("/write", func(ctx *zero.Context) error { _, err := fmt.Fprint(ctx.Status(201).Response(), prefix); return err })
				group.Get("/flush", func(ctx *zero.Context) error { return http.NewResponseController(ctx.Status(202).Response()).Flush() })
				group.Get("/own", func(ctx *zero.Context) error { ctx.Status(201).Response().WriteHeader(203); return nil })
				group.Get("/impossible", func(ctx *zero.Context) error { _, err := fmt.Fprint(ctx.Status(42).Response(), "text"); return err })
				group.Get("/copy", func(ctx *zero.Context) error {
					file, err := os.Open(files + "/long.txt")
					if err == nil {
						defer file.Close()
						_, err = io.CopyN(ctx.Status(201).Response(), file, int64(len(long)))
					}
					return err
				})
			}
		})
		for _, prefix := range []string{"/plain", "/wrapped"} {
			app.ask("GET "+prefix+"/write").is(201, prefix)
			app.ask("GET "+prefix+"/flush").is(202, "")
			app.ask("GET "+prefix+"/own").is(203, "")
			app.ask("GET "+prefix+"/copy").is(201, long)
			app.ask("GET " + prefix + "/impossible").has(500)
			app.logged(" 201 ", "GET "+prefix+"/write")
		}
	})
}

func TestQueryReadsAsABrowserDoes(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/", func(ctx *zero.Context) error { return ctx.Text(ctx.Query("q") + "|" + ctx.Query("a;b")) })
	})
	for query, want := range map[string]string{
		"q=red;blue": "red;blue|", "a;b=1&q=2": "2|1", "q=100%": "100%|", "q=%zz%41+b": "%zzA b|", "%71=a=b&q=c": "a=b|",
		strings.Repeat("x&", 10_001) + "q=last": "last|",
	} {
		app.ask("GET /?"+query).is(200, want)
	}
}

func TestClientIPBelievesOnlyTrustedProxies(t *testing.T) {
	t.Parallel()
	for trusted, want := range map[string]string{"": "127.0.0.1", "192.0.2.0/24": "127.0.0.1", "127.0.0.1": "192.0.2.1", "127.0.0.1,192.0.2.0/24": "198.51.100.7"} {
		serve(t, env{"TRUSTED_PROXIES": trusted}, func(app *zero.App) {
			app.Get("/", func(ctx *zero.Context) error { return ctx.Text(ctx.ClientIP().String()) })
		}).ask("GET /", "X-Forwarded-For", "203.0.113.9, 198.51.100.7, 192.0.2.1").is(200, want)
	}
}
