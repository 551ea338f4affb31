package middleware

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/internal/identity"
	"github.com/zero/zero/internal/jwks"
)

const (
	maxTokenBytes       = 16 << 10
	maxCachedTokenBytes = 4 << 10
	// clockSkew is how far ahead a token's nbf may be. Its exp gets no such grace.
	clockSkew = 30 * time.Second
)

var (
	errNoKeys         = errors.New("no keys have been fetched")
	errCriticalHeader = errors.New("the token needs an extension")
)

// JWTConfig says which bearer tokens JWT admits.
type JWTConfig struct {
	// JWKSURL is where the issuer publishes its keys. Required.
	JWKSURL string
	// Audience must be in a token's aud claim, or be the client_id of a Cognito
	// access token that has no aud. Required; "*" takes any.
	Audience string
	// Issuer must be a token's iss claim. Required; a comma list takes several,
	// and "*" takes any.
	Issuer string
	// RolesClaim names the claim that holds the caller's roles, such as
	// "cognito:groups" or the path "realm_access.roles". Empty means "role".
	RolesClaim string
	// RefreshInterval is the time between fetches of the keys, and so how long
	// a withdrawn key may still be accepted. Zero means five minutes.
	RefreshInterval time.Duration
	// Transport fetches the keys. Nil means one that uses the proxies named in
	// the process environment.
	Transport http.RoundTripper
	// OnReady, if set, is called once, when the first keys have arrived.
	OnReady func()
	// OnFetchError, if set, is called for the first failed fetch of each outage.
	// The error holds no more of JWKSURL than its origin.
	OnFetchError func(error)
	// OnWarning, if set, is called when the issuer publishes a signing key that
	// cannot be used, and at most once a minute when a role check finds no
	// RolesClaim in a token.
	OnWarning func(error)
}

// JWT admits requests with a bearer token that has not expired and is signed,
// with an asymmetric algorithm, by one of the issuer's keys.
//
// The keys are fetched in the background until stop is called: at once, at
// each RefreshInterval, and at most once a second for a token that no known
// key verifies. The last good set outlives an outage. Until there is one,
// tokens get 503.
func JWT(config JWTConfig) (authenticate Func, stop func(), err error) {
	if err := config.check(); err != nil {
		return nil, nil, err
	}
	issuers, err := parseIssuers(config.Issuer)
	if err != nil {
		return nil, nil, err
	}
	if err := config.setDefaults(); err != nil {
		return nil, nil, err
	}
	v := &verifier{
		parser: jwt.NewParser(
			jwt.WithValidMethods([]string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}),
			jwt.WithExpirationRequired(),
			jwt.WithLeeway(clockSkew),
			jwt.WithJSONNumber(),
			jwt.WithStrictDecoding(),
		),
		claims: &claimReader{audience: config.Audience, issuers: issuers, rolesClaim: config.RolesClaim, warn: config.OnWarning},
		keys: jwks.Start(jwks.Config{
			URL: config.JWKSURL, Interval: config.RefreshInterval, Transport: config.Transport,
			OnReady: config.OnReady, OnError: config.OnFetchError, OnDropped: config.OnWarning,
		}),
	}
	return v.authenticate, v.keys.Close, nil
}

func (c *JWTConfig) check() error {
	switch u, err := url.Parse(c.JWKSURL); {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return invalid("JWKSURL", "must be an http or https URL")
	case c.Audience == "":
		return invalid("Audience", "must be set, or a token meant for any other service would do; * takes any audience")
	case c.RefreshInterval != 0 && c.RefreshInterval < jwks.MinInterval:
		return invalid("RefreshInterval", "must be a second or more")
	}
	return nil
}

func (c *JWTConfig) setDefaults() (err error) {
	c.RolesClaim = cmp.Or(c.RolesClaim, defaultRolesClaim)
	c.RefreshInterval = cmp.Or(c.RefreshInterval, jwks.DefaultInterval)
	if c.OnReady == nil {
		c.OnReady = func() {}
	}
	if c.OnFetchError == nil {
		c.OnFetchError = func(error) {}
	}
	if c.OnWarning == nil {
		c.OnWarning = func(error) {}
	}
	if c.Transport == nil {
		if c.Transport, err = jwks.NewTransport(os.Getenv); err != nil {
			return invalid("JWKSURL", "cannot be fetched: %v", err)
		}
	}
	return nil
}

type verifier struct {
	parser *jwt.Parser
	claims *claimReader
	keys   *jwks.Source
}

func (v *verifier) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, ok := bearerToken(r)
		if !ok {
			unauthorized(w, r, "Bearer", "a bearer token is required")
			return
		}
		switch caller, err := v.verify(r.Context(), token); {
		case err == nil:
			next.ServeHTTP(w, withCaller(r, caller))
		case errors.Is(err, errNoKeys):
			// Not 401: the token may be good, and its owner should keep it.
			httperror.SetRetryAfter(w, jwks.MinInterval)
			httperror.Write(w, r, http.StatusServiceUnavailable, "tokens cannot be checked yet")
		default:
			unauthorized(w, r, `Bearer error="invalid_token"`, tokenErrorMessage(err))
		}
	})
}

func bearerToken(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.TrimSpace(token), strings.EqualFold(scheme, "Bearer")
}

// tokenErrorMessage quotes nothing. Claims are checked only under a good
// signature, so a forger learns nothing from it either.
func tokenErrorMessage(err error) string {
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return "the token has expired"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return "the token is not valid yet"
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return "the token is for another audience"
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return "the token is from another issuer"
	case errors.Is(err, errIDToken):
		return "the token is an ID token; send an access token"
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return "the token lacks a required claim: exp, aud or iss"
	}
	return "the token is not valid"
}

func (v *verifier) verify(ctx context.Context, token string) (*identity.Caller, error) {
	if len(token) > maxTokenBytes {
		return nil, jwt.ErrTokenMalformed
	}
	keys := v.keys.Current()
	verified, err := v.verifyWith(keys, token)
	if mayNeedNewerKeys(err) {
		ctx, cancel := context.WithTimeout(ctx, jwks.FetchTimeout)
		defer cancel()
		// Twice, since the first newer set may still be older than the token's key.
		for tries := 0; tries < 2 && mayNeedNewerKeys(err); tries++ {
			newer := v.keys.Refresh(ctx, keys)
			if newer == keys {
				break
			}
			keys = newer
			verified, err = v.verifyWith(keys, token)
		}
	}
	if err != nil {
		return nil, err
	}
	if !time.Now().Before(verified.Expires) {
		return nil, jwt.ErrTokenExpired
	}
	return &verified.Caller, nil
}

// A bad signature may mean a rotation too, where the issuer reuses or omits key IDs.
func mayNeedNewerKeys(err error) bool {
	return errors.Is(err, errNoKeys) || errors.Is(err, jwks.ErrUnknownKey) || errors.Is(err, jwt.ErrTokenSignatureInvalid)
}

func (v *verifier) verifyWith(keys *jwks.Set, token string) (*jwks.VerifiedToken, error) {
	digest := sha256.Sum256([]byte(token))
	if keys != nil {
		if verified := keys.Verified.Get(digest); verified != nil {
			return verified, nil
		}
	}
	claims := jwt.MapClaims{}
	_, err := v.parser.ParseWithClaims(token, claims, func(parsed *jwt.Token) (any, error) {
		if keys == nil {
			return nil, errNoKeys
		}
		if _, ok := parsed.Header["crit"]; ok {
			return nil, errCriticalHeader
		}
		return keys.KeysFor(parsed)
	})
	if err != nil {
		return nil, err
	}
	if err := v.claims.check(claims); err != nil {
		return nil, err
	}
	expires, _ := claims.GetExpirationTime() // the parser has checked it
	verified := &jwks.VerifiedToken{Digest: digest, Expires: expires.Time, Caller: v.claims.caller(token, claims)}
	if len(token) <= maxCachedTokenBytes {
		keys.Verified.Put(verified)
	}
	return verified, nil
}
