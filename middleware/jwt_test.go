package middleware_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/zero/zero/internal/jwks"
	"github.com/zero/zero/internal/jwks/issuertest"
	"github.com/zero/zero/middleware"
)

type claims = map[string]any

func bearer(token string) string { return "Authorization: Bearer " + token }

// newJWT trusts issuer, which it reaches in memory.
func newJWT(t testing.TB, issuer *issuertest.Issuer, changes ...func(*middleware.JWTConfig)) middleware.Func {
	t.Helper()
	config := middleware.JWTConfig{
		JWKSURL: "https://user:marker@issuer.test/marker?marker", Transport: issuer,
		Audience: issuertest.Audience, Issuer: issuertest.Name,
	}
	for _, change := range changes {
		change(&config)
	}
	authenticate, stop, err := middleware.JWT(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return authenticate
}

func rsaKey(id string, bits int) issuertest.Key {
	return issuertest.Key{ID: id, Method: jwt.SigningMethodRS256, Private: must(rsa.GenerateKey(rand.Reader, bits))}
}

func TestOnlyASoundTokenIsAdmitted(t *testing.T) {
	ec, rs, weak, forEncryption := issuertest.NewKey(t, "ec"), rsaKey("rs", 2048), rsaKey("weak", 1024), issuertest.NewKey(t, "enc")
	forEncryption.Use = "enc"
	ed := issuertest.Key{ID: "ed", Method: jwt.SigningMethodEdDSA, Private: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))}
	send := overSocket(t, guarded(newJWT(t, issuertest.New(t, ec, rs, ed, weak, forEncryption))))
	in := func(d time.Duration) int64 { return time.Now().Add(d).Unix() }

	for name, header := range map[string]string{
		"ES256":                    bearer(ec.Sign(t, nil)),
		"RS256":                    bearer(rs.Sign(t, nil)),
		"EdDSA":                    bearer(ed.Sign(t, nil)),
		"no key ID":                bearer(issuertest.Key{Method: rs.Method, Private: rs.Private}.Sign(t, nil)),
		"one of many audiences":    bearer(ec.Sign(t, claims{"aud": []string{"other", issuertest.Audience}})),
		"the issuer's clock leads": bearer(ec.Sign(t, claims{"nbf": in(10 * time.Second)})),
		"named by client_id":       bearer(ec.Sign(t, claims{"sub": nil, "client_id": issuertest.Subject})),
		"a lower-case scheme":      "Authorization: bearer  " + ec.Sign(t, nil),
	} {
		if got := send("GET /", header); got.body != issuertest.Subject {
			t.Errorf("%s: got %v", name, got)
		}
	}

	signed := func(method jwt.SigningMethod, secret any) string {
		return must(issuertest.Key{ID: rs.ID, Method: method}.Token(nil).SignedString(secret))
	}
	critical := ec.Token(nil)
	critical.Header["crit"] = []string{"extension"}
	good := strings.Split(ec.Sign(t, nil), ".")
	const invalid = "the token is not valid\""
	for name, c := range map[string]struct{ token, reason string }{
		"just expired":             {ec.Sign(t, claims{"exp": in(-time.Second)}), "expired"},
		"long expired":             {ec.Sign(t, claims{"exp": in(-time.Hour)}), "expired"},
		"no exp":                   {ec.Sign(t, claims{"exp": nil}), "lacks"},
		"exp as text":              {ec.Sign(t, claims{"exp": "never"}), invalid},
		"not yet valid":            {ec.Sign(t, claims{"nbf": in(time.Hour)}), "yet"},
		"wrong audience":           {ec.Sign(t, claims{"aud": "other"}), "audience"},
		"audience *":               {ec.Sign(t, claims{"aud": "*"}), "audience"},
		"no audience":              {ec.Sign(t, claims{"aud": nil}), "lacks"},
		"wrong issuer":             {ec.Sign(t, claims{"iss": "other"}), "issuer"},
		"unsigned":                 {signed(jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType), invalid},
		"HS256 by the public key":  {signed(jwt.SigningMethodHS256, must(x509.MarshalPKIXPublicKey(rs.Private.Public()))), invalid},
		"not the key's algorithm":  {signed(jwt.SigningMethodPS256, rs.Private), invalid},
		"signed by a stranger":     {issuertest.NewKey(t, ec.ID).Sign(t, claims{"aud": "other"}), invalid},
		"an unknown key":           {issuertest.NewKey(t, "other").Sign(t, nil), invalid},
		"a weak key":               {weak.Sign(t, nil), invalid},
		"an encryption key":        {forEncryption.Sign(t, nil), invalid},
		"changed claims":           {good[0] + "." + strings.Split(ec.Sign(t, claims{"sub": "root"}), ".")[1] + "." + good[2], invalid},
		"no signature":             {good[0] + "." + good[1] + ".", invalid},
		"an unknown critical part": {must(critical.SignedString(ec.Private)), invalid},
		"too long":                 {ec.Sign(t, claims{"padding": strings.Repeat("x", 16<<10)}), invalid},
		"empty":                    {"", invalid},
	} {
		for range 2 { // the second time, it might have been remembered
			got := send("GET /", bearer(c.token))
			if got.status != 401 || !strings.Contains(got.body, c.reason) || got.header.Get("WWW-Authenticate") != `Bearer error="invalid_token"` {
				t.Errorf("%s: got %v", name, got)
			}
		}
	}
	send.expect(t, 401, "GET /?access_token="+ec.Sign(t, nil))
}

func TestAStarTakesAnyAudienceAndIssuer(t *testing.T) {
	key := issuertest.NewKey(t, "a")
	send := overSocket(t, guarded(newJWT(t, issuertest.New(t, key), func(c *middleware.JWTConfig) { c.Audience, c.Issuer = "*", "*" })))
	send.expect(t, 200, "GET /", bearer(key.Sign(t, claims{"aud": "other", "iss": "other"})))
	send.expect(t, 200, "GET /", bearer(key.Sign(t, claims{"aud": nil, "iss": nil})))
}

func TestClaimsAreExactAndEachHandlersOwn(t *testing.T) {
	key := issuertest.NewKey(t, "a")
	send := overSocket(t, newJWT(t, issuertest.New(t, key))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := middleware.CallerFrom(r.Context())
		roles := caller.Claims["role"].([]any)
		fmt.Fprint(w, caller.Claims["id"].(json.Number), roles)
		caller.Claims["id"], roles[0] = json.Number("0"), "ADMIN"
	})))
	token := bearer(key.Sign(t, claims{"id": int64(1<<53 + 1), "role": []string{"USER"}}))
	for range 2 {
		if got := send("GET /", token); got.body != "9007199254740993[USER]" {
			t.Errorf("got %v", got)
		}
	}
}

func TestARememberedTokenEndsWithItsExpiryOrItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key := issuertest.NewKey(t, "a")
		issuer := issuertest.New(t, key)
		send := inMemory(guarded(newJWT(t, issuer)))
		short, long := bearer(key.Sign(t, claims{"exp": time.Now().Unix() + 10})), bearer(key.Sign(t, nil))
		send.expect(t, 200, "GET /", short)
		send.expect(t, 200, "GET /", long)
		time.Sleep(10 * time.Second)
		send.expect(t, 401, "GET /", short)
		issuer.Publish(t, issuertest.NewKey(t, "b"))
		time.Sleep(jwks.DefaultInterval)
		send.expect(t, 401, "GET /", long)
	})
}

func TestUnknownKeysCauseOneFetchASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := issuertest.New(t, issuertest.NewKey(t, "a"))
		send := inMemory(guarded(newJWT(t, issuer)))
		synctest.Wait()
		burst := func(status int, key issuertest.Key) {
			var callers sync.WaitGroup
			for range 20 {
				callers.Go(func() { send.expect(t, status, "GET /", bearer(key.Sign(t, nil))) })
			}
			callers.Wait()
			time.Sleep(time.Second)
		}
		burst(401, issuertest.NewKey(t, "stranger"))
		for _, id := range []string{"b", "b", ""} { // a new ID, the same one again, and none
			key := issuertest.NewKey(t, id)
			issuer.Publish(t, key)
			burst(200, key)
		}
		if n := issuer.Fetches.Load(); n != 5 {
			t.Errorf("%d fetches, want one at the start and one for each of 4 bursts", n)
		}
	})
}

func TestAKeyPublishedDuringAFetchWorksAtOnce(t *testing.T) {
	const slowFetch = 100 * time.Millisecond
	for name, fetchStarts := range map[string]time.Duration{"first": 0, "scheduled": jwks.DefaultInterval + slowFetch} {
		synctest.Test(t, func(t *testing.T) {
			issuer := issuertest.New(t, issuertest.NewKey(t, "old"))
			send := inMemory(guarded(newJWT(t, issuer, func(c *middleware.JWTConfig) { c.Transport = slowIssuer{issuer, slowFetch} })))
			time.Sleep(fetchStarts + slowFetch/2)
			key := issuertest.NewKey(t, "new")
			issuer.Publish(t, key)
			if got := send("GET /", bearer(key.Sign(t, nil))); got.body != issuertest.Subject {
				t.Errorf("during the %s fetch: got %v", name, got)
			}
		})
	}
}

func TestATokenWaitsForKeysNoLongerThanOneFetchMayTake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer := slowIssuer{issuertest.New(t, issuertest.NewKey(t, "a")), jwks.FetchTimeout - time.Second}
		send := inMemory(guarded(newJWT(t, issuer.Issuer, func(c *middleware.JWTConfig) { c.Transport = issuer })))
		began := time.Now()
		send.expect(t, 401, "GET /", bearer(issuertest.NewKey(t, "stranger").Sign(t, nil)))
		if waited := time.Since(began); waited > jwks.FetchTimeout {
			t.Errorf("waited %v", waited)
		}
	})
}

// A slowIssuer's response is as old as its delay when it arrives.
type slowIssuer struct {
	*issuertest.Issuer
	delay time.Duration
}

func (i slowIssuer) RoundTrip(r *http.Request) (*http.Response, error) {
	defer time.Sleep(i.delay)
	return i.Issuer.RoundTrip(r)
}

func TestTheLastGoodKeysOutliveAnOutage(t *testing.T) {
	text := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	for reason, answer := range map[string]http.HandlerFunc{
		"status 404":         http.NotFound,
		"not a JSON key set": text("<html>"),
		"no usable":          text(`{"keys":[{"kty":"oct","kid":"a","k":"c2VjcmV0"}]}`),
		"is over":            text(strings.Repeat(" ", 2<<20)),
		"https to http":      http.RedirectHandler("http://issuer.test/", http.StatusFound).ServeHTTP,
		"too many redirects": http.RedirectHandler("/again", http.StatusFound).ServeHTTP,
		"deadline exceeded":  func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		synctest.Test(t, func(t *testing.T) {
			key := issuertest.NewKey(t, "a")
			issuer, reports := issuertest.New(t, key), make(chan error, 1000)
			send := inMemory(guarded(newJWT(t, issuer, func(c *middleware.JWTConfig) { c.OnFetchError = func(err error) { reports <- err } })))
			synctest.Wait()
			issuer.Answer(answer)
			time.Sleep(jwks.DefaultInterval + 31*time.Second)
			began := time.Now()
			send.expect(t, 200, "GET /", bearer(key.Sign(t, nil)))
			if time.Since(began) != 0 || len(reports) != 1 {
				t.Fatalf("%s: waited %v, with %d reports", reason, time.Since(began), len(reports))
			}
			if report := (<-reports).Error(); !strings.Contains(report, reason) || strings.Contains(report, "marker") {
				t.Errorf("%s: reported %s", reason, report)
			}
		})
	}
}

func TestTokensGet503UntilThereAreKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		key, issuer := issuertest.NewKey(t, "a"), issuertest.New(t)
		send := inMemory(guarded(newJWT(t, issuer)))
		send.expect(t, 503, "GET /", bearer(key.Sign(t, nil)))
		send.expect(t, 401, "GET /", bearer("junk"))
		issuer.Publish(t, key)
		time.Sleep(time.Second)
		send.expect(t, 200, "GET /", bearer(key.Sign(t, nil)))
	})
}
