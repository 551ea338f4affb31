package zero_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/jwks/issuertest"
	"github.com/zero/zero/middleware"
	"github.com/zero/zero/zerotest"
)

func bearerHeader(t *testing.T, key issuertest.Key, claims map[string]any) string {
	t.Helper()
	return "Authorization: Bearer " + key.Sign(t, claims)
}

func TestOAuthDoesNotStartWithoutAnIssuer(t *testing.T) {
	t.Parallel()
	settings := trustingIssuer(t, issuertest.New(t), "")
	for _, issuers := range []string{"", " , ", "https://a.test,*"} {
		settings["OAUTH_ISSUER"] = issuers
		_, err := zero.New(zero.WithConfig(config.FromMap(settings)), zero.WithLogOutput(io.Discard))
		if err == nil || !strings.Contains(err.Error(), "OAUTH_ISSUER must") {
			t.Errorf("%q: got %v", issuers, err)
		}
	}
}

func TestOAuthIssuerTakesAListOrAny(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	for issuers, statuses := range map[string]map[any]int{
		"https://a.test, https://b.test": {"https://a.test": 200, "https://b.test": 200, "https://c.test": 401, "*": 401, "": 401, nil: 401},
		"*":                              {"https://c.test": 200, nil: 200},
	} {
		settings := trustingIssuer(t, issuertest.New(t, key), "")
		settings["OAUTH_ISSUER"] = issuers
		app := runProtected(t, settings, nil)
		for issuer, status := range statuses {
			app.expect(status, "GET /me", bearerHeader(t, key, map[string]any{"iss": issuer}))
		}
	}
}

func TestAccessTokensPassAndIDTokensDoNot(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	app := runProtected(t, trustingIssuer(t, issuertest.New(t, key), ""), nil)
	for name, c := range map[string]struct {
		claims map[string]any
		status int
	}{
		"Cognito access token":    {map[string]any{"token_use": "access", "aud": nil, "client_id": issuertest.Audience}, 200},
		"of another client":       {map[string]any{"token_use": "access", "aud": nil, "client_id": "other"}, 401},
		"for another resource":    {map[string]any{"token_use": "access", "aud": "other", "client_id": issuertest.Audience}, 401},
		"Cognito ID token":        {map[string]any{"token_use": "id"}, 401},
		"Keycloak access token":   {map[string]any{"typ": "Bearer"}, 200},
		"Keycloak ID token":       {map[string]any{"typ": "ID"}, 401},
		"the app's own, outbound": {map[string]any{"aud": nil, "client_id": issuertest.Audience}, 401},
	} {
		if response, body := app.send("GET /me", bearerHeader(t, key, c.claims)); response.StatusCode != c.status {
			t.Errorf("%s: got %d %s, want %d", name, response.StatusCode, body, c.status)
		}
	}
}

const adminsOnly = `{"permissions":["ADMIN"],"endpoint":"/me","methods":["GET"]}`

func TestOAuthRolesClaimNamesTheClaim(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	for claim, document := range map[string]string{
		"roles":                          `{"roles":["ADMIN"]}`,
		"cognito:groups":                 `{"cognito:groups":["USER","ADMIN"]}`,
		"realm_access.roles":             `{"realm_access":{"roles":["ADMIN"]}}`,
		"https://shop.test/roles":        `{"https://shop.test/roles":"ADMIN"}`,
		"https://shop.test/user.roles":   `{"https://shop.test/user":{"roles":["ADMIN"]}}`,
		"resource_access.shop.api.roles": `{"resource_access":{"shop":{},"shop.api":{"roles":["ADMIN"]}}}`,
	} {
		var claims map[string]any
		must(t, json.Unmarshal([]byte(document), &claims))
		settings := trustingIssuer(t, issuertest.New(t, key), adminsOnly)
		settings["OAUTH_ROLES_CLAIM"] = claim
		app := runProtected(t, settings, nil)
		app.expect(200, "GET /me", bearerHeader(t, key, claims))
		app.expect(403, "GET /me", bearerHeader(t, key, map[string]any{"role": "ADMIN"}))
	}
}

func TestAMissingRolesClaimIsLoggedWithoutValues(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	app := runProtected(t, trustingIssuer(t, issuertest.New(t, key), adminsOnly), nil)
	app.expect(403, "GET /me", bearerHeader(t, key, map[string]any{"role": "USER", "groups": "marker"}))
	for range 3 {
		app.expect(403, "GET /me", bearerHeader(t, key, map[string]any{"cognito:groups": "marker"}))
	}
	logs := app.wholeLog()
	if strings.Count(logs, "OAUTH_ROLES_CLAIM") != 1 || !strings.Contains(logs, "cognito:groups") || strings.Contains(logs, "marker") {
		t.Errorf("the log:\n%s", logs)
	}
}

func TestUnusedMembersOfAKeyAreIgnoredAndADroppedKeyIsLogged(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	public, err := json.Marshal(key.JWK(t))
	must(t, err)
	for _, member := range []string{`"x5c":["MAA="]`, `"x5c":"text"`, `"x5t":5`, `"d":{}`} {
		issuer := issuertest.New(t)
		issuer.Answer(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"short-key","n":"AQAB","e":"AQAB"},{"kty":"RSA","kid":"encryption-key","use":"enc"},{%s,%s]}`, member, public[1:])
		})
		app := runProtected(t, trustingIssuer(t, issuer, ""), nil)
		app.expect(200, "GET /me", bearerHeader(t, key, nil))
		if logs := app.wholeLog(); strings.Count(logs, "short-key") != 1 || strings.Contains(logs, "encryption-key") {
			t.Errorf("%s: the log:\n%s", member, logs)
		}
	}
}

func TestTheAppIsNotReadyWithoutKeys(t *testing.T) {
	t.Parallel()
	issuer := issuertest.New(t)
	issuer.Answer(http.NotFound)
	app := runProtected(t, trustingIssuer(t, issuer, ""), nil)
	app.expect(503, "GET /.well-known/health")
	app.expect(200, "GET /.well-known/live")
}

func TestTheAppStaysReadyOnceItHasKeys(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	issuer := issuertest.New(t, key)
	app := runProtected(t, trustingIssuer(t, issuer, ""), nil)
	app.expect(200, "GET /me", bearerHeader(t, key, nil))
	issuer.Answer(http.NotFound)
	app.expect(401, "GET /me", bearerHeader(t, issuertest.NewKey(t, "unknown"), nil)) // causes a fetch, which fails
	app.expect(200, "GET /.well-known/health")
}

func TestKeysAreFetchedThroughTheConfiguredProxy(t *testing.T) {
	t.Parallel()
	key := issuertest.NewKey(t, "a")
	proxy := httptest.NewServer(issuertest.New(t, key))
	t.Cleanup(proxy.Close)
	settings := trustingIssuer(t, issuertest.New(t), "")
	// Loopback addresses are never proxied. This one still leads to the test's own issuer, which has no keys.
	settings["AUTH_JWKS_URL"] = strings.Replace(settings["AUTH_JWKS_URL"], "127.0.0.1", "0.0.0.0", 1)
	settings["HTTP_PROXY"] = proxy.URL
	runProtected(t, settings, nil).expect(200, "GET /me", bearerHeader(t, key, nil))
}

func TestCallerIDTellsTheUsersOfTwoIssuersApart(t *testing.T) {
	t.Parallel()
	issuer := zerotest.NewIssuer(t)
	app := zerotest.NewApp(t, issuer.Settings(env{"OAUTH_ISSUER": "one,two"}))
	app.Get("/", func(ctx *zero.Context) error {
		id, ok := middleware.CallerID(ctx)
		if !ok {
			return ctx.Text("nobody")
		}
		return ctx.Text(id)
	})
	idOf := func(c claims) string { return app.Call("GET", "/", nil, zerotest.Bearer(issuer.Token(c))).Body }
	first, again, other := idOf(claims{"iss": "one"}), idOf(claims{"iss": "one", "jti": 2}), idOf(claims{"iss": "two"})
	if nobody := idOf(claims{"iss": "one", "sub": nil}); len(first) != 64 || len(other) != 64 || first != again || first == other || nobody != "nobody" {
		t.Errorf("one user is %s and %s, the other issuer's is %s, and a token with no subject is %s", first, again, other, nobody)
	}
}
