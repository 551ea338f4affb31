package zero_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/go-chi/chi/v5"
	stock "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
	"github.com/zero/zero/middleware"
	"github.com/zero/zero/zerotest"
)

func TestEachMethodReachesItsRouteAndAWrongOneGets405(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/all", says("GET"))
		app.Post("/all", says("POST"))
		app.Put("/all", says("PUT"))
		app.Patch("/all", says("PATCH"))
		app.Delete("/all", says("DELETE"))
		app.Get("/users/{id:[0-9]+}", says("user"))
		app.Delete("/users/{name:[0-9]+}", echoesParam("name"))
	})
	for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
		app.ask(method+" /all").is(200, method)
	}
	app.ask("HEAD /all").is(200, "").with("Content-Length", "3")
	app.ask("DELETE /users/7").is(200, "7")
	for _, method := range []string{"POST", "OPTIONS", "INVENTED"} {
		app.ask(method+" /users/7").is(405, `{"error":"method not allowed"}`).with("Allow", "GET, HEAD, DELETE")
	}
	app.ask("GET /users/me").is(404, `{"error":"not found"}`).with("Content-Type", "application/json")
	app.ask("POST /metrics").has(405).with("Allow", "GET, HEAD")
}

func TestAParamIsDecodedExactlyOnce(t *testing.T) {
	t.Parallel()
	for name, use := range map[string][]func(http.Handler) http.Handler{"plain": nil, "cleaned": {stock.CleanPath, stock.StripSlashes}} {
		t.Run(name, func(t *testing.T) {
			app := serve(t, nil, func(app *zero.App) {
				app.Use(use...)
				app.Get("/{k}", echoesParam("k"))
				app.Get("/café/*", echoesParam("*"))
			})
			for target, want := range map[string]string{
				"/a%20b": "a b", "/a%40b.c": "a@b.c", "/a%2Fb": "a/b", "/a%2fb": "a/b", "/a+b": "a+b", "/50%25": "50%",
				"/%2541": "%41", "/%2541%40": "%41@", "/a%252Fb%2F": "a%2Fb/", "/caf%c3%a9/x/y%20z": "x/y z",
			} {
				app.ask("GET "+target).is(200, want)
			}
		})
	}
}

func FuzzParam(f *testing.F) {
	for _, seed := range []string{"a b", "a/b", "%41", "%2F/", "..", "é\xff", "a?b#c", "\n"} {
		f.Add(seed, "%25", uint64(0))
		f.Add("plain", seed, uint64(0b10101))
	}
	app := zerotest.NewApp(f, env{"LOG_LEVEL": "none"})
	app.Get("/{a}/and/{b}", func(ctx *zero.Context) error { return ctx.Text(fmt.Sprintf("%q %q", ctx.Param("a"), ctx.Param("b"))) })
	f.Fuzz(func(t *testing.T, a, b string, needlessly uint64) {
		if a == "" || b == "" {
			t.Skip()
		}
		var target strings.Builder
		for _, segment := range []string{a, "and", b} {
			target.WriteByte('/')
			for i := range len(segment) {
				if needlessly = needlessly>>1 | needlessly<<63; needlessly&1 == 1 {
					fmt.Fprintf(&target, "%%%02x", segment[i])
				} else {
					target.WriteString(url.PathEscape(segment[i : i+1]))
				}
			}
		}
		if got, want := app.Do(httptest.NewRequest(http.MethodGet, target.String(), nil)).Body, fmt.Sprintf("%q %q", a, b); got != want {
			t.Errorf("%s gave %s, want %s", &target, got, want)
		}
	})
}

func TestAWiringMistakePanicsAtItsCall(t *testing.T) {
	t.Parallel()
	ok := says("")
	for name, wire := range map[string]func(*zero.App){
		"no slash":             func(app *zero.App) { app.Get("users", ok) },
		"no pattern":           func(app *zero.App) { app.Get("", ok) },
		"open brace":           func(app *zero.App) { app.Get("/a/{id", ok) },
		"bad regexp":           func(app *zero.App) { app.Get("/a/{id:[}", ok) },
		"inner wildcard":       func(app *zero.App) { app.Get("/a/*/b", ok) },
		"duplicate":            func(app *zero.App) { app.Get("/users/{id}", ok) },
		"renamed duplicate":    func(app *zero.App) { app.Get("/users/{name}", ok) },
		"through a group":      func(app *zero.App) { app.Group("/users").Get("/{id}", ok) },
		"over a mount":         func(app *zero.App) { app.Post("/old/*", ok) },
		"second mount":         func(app *zero.App) { app.Mount("/old/", http.NotFoundHandler()) },
		"over a probe":         func(app *zero.App) { app.Get("/.well-known/health", ok) },
		"over /metrics":        func(app *zero.App) { app.Get("/metrics", ok) },
		"nil handler":          func(app *zero.App) { app.Get("/nil", nil) },
		"negative limit":       func(app *zero.App) { app.Get("/slow", ok, zero.Timeout(-1)) },
		"unknown method":       func(app *zero.App) { app.Handle("INVENTED", "/a", ok) },
		"no scopes":            func(app *zero.App) { app.Get("/a", ok, zero.Scopes()) },
		"two scopes in one":    func(app *zero.App) { app.Get("/a", ok, zero.Scopes("read write")) },
		"an empty role":        func(app *zero.App) { app.Get("/a", ok, zero.Roles("")) },
		"nil route middleware": func(app *zero.App) { app.Get("/a", ok, zero.Middleware(nil)) },
		"a moved route":        func(app *zero.App) { app.Get("/a", ok, func(r *zero.Route) { r.Pattern = "/b" }) },
		"late Use":             func(app *zero.App) { app.Use(stock.NoCache) },
	} {
		t.Run(name, func(t *testing.T) {
			app := zerotest.NewApp(t, nil)
			app.Get("/users/{id}", ok)
			app.Mount("/old", http.NotFoundHandler())
			defer func() {
				if recover() == nil {
					t.Error("no panic")
				}
			}()
			wire(app.App)
		})
	}
}

type markKey struct{}

// marks adds name to the response's header Via and to the request's context.
func marks(name string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Add("Via", name)
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), markKey{}, name)))
		})
	}
}

func TestMiddlewareRunsInOrderAndOnlyWhereItWasPut(t *testing.T) {
	t.Parallel()
	showsMark := func(ctx *zero.Context) error { return ctx.JSON(ctx.Value(markKey{})) }
	app := serve(t, env{"STATIC_DIR": dirOf(t, "a.txt", "file")}, func(app *zero.App) {
		app.Use(marks("a"), marks("b"))
		app.Get("/plain", showsMark)
		v1 := app.Group("/v1", marks("v1"))
		v1.Get("/", showsMark)
		v1.Group("/{team}/", marks("team")).Get("/name", echoesParam("team"))
		v1.Mount("/old", http.NotFoundHandler())
	})
	app.ask("GET /plain").is(200, `{"data":"b"}`).with("Via", "a, b")
	app.ask("GET /v1").is(200, `{"data":"v1"}`).with("Via", "a, b, v1")
	app.ask("GET /v1/").is(200, `{"data":"v1"}`)
	app.ask("GET /v1/red/name").is(200, "red").with("Via", "a, b, v1, team")
	app.ask("PUT /v1/old/x").has(404, "page not found").with("Via", "a, b, v1")
	app.ask("GET /a.txt").is(200, "file").with("Via", "a, b")
	for _, own := range []string{"/metrics", "/.well-known/health", "/.well-known/live", "/.well-known/startup"} {
		app.ask("GET "+own).has(200).with("Via", "")
	}
}

func TestTheLogShowsThePathThatArrivedWhateverMiddlewareMakesOfIt(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Use(stock.PathRewrite("/old", "/new"), stock.CleanPath, stock.StripSlashes)
		app.Get("/new/{id}", echoesParam("id"))
	})
	app.ask("GET /old//x/../7/").is(200, "7")
	app.logged(" 200 ", "GET /old//x/../7/")
	app.counted(`app_http_response_count{method="GET",path="/new/{id}",status="200"} 1`)
}

func TestCompressionCoversResponsesErrorsAndFilesAndHidesNoCut(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("zero ", 2000)
	app := serve(t, env{"STATIC_DIR": dirOf(t, "a.txt", long)}, func(app *zero.App) {
		app.Use(stock.Compress(5))
		app.Get("/long", says(long))
		app.Get("/refused", fails(zero.NewError(409, "taken")))
		app.Get("/cut", failsHalfway)
	})
	for _, target := range []string{"/long", "/a.txt"} {
		app.ask("GET "+target).is(200, long)
		app.ask("GET "+target, "Accept-Encoding", "gzip").with("Content-Encoding", "gzip")
	}
	app.ask("GET /refused").is(409, `{"error":"taken"}`)
	if got := app.ask("GET /cut"); got.err == nil {
		t.Errorf("a cut response looks whole: %q", got.body)
	}
}

func TestStockTimeoutAndRecovererFit(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, nil, func(app *zero.App) {
			app.Use(stock.Recoverer, stock.Timeout(20*time.Millisecond))
			app.Get("/slow", waitsForItsContext)
			app.Get("/panic", func(*zero.Context) error { panic("oops") })
			app.Get("/cut", failsHalfway)
		})
		app.ask("GET /slow").is(504, `{"error":"gateway timeout"}`)
		app.ask("GET /panic").is(500, `{"error":"internal server error"}`)
		if got := app.ask("GET /cut"); !errors.Is(got.err, io.ErrUnexpectedEOF) {
			t.Errorf("a cut response gave %v", got.err)
		}
	})
}

func TestTheResponseOfTimeoutHandlerStandsWhenTheHandlerAnswersLate(t *testing.T) {
	t.Parallel()
	timedOut, returned := make(chan struct{}), make(chan struct{})
	app := serve(t, nil, func(app *zero.App) {
		app.Use(func(next http.Handler) http.Handler {
			limited := http.TimeoutHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer close(returned)
				next.ServeHTTP(w, r)
			}), 10*time.Millisecond, "too slow")
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				limited.ServeHTTP(w, r)
				close(timedOut)
				<-returned
			})
		})
		app.Get("/{id}", func(ctx *zero.Context) error {
			<-timedOut
			return ctx.Text(ctx.Param("id"))
		})
	})
	app.ask("GET /7").is(503, "too slow")
	app.logged(" 503 ", "GET /7")
}

func TestAPanicInMiddlewareIsA500(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Use(func(http.Handler) http.Handler {
			return http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic("oops") })
		})
	})
	app.ask("GET /").is(500, `{"error":"internal server error"}`)
	app.logged("panic: oops", "router_test.go")
}

func TestAMountedChiRouterGetsTheRestOfThePath(t *testing.T) {
	t.Parallel()
	sub := chi.NewRouter()
	sub.Get("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "index") })
	sub.Get("/users/{id}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, chi.URLParam(r, "team"), " ", r.PathValue("id"))
	})
	app := serve(t, nil, func(app *zero.App) {
		app.Mount("/teams/{team}", sub)
		app.Mount("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "root ", r.URL.Path) }))
	})
	app.ask("GET /teams/red").is(200, "index")
	app.ask("GET /teams/red/users/a%40b").is(200, "red a@b")
	app.ask("POST /teams/red/users/7").has(405).with("Allow", "GET")
	app.ask("PUT /else/where").is(200, "root /else/where")
	app.counted(`app_http_response_count{method="GET",path="/teams/{team}/*",status="200"} 2`)
}

func TestAMountedHandlerThatGivesUpAtTheDeadlineIsNoEmpty200(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Mount("/old", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), zero.Timeout(10*time.Millisecond))
	})
	app.ask("GET /old").is(504, `{"error":"gateway timeout"}`)
}

func TestAMountedReverseProxyPassesBodiesCutsAndUpgrades(t *testing.T) {
	t.Parallel()
	behind := serve(t, nil, func(app *zero.App) {
		app.Post("/echo", echoesBody)
		app.Get("/cut", failsHalfway)
		app.WebSocket("/socket", echoesMessages)
	})
	target, err := url.Parse(behind.url)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = behind.client.Transport
	app := serve(t, nil, func(app *zero.App) { app.Mount("/via", http.StripPrefix("/via", proxy)) })

	long := strings.Repeat("x", 1<<20)
	app.post("/via/echo", "text/plain", long).is(200, long)
	if got := app.ask("GET /via/cut"); got.err == nil {
		t.Errorf("a cut response looks whole: %q", got.body)
	}
	conn := app.connect("/via/socket")
	wantEcho(t, conn, "through")
	must(t, conn.Close(websocket.StatusNormalClosure, ""))
	app.logged(" 101 ", "GET /via/socket")
}

func TestWiringThatWouldFailOpenOrSilentlyPanics(t *testing.T) {
	t.Parallel()
	for name, wire := range map[string]func(*zero.App){
		"nil in Use":   func(app *zero.App) { app.Use(nil) },
		"nil in Group": func(app *zero.App) { app.Group("/admin", nil) },
		"a pattern that differs only in its anchors": func(app *zero.App) {
			app.Get("/{id:[0-9]+}", says("first"))
			app.Get("/{id:^[0-9]+$}", says("second"))
		},
	} {
		serve(t, nil, func(app *zero.App) {
			defer func() {
				if recover() == nil {
					t.Errorf("%s: no panic", name)
				}
			}()
			wire(app)
		})
	}
}

func TestMiddlewareThatPanicsAsItWrapsStopsStartUp(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) { app.Use(func(http.Handler) http.Handler { panic("miswired") }) })
	wantError(t, app.stop(), "middleware", "miswired")
}

func TestAGroupsCORSAnswersItsPreflights(t *testing.T) {
	t.Parallel()
	cors, err := middleware.CORS(middleware.CORSConfig{Origins: []string{"https://app.test"}})
	must(t, err)
	app := serve(t, nil, func(app *zero.App) {
		app.Group("/open", cors).Put("/item", says("stored"))
		app.Put("/closed", says("stored"))
	})
	preflight := []string{"Origin", "https://app.test", "Access-Control-Request-Method", "PUT"}
	app.ask("OPTIONS /open/item", preflight...).with("Access-Control-Allow-Origin", "https://app.test")
	app.ask("OPTIONS /closed", preflight...).has(405).with("Allow", "PUT").with("Access-Control-Allow-Origin", "")
}

func TestAParametersPatternMatchesOneWholeSegment(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/sort/{by:asc|desc}", func(ctx *zero.Context) error { return ctx.Text(ctx.Param("by") + " " + ctx.Request().Pattern) })
		app.Get("/anchored/{by:^asc|desc$}", echoesParam("by"))
		app.Get(`/price/{amount:[0-9]{1,3}\$}`, echoesParam("amount"))
		app.Get("/files/{name:.+}.json", echoesParam("name"))
		app.Mount("/{lang:en|de}", http.NotFoundHandler())
	})
	app.ask("GET /sort/asc").is(200, "asc /sort/{by:asc|desc}")
	app.ask("GET /anchored/desc").is(200, "desc")
	app.ask("GET /price/12$").is(200, "12$")
	app.ask("GET /files/a%2Fb.json").is(200, "a/b")
	app.ask("GET /de/x").has(404, "page not found")
	for _, target := range []string{"/sort/ascii", "/sort/undesc", "/anchored/ascii", "/price/12$x", "/files/a/b.json", "/english/x"} {
		app.ask("GET "+target).is(404, `{"error":"not found"}`)
	}
	app.counted(`app_http_response_count{method="GET",path="/sort/{by:asc|desc}",status="200"} 1`)
}
