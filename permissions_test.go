package zero_test

import (
	"net/http"
	"testing"

	chimiddleware "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
	"github.com/zero/zero/middleware"
	"github.com/zero/zero/zerotest"
)

type claims = map[string]any

func TestARouteNeedsAllItsScopesAndOneRoleFromEachList(t *testing.T) {
	t.Parallel()
	issuer, entered := zerotest.NewIssuer(t), 0
	app := zerotest.NewApp(t, issuer.Settings(nil))
	counts := zero.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { entered++; next.ServeHTTP(w, r) })
	})
	app.With(zero.Scopes("orders:read"), counts).Get("/scopes", says("ok"), zero.Scopes("orders:write"))
	app.With(zero.Roles("staff", "admin"), counts).Group("/roles").Get("/", says("ok"), zero.Roles("editor", "admin"))
	app.Start()
	for _, test := range []struct {
		path   string
		claims claims
		status int
	}{
		{"/scopes", claims{"scope": "profile orders:write orders:read"}, 200},
		{"/scopes", claims{"scp": []string{"orders:write", "orders:read"}}, 200},
		{"/scopes", claims{"scp": "orders:write orders:read"}, 200},
		{"/scopes", claims{"scope": "orders:write"}, 403},
		{"/scopes", claims{"scope": "orders:read orders:writer"}, 403},
		{"/scopes", claims{"role": "admin"}, 403},
		{"/roles", claims{"role": "admin"}, 200},
		{"/roles", claims{"role": []string{"editor", "staff"}}, 200},
		{"/roles", claims{"role": "editor"}, 403},
		{"/roles", claims{"role": "staff"}, 403},
		{"/roles", claims{"scope": "admin"}, 403},
	} {
		entered = 0
		got := app.Call("GET", test.path, nil, zerotest.Bearer(issuer.Token(test.claims)))
		if got.Status != test.status || (entered == 1) != (test.status == 200) {
			t.Errorf("%s with %v: got %d %s, and the route's middleware ran %d times", test.path, test.claims, got.Status, got.Body, entered)
		}
	}
	const challenge = `Bearer error="insufficient_scope", scope="orders:read orders:write"`
	if got := app.Call("GET", "/scopes", nil, zerotest.Bearer(issuer.Token(nil))).Header.Get("WWW-Authenticate"); got != challenge {
		t.Errorf("the challenge is %q", got)
	}
}

func TestAGroupsOwnMiddlewareMayAuthenticateForScopes(t *testing.T) {
	t.Parallel()
	issuer := zerotest.NewIssuer(t)
	trust := issuer.Settings(nil)
	tokens, stop, err := middleware.JWT(middleware.JWTConfig{JWKSURL: trust["AUTH_JWKS_URL"], Audience: trust["OAUTH_AUDIENCE"], Issuer: trust["OAUTH_ISSUER"]})
	must(t, err)
	defer stop()
	cors, err := middleware.CORS(middleware.CORSConfig{Origins: []string{"https://app.test"}})
	must(t, err)
	app := serve(t, nil, func(app *zero.App) {
		app.Group("/tokens", tokens).Get("/", says("ok"), zero.Scopes("read"))
		app.Group("/nobody", cors).Put("/", says("ok"), zero.Roles("admin"))
	})
	app.ask("GET /tokens", "Authorization", "Bearer "+issuer.Token(claims{"scope": "read"})).is(200, "ok")
	app.ask("GET /tokens", "Authorization", "Bearer "+issuer.Token(nil)).has(403)
	app.ask("PUT /nobody").has(401).with("WWW-Authenticate", "Bearer")
	app.ask("OPTIONS /nobody", "Origin", "https://app.test", "Access-Control-Request-Method", "PUT").with("Access-Control-Allow-Origin", "https://app.test")
	app.ask("OPTIONS /tokens", "Authorization", "Bearer "+issuer.Token(nil), "Access-Control-Request-Method", "GET").has(405)
}

func TestPermissionsThatNoRequestCouldMeetStopStartUp(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		settings env
		opts     []zero.RouteOption
		want     string
	}{
		"public":   {zerotest.NewIssuer(t).Settings(nil), []zero.RouteOption{zero.Public(), zero.Scopes("read")}, "Public"},
		"no auth":  {nil, []zero.RouteOption{zero.Roles("admin")}, "AUTH_MODE=OAuth"},
		"API keys": {env{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key"}, []zero.RouteOption{zero.Scopes("read")}, "AUTH_MODE=OAuth"},
	} {
		t.Run(name, func(t *testing.T) {
			app := zerotest.NewApp(t, test.settings, zero.WithListener(listen(t)))
			app.Get("/orders", says("ok"), test.opts...)
			if got := app.Call("GET", "/orders", nil, zerotest.Header("X-Api-Key", "key")); got.Status != 401 && got.Status != 403 {
				t.Errorf("an App that was never started answered %d", got.Status)
			}
			wantError(t, app.RunContext(t.Context()), "GET /orders", test.want)
		})
	}
}

func TestNoSpellingReachesAStaticFileThatARouteGuards(t *testing.T) {
	t.Parallel()
	files := dirOf(t, "reports/pay.txt", "secret", "open/a.txt", "file")
	app := zerotest.NewApp(t, env{"STATIC_DIR": files})
	app.Use(chimiddleware.URLFormat) // it routes by the path without its extension
	app.Get("/reports/{name}.txt", says("the route"), zero.Roles("admin"))
	for target, want := range map[string]int{"/reports%2Fpay.txt": 404, "/reports/pay.txt": 404, "/open%2Fa.txt": 200, "/open/a.txt": 200} {
		if got := app.Call("GET", target, nil); got.Status != want {
			t.Errorf("%s: got %d %s, want %d", target, got.Status, got.Body, want)
		}
	}
}
