package middleware

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/zero/zero/internal/errorreply"
)

const (
	// DefaultRefreshInterval is how often JWT fetches keys unless told otherwise.
	DefaultRefreshInterval = 5 * time.Minute

	maxTokenBytes = 16 << 10
	// issuerClockLead is how far ahead a token's nbf may be. Its exp gets no such grace.
	issuerClockLead = 30 * time.Second
)

var (
	errNoKeys         = errors.New("no keys have been fetched")
	errUnknownKey     = errors.New("no key fits the token")
	errCriticalHeader = errors.New("the token needs an extension")
)

// JWTConfig says which bearer tokens JWT admits.
type JWTConfig struct {
	// JWKSURL is where the issuer publishes its keys. Required.
	JWKSURL string
	// Audience must be in a token's aud claim. Required; "*" takes any.
	Audience string
	// Issuer, if set, must be a token's iss claim.
	Issuer string
	// RefreshInterval is the time between fetches of the keys, and so how long
	// a withdrawn key may still be accepted. Zero means DefaultRefreshInterval.
	RefreshInterval time.Duration
	// Transport fetches the keys. Nil means a default one.
	Transport http.RoundTripper
	// OnFetchError, if set, hears of the first failed fetch of each outage.
	// The error holds no more of JWKSURL than its origin.
	OnFetchError func(error)
}

// JWT admits requests with a bearer token that has not expired and is signed,
// with an asymmetric algorithm, by one of the issuer's keys.
//
// The keys are fetched in the background until stop is called: at once, at
// each RefreshInterval, and at most once a second for a token that no known
// key verifies. The last good set outlives an outage. Until there is one,
// tokens get 503.
func JWT(config JWTConfig) (authenticate Func, stop func(), err error) {
	if u, err := url.Parse(config.JWKSURL); err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" {
		return nil, nil, invalid("JWKSURL", "must be an http or https URL")
	}
	if config.Audience == "" {
		return nil, nil, invalid("Audience", "must be set, or a token meant for any other service would do; * takes any audience")
	}
	if config.RefreshInterval != 0 && config.RefreshInterval < fetchSpacing {
		return nil, nil, invalid("RefreshInterval", "must be a second or more")
	}
	options := []jwt.ParserOption{
		jwt.WithValidMethods([]string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}),
		jwt.WithExpirationRequired(),
		jwt.WithLeeway(issuerClockLead),
		jwt.WithIssuer(config.Issuer),
		jwt.WithJSONNumber(),
		jwt.WithStrictDecoding(),
	}
	if config.Audience != "*" {
		options = append(options, jwt.WithAudience(config.Audience))
	}
	v := &verifier{parser: jwt.NewParser(options...), keys: startKeySource(config)}
	return v.authenticate, v.keys.stop, nil
}

type verifier struct {
	parser *jwt.Parser
	keys   *keySource
}

func (v *verifier) authenticate(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			unauthorized(w, "Bearer", "a bearer token is required")
			return
		}
		switch caller, err := v.verify(r.Context(), strings.TrimSpace(token)); {
		case err == nil:
			next.ServeHTTP(w, withCaller(r, caller))
		case errors.Is(err, errNoKeys):
			// Not 401: the token may be good, and its owner should keep it.
			errorreply.SetRetryAfter(w, fetchSpacing)
			errorreply.Write(w, http.StatusServiceUnavailable, "tokens cannot be checked yet")
		default:
			unauthorized(w, `Bearer error="invalid_token"`, tokenRefusal(err))
		}
	})
}

// tokenRefusal quotes nothing. Claims are judged only under a good signature,
// so a forger learns nothing from it either.
func tokenRefusal(err error) string {
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return "the token has expired"
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return "the token is not valid yet"
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return "the token is for another audience"
	case errors.Is(err, jwt.ErrTokenInvalidIssuer):
		return "the token is from another issuer"
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return "the token lacks a required claim: exp, aud or iss"
	}
	return "the token is not valid"
}

func (v *verifier) verify(ctx context.Context, token string) (*Caller, error) {
	if len(token) > maxTokenBytes {
		return nil, jwt.ErrTokenMalformed
	}
	keys := v.keys.current.Load()
	verified, err := v.verifyWith(keys, token)
	// A bad signature may mean a rotation too, where the issuer reuses or omits key IDs.
	if errors.Is(err, errNoKeys) || errors.Is(err, errUnknownKey) || errors.Is(err, jwt.ErrTokenSignatureInvalid) {
		if newer := v.keys.refreshed(ctx); newer != keys {
			verified, err = v.verifyWith(newer, token)
		}
	}
	if err != nil {
		return nil, err
	}
	if !time.Now().Before(verified.expires) {
		return nil, jwt.ErrTokenExpired
	}
	return &verified.caller, nil
}

func (v *verifier) verifyWith(keys *keySet, token string) (*verifiedToken, error) {
	digest := sha256.Sum256([]byte(token))
	if keys != nil {
		if verified := keys.verified.get(digest); verified != nil {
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
		return keys.fitting(parsed)
	})
	if err != nil {
		return nil, err
	}
	expires, _ := claims.GetExpirationTime() // the parser has checked it
	subject, _ := claims["sub"].(string)
	client, _ := claims["client_id"].(string)
	verified := &verifiedToken{digest: digest, expires: expires.Time, caller: Caller{Name: cmp.Or(subject, client), Claims: claims}}
	if len(token) <= maxCachedTokenBytes {
		keys.verified.put(verified)
	}
	return verified, nil
}
