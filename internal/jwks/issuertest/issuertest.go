// Package issuertest signs tokens and publishes their keys, for tests.
package issuertest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

// The claims that a token has unless told otherwise, beside an exp an hour away.
const (
	Subject  = "ann"
	Audience = "orders"
	Name     = "https://issuer.test"
)

// A Key signs tokens.
type Key struct {
	ID      string
	Method  jwt.SigningMethod
	Private crypto.Signer
	Use     jwkset.USE
}

// NewKey makes an ES256 key.
func NewKey(t testing.TB, id string) Key {
	t.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return Key{ID: id, Method: jwt.SigningMethodES256, Private: private}
}

// Token returns an unsigned token with the usual claims and changes made to
// them. A nil value removes a claim.
func (k Key) Token(changes map[string]any) *jwt.Token {
	claims := jwt.MapClaims{"sub": Subject, "aud": Audience, "iss": Name, "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(k.Method, claims)
	if k.ID != "" {
		token.Header["kid"] = k.ID
	}
	return token
}

// Sign returns Token(changes), signed.
func (k Key) Sign(t testing.TB, changes map[string]any) string {
	t.Helper()
	signed, err := k.Token(changes).SignedString(k.Private)
	check(t, err)
	return signed
}

// JWK returns the public key as a key set lists it.
func (k Key) JWK(t testing.TB) jwkset.JWKMarshal {
	t.Helper()
	metadata := jwkset.JWKMetadataOptions{KID: k.ID, ALG: jwkset.ALG(k.Method.Alg()), USE: k.Use}
	public, err := jwkset.NewJWKFromKey(k.Private.Public(), jwkset.JWKOptions{Metadata: metadata})
	check(t, err)
	return public.Marshal()
}

// An Issuer serves a key set, as a handler or with no network as a transport.
type Issuer struct {
	Fetches atomic.Int64

	handler atomic.Pointer[http.HandlerFunc]
}

// New returns an Issuer that publishes keys.
func New(t testing.TB, keys ...Key) *Issuer {
	t.Helper()
	issuer := &Issuer{}
	issuer.Publish(t, keys...)
	return issuer
}

// Publish replaces the key set.
func (i *Issuer) Publish(t testing.TB, keys ...Key) {
	t.Helper()
	// Real sets hold keys that a verifier cannot use.
	set := jwkset.JWKSMarshal{Keys: []jwkset.JWKMarshal{{KTY: "future", KID: "unusable"}}}
	for _, key := range keys {
		set.Keys = append(set.Keys, key.JWK(t))
	}
	i.Answer(func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(set) })
}

// Answer has handler answer fetches, until the next Publish.
func (i *Issuer) Answer(handler http.HandlerFunc) { i.handler.Store(&handler) }

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.Fetches.Add(1)
	i.handler.Load().ServeHTTP(w, r)
}

// RoundTrip answers r in memory.
func (i *Issuer) RoundTrip(r *http.Request) (*http.Response, error) {
	response := httptest.NewRecorder()
	i.ServeHTTP(response, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return response.Result(), nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
