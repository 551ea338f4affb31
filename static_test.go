package zero_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/zerotest"
)

func TestARoleRuleCoversAFileUnderEachOfItsPaths(t *testing.T) {
	t.Parallel()
	issuer := zerotest.NewIssuer(t)
	files := dirOf(t, "index.html", "secret", "docs/index.html", "secret", "openapi.json", "secret")
	for endpoint, target := range map[string]string{
		"/index.html":   "/orders/7",
		"/":             "/orders/7",
		"/docs/index*":  "/docs/",
		"/openapi.json": "/.well-known/openapi.json",
		"/openapi*":     "/.well-known%2Fopenapi.json",
	} {
		app := zerotest.NewApp(t, issuer.Settings(env{
			"STATIC_DIR": files, "STATIC_FALLBACK": "index.html",
			"RBAC_CONFIG": `{"permissions":["admin"],"methods":["GET"],"endpoint":"` + endpoint + `"}`,
		}))
		for role, want := range map[string]int{"admin": 200, "user": 403} {
			got := app.Call("GET", target, nil, zerotest.Header("Accept", "text/html"), zerotest.Bearer(issuer.Token(claims{"role": role})))
			if got.Status != want || (got.Body == "secret") != (want == 200) {
				t.Errorf("with a rule for %s, %s got %d %s from %s", endpoint, role, got.Status, got.Body, target)
			}
		}
		if got := app.Call("GET", "/missing.js", nil, zerotest.Bearer(issuer.Token(nil))); got.Status != 404 {
			t.Errorf("with a rule for %s, a missing script got %d", endpoint, got.Status)
		}
	}
}

func TestARouteGuardsAFileUnderEachOfItsPaths(t *testing.T) {
	t.Parallel()
	files := dirOf(t, "index.html", "file", "docs/index.html", "file", "openapi.json", "file")
	refuse := func(http.Handler) http.Handler { return http.NotFoundHandler() }
	for _, test := range [][2]string{
		{"/index.html", "/orders/7"}, {"/index.html", "/"}, {"/docs/{page}", "/docs/"}, {"/openapi.json", "/.well-known/openapi.json"},
	} {
		pattern, target := test[0], test[1]
		for guard, add := range map[string]func(*zero.App){
			"roles":      func(app *zero.App) { app.Get(pattern, says("route"), zero.Roles("admin")) },
			"a group":    func(app *zero.App) { app.Group("", refuse).Get(pattern, says("route")) },
			"middleware": func(app *zero.App) { app.Get(pattern, says("route"), zero.Middleware(refuse)) },
			"nothing":    func(app *zero.App) { app.Get(pattern, says("route")) },
		} {
			app := zerotest.NewApp(t, env{"STATIC_DIR": files, "STATIC_FALLBACK": "index.html"})
			add(app.App)
			accept := map[string]string{"/orders/7": "text/html"}[target]
			if got := app.Call("GET", target, nil, zerotest.Header("Accept", accept)); (got.Body == "file") != (guard == "nothing") {
				t.Errorf("with %s guarded by %s, %s got %d %s", pattern, guard, target, got.Status, got.Body)
			}
		}
	}
}

func TestAGuardedRouteThatMatchesNoFileLeavesTheFallbackAndTheAPIDocs(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, env{"STATIC_DIR": dirOf(t, "app/index.html", "file", "openapi.json", "file"), "STATIC_FALLBACK": "app/index.html"})
	app.With(zero.Roles("admin")).Get("/orders/{id}", says("route"))
	app.With(zero.Roles("admin")).Get("/{name}", says("route"))
	for _, target := range []string{"/orders/", "/.well-known/openapi.json"} {
		if got := app.Call("GET", target, nil, zerotest.Header("Accept", "text/html")); got.Body != "file" {
			t.Errorf("%s: got %d %s", target, got.Status, got.Body)
		}
	}
}

func TestARouteHidesItsFileFromAPathThatLostItsSlash(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, env{"STATIC_DIR": dirOf(t, "pay.txt", "secret", "open.txt", "file")})
	app.Use(func(next http.Handler) http.Handler { return http.StripPrefix("/shop", next) })
	app.Get("/pay.txt", says("route"), zero.Roles("admin"))
	for target, want := range map[string]int{"/shop/pay.txt": 401, "/shoppay.txt": 404, "/shop/open.txt": 200} {
		if got := app.Call("GET", target, nil); got.Status != want {
			t.Errorf("%s: got %d %s, want %d", target, got.Status, got.Body, want)
		}
	}
}

func TestTheFallbackPageIsOnlyForBrowsersThatNavigate(t *testing.T) {
	t.Parallel()
	const page = "text/html,application/xhtml+xml,*/*;q=0.8"
	files := dirOf(t, "index.html", "<p>app", "app.js", "code", "docs/index.html", "<p>docs")
	app := serve(t, env{"STATIC_DIR": files, "STATIC_FALLBACK": "index.html"}, func(app *zero.App) {
		app.Get("/api/missing", fails(zero.NewError(404, "")))
	})
	app.ask("GET /orders/7", "Accept", page).is(200, "<p>app").with("Vary", "Accept")
	app.ask("GET /app.js", "Accept", page).is(200, "code")
	app.ask("GET /api/missing", "Accept", page).has(404)
	app.ask("POST /orders/7", "Accept", page).has(404)
	app.ask("GET /.well-known/security.txt", "Accept", page).has(404)
	twoLines := app.request("HEAD /orders/7", nil)
	twoLines.Header["Accept"] = []string{"image/png", "text/html;level=1;q=0.1"}
	app.do(twoLines).is(200, "")
	for _, accept := range []string{"", "*/*", "application/json", "text/html;q=0", "text/html;q=0.0"} {
		app.ask("GET /old.js", "Accept", accept).has(404)
	}
	for _, name := range []string{"indx.html", "docs", "docs/", "/"} {
		_, err := zero.New(zero.WithConfig(config.FromMap(env{"STATIC_DIR": files, "STATIC_FALLBACK": name})), zero.WithLogOutput(io.Discard))
		wantError(t, err, "STATIC_FALLBACK")
	}
}
