package zero_test

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-chi/chi/v5"
	chimiddleware "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/jwks/issuertest"
	"github.com/zero/zero/middleware"
	"github.com/zero/zero/service"
)

// A protectedApp answers GET /me with its caller's name.
type protectedApp struct{ *running }

func runProtected(t *testing.T, settings env, routes func(*zero.App)) *protectedApp {
	t.Helper()
	verbose := env{"LOG_LEVEL": "debug"}
	maps.Copy(verbose, settings)
	return &protectedApp{serve(t, verbose, func(app *zero.App) {
		if routes != nil {
			routes(app)
		}
		app.Get("/me", callerName)
	})}
}

func callerName(ctx *zero.Context) error {
	caller, _ := ctx.Caller()
	return ctx.JSON(caller.Name)
}

// send writes line, such as "GET /path", to the socket exactly as it is spelt.
func (p *protectedApp) send(line string, headers ...string) (response *http.Response, body string) {
	p.t.Helper()
	conn, err := net.Dial("tcp", p.addr)
	if err != nil {
		p.t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, strings.Join(append([]string{line + " HTTP/1.1", "Host: app.test"}, headers...), "\r\n"), "\r\n\r\n")
	if response, err = http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: strings.Fields(line)[0]}); err != nil {
		p.t.Fatal(err)
	}
	content, err := io.ReadAll(response.Body)
	if err != nil {
		p.t.Fatal(err)
	}
	return response, string(content)
}

func (p *protectedApp) expect(status int, line string, headers ...string) (header http.Header, body string) {
	p.t.Helper()
	response, body := p.send(line, headers...)
	if response.StatusCode != status {
		p.t.Errorf("%s: got %d %.80s, want %d", line, response.StatusCode, body, status)
	}
	return response.Header, body
}

func (p *protectedApp) expectProbesToAnswer() {
	p.t.Helper()
	for _, probe := range []string{"health", "live", "startup"} {
		p.expect(200, "GET /.well-known/"+probe)
	}
}

func trustingIssuer(t *testing.T, issuer *issuertest.Issuer, rules string) env {
	keys := httptest.NewServer(issuer)
	t.Cleanup(keys.Close)
	return env{
		"AUTH_MODE": "oauth", "AUTH_JWKS_URL": keys.URL + "/keys?marker", "RBAC_CONFIG": rules,
		"OAUTH_AUDIENCE": issuertest.Audience, "OAUTH_ISSUER": issuertest.Name,
	}
}

func TestOneAppCallsAnotherThroughEachAuthModeAndLogsNoCredential(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	token, foreignToken := key.Sign(t, nil), key.Sign(t, map[string]any{"iss": "marker"})
	tokens := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":3600}`, token)
	}))
	t.Cleanup(tokens.Close)
	user, stranger := base64.StdEncoding.EncodeToString([]byte("ann:marker1")), base64.StdEncoding.EncodeToString([]byte("ann:marker2"))

	for mode, c := range map[string]struct {
		server, client env
		name, wrong    string
	}{
		"Basic": {
			env{"AUTH_MODE": "BASIC", "AUTH_KEYS": "Ym9iOng, " + user},
			env{"SERVICE_ORDERS_BASIC_USER": "ann", "SERVICE_ORDERS_BASIC_PASS": "marker1"},
			"ann", "Authorization: Basic " + stranger,
		},
		"API key": {
			env{"AUTH_MODE": "apikey", "AUTH_API_KEYS": "other, marker1,"},
			env{"SERVICE_ORDERS_API_KEY": "marker1"},
			"key-2", "x-api-key: marker2",
		},
		"JWT": {
			trustingIssuer(t, issuertest.New(t, key), ""),
			env{"SERVICE_ORDERS_OAUTH_TOKEN_URL": tokens.URL, "SERVICE_ORDERS_OAUTH_CLIENT_ID": "shop", "SERVICE_ORDERS_OAUTH_CLIENT_SECRET": "marker1"},
			issuertest.Subject, "Authorization: Bearer " + foreignToken,
		},
	} {
		t.Run(mode, func(t *testing.T) {
			orders := runProtected(t, c.server, nil)
			shop := runProtected(t, c.client, func(app *zero.App) {
				if err := app.AddHTTPService("orders", "http://"+orders.addr); err != nil {
					t.Fatal(err)
				}
				app.Get("/relay", func(ctx *zero.Context) error {
					var name string
					if err := ctx.GetService("orders").Get(ctx, "/me", service.Data(&name)); err != nil {
						return err
					}
					return ctx.JSON(name)
				})
			})
			if _, body := shop.expect(200, "GET /relay"); strings.TrimSpace(body) != `{"data":"`+c.name+`"}` {
				t.Errorf("got %s, want the name %s", body, c.name)
			}
			orders.expect(401, "GET /me", c.wrong)
			logs := shop.wholeLog() + orders.wholeLog()
			for _, secret := range []string{"marker", user, stranger, token, foreignToken} {
				if strings.Contains(logs, secret) {
					t.Errorf("%s is in the log:\n%s", secret, logs)
				}
			}
			if !strings.Contains(logs, mode+" authentication is on") || !strings.Contains(logs, "authentication is off") {
				t.Errorf("the log does not say how each app authenticates:\n%s", logs)
			}
		})
	}
}

func protectedDir(t *testing.T, files ...string) string {
	t.Helper()
	var withText []string
	for _, file := range files {
		withText = append(withText, file, "classified")
	}
	return dirOf(t, withText...)
}

func TestAuthCoversAllButProbesAndPublicRoutes(t *testing.T) {
	t.Parallel()
	settings := env{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key", "STATIC_DIR": protectedDir(t, "page.txt", "openapi.json")}
	app := runProtected(t, settings, func(app *zero.App) {
		app.Use(chimiddleware.PathRewrite("/open/old", "/me"))
		app.Get("/open/{page}", callerName, zero.Public())
		app.Post("/open/{page}", callerName)
		app.Mount("/mounted", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	})
	app.expectProbesToAnswer()
	app.expect(200, "GET /open/news")
	for line, status := range map[string]int{
		"GET /me": 200, "GET /metrics": 200, "GET /page.txt": 200, "GET /mounted/x": 200, "GET /.well-known/openapi.json": 200,
		"POST /open/news": 200, "GET /open/old": 200, "OPTIONS /me": 405, "GET /unknown": 404, "GET /.well-known/live/x": 404,
	} {
		app.expect(401, line)
		app.expect(status, line, "x-api-key: key")
	}
	app.expect(401, "GET /open/../page.txt")
}

func TestARotatedSigningKeyNeedsNoRestart(t *testing.T) {
	t.Parallel()
	old, rotated := issuertest.NewKey(t, "old"), issuertest.NewKey(t, "new")
	issuer := issuertest.New(t, old)
	app, oldToken := runProtected(t, trustingIssuer(t, issuer, ""), nil), "Authorization: Bearer "+old.Sign(t, nil)
	app.expect(200, "GET /me", oldToken)
	issuer.Publish(t, rotated)
	app.expect(200, "GET /me", "Authorization: Bearer "+rotated.Sign(t, nil))
	app.expect(401, "GET /me", oldToken)
}

func TestNoSpellingBypassesARoleRule(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	admin, user := "Authorization: Bearer "+key.Sign(t, map[string]any{"role": "ADMIN"}), "Authorization: Bearer "+key.Sign(t, map[string]any{"role": "USER"})
	rules := []string{`{"endpoint":"/admin/open/*","methods":["GET"],"exempt":true}`}
	for _, endpoint := range []string{"/admin/*", "/pay", "/files/pay.txt", "/api/pay", "/private/*", "/docs", "/help/index.html"} {
		rules = append(rules, `{"permissions":["ADMIN"],"endpoint":"`+endpoint+`","methods":["GET"]}`)
	}
	rules = append(rules, `{"permissions":["ADMIN"],"endpoint":"/notes","methods":["DELETE"]}`, `{"endpoint":"/notes","methods":["POST"],"exempt":true}`)
	settings := trustingIssuer(t, issuertest.New(t, key), "["+strings.Join(rules, ",")+"]")
	settings["STATIC_DIR"] = protectedDir(t, "private/pay.txt", "private/index.html", "docs/index.html", "help/index.html")
	methodOverride := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			chi.RouteContext(r.Context()).RouteMethod = r.URL.Query().Get("method")
			next.ServeHTTP(w, r)
		})
	}

	for name, c := range map[string]struct {
		use   []func(http.Handler) http.Handler
		lines []string // each reaches something for an admin
	}{
		"no middleware":   {nil, nil},
		"CleanPath":       {chi.Middlewares{chimiddleware.CleanPath}, []string{"GET //pay"}},
		"StripSlashes":    {chi.Middlewares{chimiddleware.StripSlashes}, []string{"GET /pay/"}},
		"URLFormat":       {chi.Middlewares{chimiddleware.URLFormat}, []string{"GET /pay.json", "GET /api/pay.json"}},
		"PathRewrite":     {chi.Middlewares{chimiddleware.PathRewrite("/wages", "/pay")}, []string{"GET /wages"}},
		"method override": {chi.Middlewares{methodOverride}, []string{"POST /notes?method=DELETE"}},
	} {
		t.Run(name, func(t *testing.T) {
			app := runProtected(t, settings, func(app *zero.App) {
				app.Use(c.use...)
				app.Get("/pay", callerName)
				app.Get("/admin/{id}", callerName)
				app.Get("/admin/open/{id}", callerName)
				app.Delete("/notes", callerName)
				app.Mount("/files", http.StripPrefix("/files", http.FileServer(http.Dir(protectedDir(t, "pay.txt")))))
				api := chi.NewRouter()
				api.Use(chimiddleware.CleanPath)
				api.Get("/pay", func(http.ResponseWriter, *http.Request) {})
				app.Mount("/api", api)
			})
			app.expect(200, "GET /admin/open/1", user)
			app.expect(401, "GET /admin/open/1")
			for _, line := range append(c.lines, "GET /pay", "HEAD /pay", "GET /admin/1", "GET /api/pay", "GET /files/pay.txt", "GET /private/pay.txt", "GET /help/") {
				app.expect(200, line, admin)
				app.expect(403, line, user)
			}
			for _, line := range []string{
				"get /pay", "Head /pay", "GET http://app.test/pay", "GET /pay?x=/open", "GET /%70ay", "GET /PAY", "GET /pay/", "GET //pay", "GET /./pay", "GET /pay/.",
				"GET /admin", "GET /admin/open%2F1", "GET /%61dmin/open%2f1", "GET /api//pay", "GET /api/./pay/", "GET /files//pay.txt", "GET /files/pay%2Etxt",
				"GET /private", "GET /private%2Fpay.txt", "GET /private%5Cpay.txt", "GET //private/", "GET /docs/", "GET /docs/index.html", "GET /help",
			} {
				app.expect(403, line, user)
			}
			for _, line := range []string{"GET /x/../pay", "GET /admin/open/../1", "GET /admin/open/%2e%2e/1", "GET /files/../pay.txt", "GET /files/..%2Fpay.txt", "GET /api/../pay"} {
				app.expect(400, line, user)
			}
		})
	}
}

func TestAGroupCanHaveItsOwnAuthAndRoles(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	authenticate, stop, jwtErr := middleware.JWT(middleware.JWTConfig{JWKSURL: issuertest.Name, Audience: "*", Issuer: issuertest.Name, Transport: issuertest.New(t, key)})
	authorize, rolesErr := middleware.Roles(middleware.Rule{Permissions: []string{"ADMIN"}, Endpoint: "/team/pay", Methods: []string{"GET"}})
	if err := errors.Join(jwtErr, rolesErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	app := runProtected(t, nil, func(app *zero.App) { app.Group("/team", authenticate, authorize).Get("/{page}", callerName) })
	token := "Authorization: Bearer " + key.Sign(t, nil)
	app.expect(200, "GET /me")
	app.expect(401, "GET /team/news")
	app.expect(403, "GET /team/p%61y", token)
	if _, body := app.expect(200, "GET /team/news", token); !strings.Contains(body, issuertest.Subject) {
		t.Errorf("got %s", body)
	}
}

func TestPreflightsNeedNoCredentialAndPagesCanReadRefusals(t *testing.T) {
	t.Parallel()
	const origin = "https://shop.test"
	app := runProtected(t, env{
		"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key", "RATE_LIMIT_ENABLE": "true", "RATE_LIMIT_MAX": "1",
		"CORS_ALLOWED_ORIGINS": "https://other.test, " + origin, "CORS_ALLOW_CREDENTIALS": "true",
	}, nil)
	preflight, _ := app.expect(200, "OPTIONS /me", "Origin: "+origin, "Access-Control-Request-Method: PATCH", "Access-Control-Request-Headers: x-api-key,content-type")
	unauthorized, _ := app.expect(401, "GET /me", "Origin: "+origin)
	limited, _ := app.expect(429, "GET /me", "Origin: "+origin) // a wrong credential spent the quota
	for _, header := range []http.Header{preflight, unauthorized, limited} {
		if header.Get("Access-Control-Allow-Origin") != origin || header.Get("Access-Control-Allow-Credentials") != "true" {
			t.Errorf("headers: %v", header)
		}
	}
}

func TestProbesAreNeverShed(t *testing.T) {
	t.Parallel()
	app := runProtected(t, env{"INBOUND_MAX_CONCURRENT": "1"}, func(app *zero.App) {
		app.Mount("/stream", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}))
	})
	stream, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + app.addr + "/stream")
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Body.Close()
	app.expect(503, "GET /me")
	app.expectProbesToAnswer()
}

func TestTLSSpeaksHTTP2AndServesARenewedCertificate(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	leaf := ca.Issue(t, "old")
	app := runProtected(t, env{"TLS_CERT_FILE": leaf.CertFile, "TLS_KEY_FILE": leaf.KeyFile}, nil)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool}, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	served := func() string {
		response, err := client.Get("https://" + app.addr + "/me")
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return response.Proto + " " + response.TLS.PeerCertificates[0].Subject.CommonName
	}
	if got := served(); got != "HTTP/2.0 old" {
		t.Fatalf("got %s", got)
	}
	ca.Issue(t, "renewed").Overwrite(t, leaf)
	for deadline := time.Now().Add(20 * time.Second); served() != "HTTP/2.0 renewed"; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the renewed certificate was never served")
		}
	}
}

func TestAnUnsafeSettingStopsStartUp(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	leaf := ca.Issue(t, "leaf")
	keysURL := "AUTH_JWKS_URL=" + trustingIssuer(t, issuertest.New(t), "")["AUTH_JWKS_URL"]
	oauth, limited := "AUTH_MODE=OAuth OAUTH_AUDIENCE=* OAUTH_ISSUER=* "+keysURL+" ", "RATE_LIMIT_ENABLE=true "
	basic := func(text string) string {
		return "AUTH_MODE=Basic AUTH_KEYS=" + base64.StdEncoding.EncodeToString([]byte(text))
	}
	const rule = `{"permissions":["A"],"endpoint":"/a","methods":["GET"]}`
	for settings, want := range map[string]string{
		"AUTH_MODE=marker":                      "AUTH_MODE must be one of",
		"AUTH_KEYS=marker":                      "AUTH_KEYS is set",
		"AUTH_API_KEYS=marker":                  "AUTH_API_KEYS is set",
		keysURL:                                 "AUTH_JWKS_URL is set",
		"OAUTH_AUDIENCE=marker":                 "OAUTH_AUDIENCE is set",
		"AUTH_MODE=Basic AUTH_API_KEYS=marker":  "AUTH_KEYS must hold",
		"AUTH_MODE=Basic AUTH_KEYS=ann:marker":  "item 1 is not base64",
		basic("marker:"):                        "AUTH_KEYS must be user:password",
		basic("ann:marker\n"):                   "AUTH_KEYS must hold no line break",
		"AUTH_MODE=APIKey AUTH_API_KEYS=,":      "AUTH_API_KEYS must hold",
		oauth + "AUTH_JWKS_URL=marker":          "AUTH_JWKS_URL must be",
		oauth + "OAUTH_AUDIENCE=":               "OAUTH_AUDIENCE must be set",
		oauth + "AUTH_REFRESH_INTERVAL=0":       "AUTH_REFRESH_INTERVAL must be",
		"RBAC_CONFIG=" + rule:                   "RBAC_CONFIG needs AUTH_MODE=OAuth",
		oauth + "RBAC_CONFIG=marker":            "RBAC_CONFIG must be JSON",
		oauth + `RBAC_CONFIG={"marker":true}`:   "RBAC_CONFIG must be JSON",
		oauth + "RBAC_CONFIG=[" + rule + "][]":  "RBAC_CONFIG must be JSON",
		oauth + "RBAC_CONFIG=[]":                "RBAC_CONFIG must hold",
		oauth + "RBAC_CONFIG={}":                "RBAC_CONFIG has a fault in rule 1",
		"CORS_ALLOWED_ORIGINS=marker":           "CORS_ALLOWED_ORIGINS must be like",
		limited + "RATE_LIMIT_MAX=0":            "RATE_LIMIT_MAX must be",
		limited + "RATE_LIMIT_KEY=header:":      "RATE_LIMIT_KEY must be",
		limited + "RATE_LIMIT_KEY=header:a,b":   "RATE_LIMIT_KEY must name",
		limited + "RATE_LIMIT_STORE=redis":      "zero.WithStore(redisstore.New())",
		"RATE_LIMIT_TRUSTED_PROXIES=::1,marker": "RATE_LIMIT_TRUSTED_PROXIES must list",
		"TRUSTED_PROXIES=marker":                "TRUSTED_PROXIES must list",
		"TRUSTED_PROXIES=::/0":                  "TRUSTED_PROXIES must not cover",
		"OAUTH_ROLES_CLAIM=marker":              "OAUTH_ROLES_CLAIM is set",
		oauth + "HTTPS_PROXY=http://marker:%":   "HTTPS_PROXY must be",
		"INBOUND_MAX_CONCURRENT=-1":             "INBOUND_MAX_CONCURRENT must be",
		"TLS_CERT_FILE=" + leaf.CertFile:        "TLS_KEY_FILE must be set",
		"TLS_KEY_FILE=" + leaf.KeyFile:          "TLS_CERT_FILE must be set",

		"CORS_ALLOWED_ORIGINS=* CORS_ALLOW_CREDENTIALS=true":              "CORS_ALLOWED_ORIGINS cannot be *",
		"CORS_ALLOWED_ORIGINS=* CORS_ALLOWED_METHODS=GET;POST":            "CORS_ALLOWED_METHODS must",
		"CORS_ALLOWED_ORIGINS=* CORS_EXPOSED_HEADERS=a:b":                 "CORS_EXPOSED_HEADERS must",
		"CORS_ALLOWED_ORIGINS=* CORS_ALLOWED_HEADERS=a:b":                 "CORS_ALLOWED_HEADERS must",
		limited + "RATE_LIMIT_TRUSTED_PROXIES=0.0.0.0/0":                  "RATE_LIMIT_TRUSTED_PROXIES must not cover",
		"TLS_CERT_FILE=" + ca.File + " TLS_KEY_FILE=" + leaf.KeyFile:      "TLS_KEY_FILE is unusable",
		"TLS_CERT_FILE=" + leaf.KeyFile + " TLS_KEY_FILE=" + leaf.KeyFile: "TLS_CERT_FILE is unusable",
	} {
		values := env{}
		for _, setting := range strings.Fields(settings) {
			key, value, _ := strings.Cut(setting, "=")
			values[key] = value
		}
		_, err := zero.New(zero.WithConfig(config.FromMap(values)), zero.WithLogOutput(io.Discard))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestAuthModeNoneOverridesKeysSetElsewhere(t *testing.T) {
	t.Parallel()
	runProtected(t, env{"AUTH_MODE": "none", "AUTH_API_KEYS": "key"}, nil).expect(200, "GET /me")
}

func TestTrustedProxiesIsTheRateLimitsDefault(t *testing.T) {
	t.Parallel()
	for own, second := range map[string]int{"": 200, "10.0.0.0/8": 429} {
		app := runProtected(t, env{"RATE_LIMIT_ENABLE": "true", "RATE_LIMIT_MAX": "1", "TRUSTED_PROXIES": "127.0.0.1", "RATE_LIMIT_TRUSTED_PROXIES": own}, nil)
		app.expect(200, "GET /me", "X-Forwarded-For: 192.0.2.1")
		app.expect(second, "GET /me", "X-Forwarded-For: 192.0.2.2")
	}
}
