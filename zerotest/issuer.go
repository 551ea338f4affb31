package zerotest

import (
	"maps"
	"net/http/httptest"
	"testing"

	"github.com/zero/zero/internal/jwks/issuertest"
)

// An Issuer is an OAuth server on a loopback port. It publishes a key and signs
// tokens with it.
type Issuer struct {
	t   testing.TB
	url string
	key issuertest.Key
}

// NewIssuer starts an Issuer with a key of its own.
func NewIssuer(t testing.TB) *Issuer {
	t.Helper()
	key := issuertest.NewKey(t, "test")
	server := httptest.NewServer(issuertest.New(t, key))
	t.Cleanup(server.Close)
	return &Issuer{t: t, url: server.URL, key: key}
}

// Settings returns those that make an App demand the Issuer's tokens, and more,
// which may be nil. Give them to [NewApp].
func (i *Issuer) Settings(more map[string]string) map[string]string {
	settings := map[string]string{
		"AUTH_MODE": "OAuth", "AUTH_JWKS_URL": i.url, "OAUTH_ISSUER": issuertest.Name, "OAUTH_AUDIENCE": issuertest.Audience,
	}
	maps.Copy(settings, more)
	return settings
}

// Token returns a token with claims, such as "sub", "scope" and "role". Unless
// they say otherwise, it has a subject, is for an App with [Issuer.Settings] and
// lasts an hour. A nil value removes a claim.
func (i *Issuer) Token(claims map[string]any) string {
	i.t.Helper()
	return i.key.Sign(i.t, claims)
}
