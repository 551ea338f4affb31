package middleware_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/identity"
	"github.com/zero/zero/internal/jwks/issuertest"
	"github.com/zero/zero/middleware"
)

func callerOf(t *testing.T, authenticate middleware.Func, header string) (caller *identity.Caller) {
	t.Helper()
	authenticate(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		caller = identity.FromContext(r.Context())
	})).ServeHTTP(httptest.NewRecorder(), newRequest("", "GET /", header))
	if caller == nil {
		t.Fatalf("%s was refused", header)
	}
	return caller
}

func TestScopesComeFromScopeOrScp(t *testing.T) {
	key := issuertest.NewKey(t, "a")
	authenticate := newJWT(t, issuertest.New(t, key))
	for _, name := range []string{"scope", "scp"} {
		for _, value := range []any{"orders:read  orders:write", []any{"orders:write", 1, "orders:read"}} {
			caller := callerOf(t, authenticate, bearer(key.Sign(t, claims{name: value})))
			if !caller.HasScopes([]string{"orders:read", "orders:write"}) || caller.HasScopes([]string{"orders:read", "orders"}) {
				t.Errorf("%s %v: got %q", name, value, caller.Scopes)
			}
		}
	}
}

func TestEachCallerHasOneIDOfItsOwn(t *testing.T) {
	key := issuertest.NewKey(t, "a")
	tokens := newJWT(t, issuertest.New(t, key), func(c *middleware.JWTConfig) { c.Issuer = "*" })
	token := func(changes claims) string { return callerOf(t, tokens, bearer(key.Sign(t, changes))).ID }
	apiKey := func(keys ...string) string {
		return callerOf(t, must(middleware.APIKey(keys...)), "x-api-key: "+keys[len(keys)-1]).ID
	}
	basic := func(pair string) string {
		return callerOf(t, must(middleware.Basic(pair)), "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte(pair))).ID
	}
	seen := map[string]int{}
	for i, ids := range [][]string{
		{token(nil), token(claims{"jti": 2, "client_id": "shop"})},
		{token(claims{"iss": "other"})},
		{token(claims{"iss": "othera", "sub": "nn"})},
		{token(claims{"sub": nil, "client_id": issuertest.Subject})},
		{token(claims{"sub": 1, "client_id": "shop"})},
		{token(claims{"sub": 2, "client_id": "shop"})},
		{token(claims{"sub": nil, "jti": 1})},
		{token(claims{"sub": nil, "jti": 2})},
		{apiKey("ann"), apiKey("first", "ann")},
		{apiKey("other")},
		{basic("ann:old"), basic("ann:new")},
	} {
		if earlier, taken := seen[ids[0]]; taken || ids[0] != ids[len(ids)-1] {
			t.Errorf("caller %d has the IDs %q; shared with %d: %v", i, ids, earlier, taken)
		}
		seen[ids[0]] = i
	}
	// printf '5:basic3:ann' | sha256sum
	if got := basic("ann:secret"); got != "477bb99301fa340ab52d72790fb20857e46143f1623e6ec4ea676ab6efd24117" {
		t.Errorf("the encoding of stored IDs changed: got %s", got)
	}
}

func TestAMissingRolesClaimWarnsOnceAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, warnings := issuertest.NewKey(t, "a"), make(chan error, 100)
		authenticate := newJWT(t, issuertest.New(t, key), func(c *middleware.JWTConfig) { c.OnWarning = func(err error) { warnings <- err } })
		caller := callerOf(t, authenticate, bearer(key.Sign(t, nil)))
		if dropped := <-warnings; !strings.Contains(dropped.Error(), `kid "unusable"`) {
			t.Errorf("the first warning is %v", dropped)
		}
		for range 11 {
			if caller.HasAnyRole([]string{"ADMIN"}) {
				t.Error("a token without roles has one")
			}
			time.Sleep(time.Minute / 2)
		}
		if len(warnings) != 6 {
			t.Errorf("%d warnings in five minutes", len(warnings))
		}
	})
}

func TestFailedFetchesAreRetriedWithNoTokenAsking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, ready := issuertest.New(t), make(chan time.Time, 100)
		newJWT(t, issuer, func(c *middleware.JWTConfig) { c.OnReady = func() { ready <- time.Now() } })
		start := time.Now()
		time.Sleep(2 * time.Second)
		issuer.Publish(t, issuertest.NewKey(t, "a"))
		if waited := (<-ready).Sub(start); waited != 3*time.Second {
			t.Errorf("ready after %v, want retries at 1 s and 3 s", waited)
		}
		issuer.Publish(t, issuertest.NewKey(t, "b"))
		time.Sleep(time.Hour)
		if len(ready) != 0 {
			t.Error("OnReady was called again")
		}
	})
}
