package service

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zero/zero/internal/setting"
)

// An Option gives a setting in code. It overrides the environment variable, even
// with zero. Each one's comment names that variable, without SERVICE_<NAME>_. A later
// option overrides an earlier one, so shared defaults can come first.
// Durations are rounded up to whole milliseconds.
type Option struct {
	name string
	// values is a func so that no way of printing an Option shows a secret.
	values func() map[string]string
	signer *func(*http.Request) error // nil unless this is WithSigner
}

// WithTimeout sets TIMEOUT_MS, the limit on each attempt. The default is 10 s.
func WithTimeout(d time.Duration) Option { return option("WithTimeout", keyTimeout, millis(d)) }

// WithMaxRetries sets MAX_RETRIES, how often a failed attempt is repeated. The default is 0.
func WithMaxRetries(n int) Option { return option("WithMaxRetries", keyMaxRetries, strconv.Itoa(n)) }

// WithRetryBase sets RETRY_BASE_MS: retry n waits n times d. The default is 100 ms.
func WithRetryBase(d time.Duration) Option { return option("WithRetryBase", keyRetryBase, millis(d)) }

// WithExponentialBackoff sets RETRY_BACKOFF. If on, retry n waits a random time
// of up to the base times 2ⁿ⁻¹. The default is linear.
func WithExponentialBackoff(on bool) Option {
	return option("WithExponentialBackoff", keyRetryBackoff, either(on, "exponential", "linear"))
}

// WithRetryMaxWait sets RETRY_MAX_WAIT_MS, the cap on a wait. A longer
// Retry-After ends the call. The default is 10 s.
func WithRetryMaxWait(d time.Duration) Option {
	return option("WithRetryMaxWait", keyRetryMaxWait, millis(d))
}

// WithRetryBudget sets RETRY_BUDGET_PERCENT: over ten seconds, retries are at
// most this share of calls, or 10 if that is more. The default, 0, is no budget.
func WithRetryBudget(percent int) Option {
	return option("WithRetryBudget", keyRetryBudget, strconv.Itoa(percent))
}

// WithRetryNonIdempotent sets RETRY_NON_IDEMPOTENT, which lets a POST or PATCH
// be delivered more than once.
func WithRetryNonIdempotent(on bool) Option {
	return option("WithRetryNonIdempotent", keyRetryNonIdempotent, strconv.FormatBool(on))
}

// WithIdempotencyKeys sets IDEMPOTENCY_KEYS, which gives each POST and PATCH an
// Idempotency-Key unless it has one, so that it is retried. The service must honour that header.
func WithIdempotencyKeys(on bool) Option {
	return option("WithIdempotencyKeys", keyIdempotencyKeys, strconv.FormatBool(on))
}

// WithBreakerMode sets CB_MODE. The "transport" breaker counts only attempts that
// got no response; the "strict" one counts a 5xx too. The default is "strict"
// if any other breaker setting is given, and otherwise "transport".
func WithBreakerMode(mode string) Option { return option("WithBreakerMode", keyBreakerMode, mode) }

// WithBreakerThreshold sets CB_FAILURE_THRESHOLD, the failures in a row that
// open the breaker. The default is 5, and 0 turns the breaker off.
func WithBreakerThreshold(n int) Option {
	return option("WithBreakerThreshold", keyBreakerThreshold, strconv.Itoa(n))
}

// WithBreakerCooldown sets CB_COOLDOWN_MS, how long the breaker stays open. The
// default is 30 s in strict mode, and 1 s in transport mode.
func WithBreakerCooldown(d time.Duration) Option {
	return option("WithBreakerCooldown", keyBreakerCooldown, millis(d))
}

// WithBreakerTrials sets CB_HALF_OPEN_TRIALS, the attempts that must succeed to
// close the breaker. The default is 1.
func WithBreakerTrials(n int) Option {
	return option("WithBreakerTrials", keyBreakerTrials, strconv.Itoa(n))
}

// WithRateLimit sets RATE_LIMIT, the attempts allowed in a window. The default, 0, is no limit.
func WithRateLimit(n int) Option { return option("WithRateLimit", keyRateLimit, strconv.Itoa(n)) }

// WithRateLimitWindow sets RATE_LIMIT_WINDOW_MS. The default is a minute.
func WithRateLimitWindow(d time.Duration) Option {
	return option("WithRateLimitWindow", keyRateLimitWindow, millis(d))
}

// WithRateLimitWait sets RATE_LIMIT_WAIT_MS, how long an attempt may wait for
// the next window. The default is 0.
func WithRateLimitWait(d time.Duration) Option {
	return option("WithRateLimitWait", keyRateLimitWait, millis(d))
}

// WithSharedRateLimit sets RATE_LIMIT_STORE. If on, all replicas of the app
// share one quota through its store.
func WithSharedRateLimit(on bool) Option {
	return option("WithSharedRateLimit", keyRateLimitStore, either(on, "redis", "memory"))
}

// WithMaxConcurrent sets MAX_CONCURRENT, the attempts that may be under way at
// once. The default, 0, is no limit.
func WithMaxConcurrent(n int) Option {
	return option("WithMaxConcurrent", keyMaxConcurrent, strconv.Itoa(n))
}

// WithHedgeAfter sets HEDGE_AFTER_MS: a GET or HEAD not answered by then is
// sent once more. The default, 0, is never.
func WithHedgeAfter(d time.Duration) Option {
	return option("WithHedgeAfter", keyHedgeAfter, millis(d))
}

// WithEndpoints sets ENDPOINTS: the host:port addresses to dial for the base
// URL, or "dns" for every address of its host.
func WithEndpoints(addresses ...string) Option {
	return option("WithEndpoints", keyEndpoints, strings.Join(addresses, ","))
}

// WithMaxConnAge sets MAX_CONN_AGE_MS, past which a connection is retired
// between calls. The default is two minutes, and 0 is never.
func WithMaxConnAge(d time.Duration) Option {
	return option("WithMaxConnAge", keyMaxConnAge, millis(d))
}

// WithMaxResponseBytes sets MAX_RESPONSE_BYTES, the most that the five verbs
// read, counted after decompression. The default is 32 MiB.
func WithMaxResponseBytes(n int) Option {
	return option("WithMaxResponseBytes", keyMaxResponseBytes, strconv.Itoa(n))
}

// WithCacheMaxBytes sets CACHE_MAX_BYTES, the memory for responses to the GETs of
// the five verbs, which are cached as RFC 9111 says. The default, 0, is no cache.
func WithCacheMaxBytes(n int) Option {
	return option("WithCacheMaxBytes", keyCacheMaxBytes, strconv.Itoa(n))
}

// WithH2C sets H2C, which speaks HTTP/2 without TLS to a service that is known to take it.
func WithH2C(on bool) Option { return option("WithH2C", keyH2C, strconv.FormatBool(on)) }

// WithHeaders sets HEADERS, which every call carries unless it has a header of
// the same name. They are treated as secrets.
func WithHeaders(headers map[string]string) Option {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		// No name has a comma or an equals sign, so it is refused and not split.
		items = append(items, strings.NewReplacer(",", "\x00", "=", "\x00").Replace(name)+"="+url.PathEscape(headers[name]))
	}
	return option("WithHeaders", keyHeaders, strings.Join(items, ","))
}

// WithForwardBaggage sets FORWARD_BAGGAGE, which passes the request's W3C baggage on.
func WithForwardBaggage(on bool) Option {
	return option("WithForwardBaggage", keyForwardBaggage, strconv.FormatBool(on))
}

// WithHealthPath sets HEALTH_PATH, which is joined to the base URL and must
// answer 2xx. "off" sends no probes.
func WithHealthPath(path string) Option { return option("WithHealthPath", keyHealthPath, path) }

// WithCritical sets CRITICAL: while this service is down, the app is not ready.
func WithCritical(on bool) Option { return option("WithCritical", keyCritical, strconv.FormatBool(on)) }

// WithCAFile sets TLS_CA_FILE, the only roots that the service's certificate may have.
func WithCAFile(path string) Option { return option("WithCAFile", keyTLSCAFile, path) }

// WithClientCertificate sets TLS_CERT_FILE and TLS_KEY_FILE, for mutual TLS.
func WithClientCertificate(certFile, keyFile string) Option {
	return option("WithClientCertificate", keyTLSCertFile, certFile, keyTLSKeyFile, keyFile)
}

// WithBasicAuth sets AUTH_MODE, BASIC_USER and BASIC_PASS.
func WithBasicAuth(user, password string) Option {
	return option("WithBasicAuth", keyAuthMode, authBasic, keyBasicUser, user, keyBasicPass, password)
}

// WithAPIKey sets AUTH_MODE and API_KEY, which is sent as X-Api-Key by default.
func WithAPIKey(key string) Option {
	return option("WithAPIKey", keyAuthMode, authAPIKey, keyAPIKey, key)
}

// WithAPIKeyHeader sets API_KEY_HEADER, the header that carries the API key.
func WithAPIKeyHeader(name string) Option { return option("WithAPIKeyHeader", keyAPIKeyHeader, name) }

// WithBearerToken sets AUTH_MODE and BEARER_TOKEN.
func WithBearerToken(token string) Option {
	return option("WithBearerToken", keyAuthMode, authBearer, keyBearerToken, token, keyBearerTokenFile, "")
}

// WithBearerTokenFile sets AUTH_MODE and BEARER_TOKEN_FILE. A new token in the
// file is in use within a second.
func WithBearerTokenFile(path string) Option {
	return option("WithBearerTokenFile", keyAuthMode, authBearer, keyBearerToken, "", keyBearerTokenFile, path)
}

// WithForwardedAuth sets AUTH_MODE to forward: each call carries the Authorization
// of the request being served, or fails with [ErrNoAuthorization].
func WithForwardedAuth() Option { return option("WithForwardedAuth", keyAuthMode, authForward) }

// WithSigner has sign called last before each attempt is sent to the service, and
// never for another origin. It may change the request's headers, path and query,
// and read its body through GetBody. If it fails, so does the call, with nothing
// sent. It must be safe for concurrent use. A nil sign removes an earlier one.
func WithSigner(sign func(*http.Request) error) Option {
	return Option{name: "WithSigner", signer: &sign}
}

// WithOAuth sets AUTH_MODE, OAUTH_TOKEN_URL, OAUTH_CLIENT_ID and
// OAUTH_CLIENT_SECRET, for the client credentials grant.
func WithOAuth(tokenURL, clientID, clientSecret string) Option {
	return option("WithOAuth", keyAuthMode, authOAuth, keyOAuthTokenURL, tokenURL, keyOAuthClientID, clientID, keyOAuthClientSecret, clientSecret)
}

// WithOAuthScope sets OAUTH_SCOPE.
func WithOAuthScope(scopes ...string) Option {
	return option("WithOAuthScope", keyOAuthScope, strings.Join(scopes, " "))
}

// WithOAuthAudience sets OAUTH_AUDIENCE.
func WithOAuthAudience(audience string) Option {
	return option("WithOAuthAudience", keyOAuthAudience, audience)
}

// WithOAuthParams sets OAUTH_PARAMS, more parameters for the token request, such
// as RFC 8707's resource.
func WithOAuthParams(params url.Values) Option {
	return option("WithOAuthParams", keyOAuthParams, params.Encode())
}

// WithOAuthStyle sets OAUTH_AUTH_STYLE, where the client's ID and secret go:
// "header" or "body". By default the header is tried first, and what works is kept.
func WithOAuthStyle(style string) Option { return option("WithOAuthStyle", keyOAuthStyle, style) }

// WithoutAuth sets AUTH_MODE to none, whatever credentials the environment holds.
func WithoutAuth() Option { return option("WithoutAuth", keyAuthMode, authNone) }

// option writes its values as environment variables would, so that one parser reads both.
func option(name string, keysAndValues ...string) Option {
	return Option{name: name, values: func() map[string]string {
		values := map[string]string{}
		for i := 0; i < len(keysAndValues); i += 2 {
			values[keysAndValues[i]] = keysAndValues[i+1]
		}
		return values
	}}
}

func millis(d time.Duration) string {
	count := d.Milliseconds()
	if rest := d % time.Millisecond; rest != 0 {
		count += int64(rest / rest.Abs())
	}
	return strconv.FormatInt(count, 10)
}

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}

func lastSigner(options []Option) func(*http.Request) error {
	for _, option := range slices.Backward(options) {
		if option.signer != nil {
			return *option.signer
		}
	}
	return nil
}

// newReader reads each setting from its last option, or else from fallback. It
// also returns the func that gives a setting's text.
func newReader(prefix string, options []Option, fallback func(key string) string) (r *setting.Reader, get func(key string) string) {
	values, setBy := map[string]string{}, map[string]string{}
	for _, option := range options {
		if option.values == nil {
			continue
		}
		for key, value := range option.values() {
			values[key], setBy[key] = value, option.name
		}
	}
	get = func(key string) string {
		if value, ok := values[key]; ok {
			return value
		}
		return fallback(key)
	}
	r = setting.NewReader(get)
	r.Label = func(key string) string {
		if name := setBy[key]; name != "" {
			return prefix + key + " (set by service." + name + ")"
		}
		return prefix + key
	}
	return r, get
}
