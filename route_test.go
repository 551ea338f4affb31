package zero_test

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/zero/zero"
)

func TestHandleTakesAnyMethodAndHEADMayHaveItsOwnRoute(t *testing.T) {
	t.Parallel()
	head := func(ctx *zero.Context) error { ctx.Status(204); return nil }
	app := serve(t, nil, func(app *zero.App) {
		app.Handle("options", "/item", says("options"))
		app.Handle("QUERY", "/item", says("query"))
		app.Handle("GET", "/item", says("get"))
		app.Handle("HEAD", "/before", head)
		app.Get("/before", says("get"))
		app.Get("/after/{id}", says("get"))
		app.Handle("HEAD", "/after/{name}", head)
	})
	app.ask("OPTIONS /item").is(200, "options")
	app.ask("QUERY /item").is(200, "query")
	app.ask("HEAD /item").is(200, "")
	app.ask("PUT /item").has(405).with("Allow", "GET, HEAD, OPTIONS, QUERY")
	for _, path := range []string{"/before", "/after/1"} {
		app.ask("HEAD " + path).has(204)
		app.ask("GET "+path).is(200, "get")
	}
}

type ownerKey struct{}

// owner is a route option as another package would write it.
func owner(team string) zero.RouteOption {
	return func(route *zero.Route) {
		route.Metadata[ownerKey{}] = team
		route.Middleware = append(route.Middleware, marks(team+" "+route.Pattern))
	}
}

func addPing(to zero.RouteGroup) {
	to.Handle("GET", "/ping", says(fmt.Sprint(len(to.Root().Routes()))))
}

func TestAGroupsOptionsComeFirstAndRoutesListsTheResult(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		addPing(app)
		v1 := app.With(zero.Timeout(time.Minute), owner("red")).Group("/v1", marks("group"))
		addPing(v1)
		v1.With(zero.MaxBodySize(5)).Post("/items/{id}", says("stored"), zero.Timeout(time.Hour), owner("blue"), zero.Middleware(marks("last")))
		v1.Mount("/old", http.NotFoundHandler(), zero.Public())
	})
	app.ask("GET /v1/ping").is(200, "1").with("Via", "group, red /v1/ping")
	app.ask("POST /v1/items/7").is(200, "stored").with("Via", "group, red /v1/items/{id}, blue /v1/items/{id}, last")
	app.post("/v1/items/7", "text/plain", "123456").has(413)

	app.Routes()[1].Metadata[ownerKey{}] = "changed in a copy"
	var got []string
	for _, r := range app.Routes() {
		got = append(got, fmt.Sprintln(r.Method, r.Pattern, r.Timeout, r.MaxBodySize, r.Public, r.Metadata[ownerKey{}]))
	}
	want := []string{
		"GET /ping 30s 8388608 false <nil>\n", "GET /v1/ping 1m0s 8388608 false red\n",
		"POST /v1/items/{id} 1h0m0s 5 false blue\n", "* /v1/old/* 1m0s 8388608 true red\n",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNotFoundAnswersWhatNoRouteOrFileDoes(t *testing.T) {
	t.Parallel()
	files := dirOf(t, "a.txt", "file")
	app := serve(t, env{"STATIC_DIR": files}, func(app *zero.App) {
		app.Get("/missing", fails(zero.NewError(404, "no such order")))
		app.NotFound(func(ctx *zero.Context) (err error) {
			switch ctx.Request().URL.Path {
			case "/gone":
				return ctx.Status(410).Text("gone")
			case "/moved":
				return ctx.Redirect("/a.txt")
			case "/file":
				return ctx.File(os.DirFS(files), "a.txt")
			case "/by-hand":
				_, err = fmt.Fprint(ctx.Response(), "by hand")
			case "/text":
				err = ctx.Text("nothing here")
			}
			return err
		})
	})
	app.ask("GET /a.txt").is(200, "file")
	app.ask("GET /missing").has(404, "no such order")
	app.ask("PUT /missing").has(405)
	app.ask("POST /text").is(404, "nothing here")
	app.ask("GET /by-hand").is(404, "by hand")
	app.ask("GET /silent").is(404, "")
	app.ask("GET /gone").is(410, "gone")
	app.ask("GET /moved").has(302)
	app.ask("GET /file").is(200, "file")
}

func TestACatchAllRouteHidesNoAPIDocs(t *testing.T) {
	t.Parallel()
	withSpec := env{"STATIC_DIR": dirOf(t, "openapi.json", "{}")}
	for _, add := range []func(*zero.App){
		func(app *zero.App) { app.Get("/*", says("mine")) },
		func(app *zero.App) { app.Get("/{a}/{b}", says("mine")) },
		func(app *zero.App) {
			app.Mount("/", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "mine") }))
		},
	} {
		app := serve(t, withSpec, add)
		app.ask("GET /.well-known/openapi.json").is(200, "{}")
		app.ask("GET /.well-known/swagger").has(200, "swagger-ui")
		app.ask("GET /.well-known/swagger/start.js").has(200, "SwaggerUIBundle")
		app.ask("GET /.well-known/other").is(200, "mine")
		serve(t, env{"STATIC_DIR": dirOf(t)}, add).ask("GET /.well-known/openapi.json").is(200, "mine")
	}
	serve(t, withSpec, func(app *zero.App) { app.Get("/.well-known/openapi.json", says("mine")) }).ask("GET /.well-known/openapi.json").is(200, "mine")
}
