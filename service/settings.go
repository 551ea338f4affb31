package service

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/setting"
	"github.com/zero/zero/internal/wire"
)

// The keys follow SERVICE_<NAME>_. The read methods below give each its default and range.
const (
	keyTimeout            = "TIMEOUT_MS"
	keyMaxRetries         = "MAX_RETRIES"
	keyRetryBase          = "RETRY_BASE_MS"
	keyRetryBackoff       = "RETRY_BACKOFF"
	keyRetryMaxWait       = "RETRY_MAX_WAIT_MS"
	keyRetryBudget        = "RETRY_BUDGET_PERCENT"
	keyRetryNonIdempotent = "RETRY_NON_IDEMPOTENT"
	keyIdempotencyKeys    = "IDEMPOTENCY_KEYS"
	keyBreakerMode        = "CB_MODE"
	keyBreakerThreshold   = "CB_FAILURE_THRESHOLD"
	keyBreakerCooldown    = "CB_COOLDOWN_MS"
	keyBreakerTrials      = "CB_HALF_OPEN_TRIALS"
	keyRateLimit          = "RATE_LIMIT"
	keyRateLimitWindow    = "RATE_LIMIT_WINDOW_MS"
	keyRateLimitWait      = "RATE_LIMIT_WAIT_MS"
	keyRateLimitStore     = "RATE_LIMIT_STORE"
	keyMaxConcurrent      = "MAX_CONCURRENT"
	keyHedgeAfter         = "HEDGE_AFTER_MS"
	keyEndpoints          = "ENDPOINTS"
	keyMaxConnAge         = "MAX_CONN_AGE_MS"
	keyMaxResponseBytes   = "MAX_RESPONSE_BYTES"
	keyCacheMaxBytes      = "CACHE_MAX_BYTES"
	keyH2C                = "H2C"
	keyForwardBaggage     = "FORWARD_BAGGAGE"
	keyHealthPath         = "HEALTH_PATH"
	keyCritical           = "CRITICAL"
	keyTLSCAFile          = "TLS_CA_FILE"
	keyTLSCertFile        = "TLS_CERT_FILE"
	keyTLSKeyFile         = "TLS_KEY_FILE"
)

const (
	breakerModeTransport    = "transport"
	breakerModeStrict       = "strict"
	defaultBreakerThreshold = 5
	endpointsFromDNS        = "dns"
)

type settings struct {
	name      string
	base      baseURL
	label     func(key string) string // names a key, or the option that set it, in errors
	entries   []setting.Entry
	inherited map[string]string // the text of the settings that tenants start from
	quotaName string            // of the rate limit in a shared store

	timeout          time.Duration
	retry            retrySettings
	breaker          breakerSettings
	rateLimit        rateLimitSettings
	maxConcurrent    int
	hedgeAfter       time.Duration
	endpoints        []string
	maxConnAge       time.Duration
	maxIdleTime      time.Duration // 0 for the transport's own
	maxResponseBytes int
	cacheMaxBytes    int
	h2c              bool
	headers          []wire.Field
	signer           func(*http.Request) error
	forwardBaggage   bool
	idempotencyKeys  bool
	auth             authSettings
	tls              tlsSettings
	health           healthSettings
}

type retrySettings struct {
	max, budgetPercent         int
	base, maxWait              time.Duration
	exponential, nonIdempotent bool
}

type breakerSettings struct {
	strict            bool // a 5xx is a failure, and a trial that hangs holds its place
	threshold, trials int
	cooldown          time.Duration
}

type rateLimitSettings struct {
	limit        int
	window, wait time.Duration
	shared       bool
}

type tlsSettings struct{ caFile, certFile, keyFile string }

type healthSettings struct {
	target        string // empty for the default path
	off, critical bool
}

// keyPrefix turns auth-service into SERVICE_AUTH_SERVICE_.
func keyPrefix(name string) string {
	return "SERVICE_" + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name)) + "_"
}

func readSettings(name, rawURL string, options []Option, host *Host) (*settings, error) {
	prefix := keyPrefix(name)
	return readSettingsFrom(func(key string) string { return host.get(prefix + key) }, name, rawURL, options, host)
}

// readSettingsFrom takes each setting that no option gives from fallback.
func readSettingsFrom(fallback func(key string) string, name, rawURL string, options []Option, host *Host) (*settings, error) {
	u, err := parseURL(rawURL)
	if err != nil {
		return nil, fmt.Errorf("the base URL %w", err)
	}
	r, get := newReader(keyPrefix(name), options, fallback)
	s := &settings{name: name, base: newBaseURL(u), label: r.Label, quotaName: "service:" + name, signer: lastSigner(options), inherited: map[string]string{}}
	for _, key := range inheritedKeys {
		s.inherited[key] = get(key)
	}
	s.timeout = r.Millis(keyTimeout, 10*time.Second, time.Millisecond)
	s.retry = retrySettings{
		max:           r.Int(keyMaxRetries, 0, 0, 100),
		base:          r.Millis(keyRetryBase, 100*time.Millisecond, 0),
		exponential:   r.Choice(keyRetryBackoff, "linear", "linear", "exponential") == "exponential",
		maxWait:       r.Millis(keyRetryMaxWait, 10*time.Second, 0),
		budgetPercent: r.Int(keyRetryBudget, 0, 0, 100),
		nonIdempotent: r.Bool(keyRetryNonIdempotent, false),
	}
	s.idempotencyKeys = r.Bool(keyIdempotencyKeys, false)
	s.breaker = readBreaker(r, func(key string) bool { return strings.TrimSpace(get(key)) != "" })
	s.rateLimit = rateLimitSettings{
		limit:  r.Int(keyRateLimit, 0, 0, setting.Unbounded),
		window: r.Millis(keyRateLimitWindow, time.Minute, time.Millisecond),
		wait:   r.Millis(keyRateLimitWait, 0, 0),
		shared: r.Choice(keyRateLimitStore, "memory", "memory", "redis") == "redis",
	}
	if s.rateLimit.shared && host.Store == nil {
		r.Fail(keyRateLimitStore, "is redis, but the app has no store: pass zero.WithStore(redisstore.New()) to zero.New")
	}
	s.maxConcurrent = r.Int(keyMaxConcurrent, 0, 0, 1<<30)
	s.hedgeAfter = r.Millis(keyHedgeAfter, 0, 0)
	s.maxConnAge = r.Millis(keyMaxConnAge, 2*time.Minute, 0)
	s.maxResponseBytes = r.Int(keyMaxResponseBytes, 32<<20, 1, setting.Unbounded)
	s.forwardBaggage = r.Bool(keyForwardBaggage, false)
	s.cacheMaxBytes = r.Int(keyCacheMaxBytes, 0, 0, setting.Unbounded)
	s.h2c = r.Bool(keyH2C, false)
	if s.h2c && u.Scheme != "http" {
		r.Fail(keyH2C, "is set, but the base URL is https, where HTTP/2 needs no setting")
	}
	s.auth = readAuth(r, u.User)
	s.headers = readHeaders(r, s.auth.header())
	s.readEndpoints(r)
	s.readTLS(r)
	s.readHealth(r)
	s.entries = r.Entries()
	return s, r.Err()
}

// readBreaker makes a breaker that somebody configured strict. One that nobody
// asked for only keeps calls from piling up, and must not lengthen an outage.
func readBreaker(r *setting.Reader, isSet func(key string) bool) breakerSettings {
	mode := breakerModeTransport
	if slices.ContainsFunc([]string{keyBreakerThreshold, keyBreakerCooldown, keyBreakerTrials}, isSet) {
		mode = breakerModeStrict
	}
	strict := r.Choice(keyBreakerMode, mode, breakerModeTransport, breakerModeStrict) == breakerModeStrict
	cooldown := time.Second
	if strict {
		cooldown = 30 * time.Second
	}
	return breakerSettings{
		strict:    strict,
		threshold: r.Int(keyBreakerThreshold, defaultBreakerThreshold, 0, 1<<30),
		cooldown:  r.Millis(keyBreakerCooldown, cooldown, time.Millisecond),
		trials:    r.Int(keyBreakerTrials, 1, 1, 1<<30),
	}
}

func (s *settings) readEndpoints(r *setting.Reader) {
	s.endpoints = r.List(keyEndpoints)
	if len(s.endpoints) == 1 && strings.EqualFold(s.endpoints[0], endpointsFromDNS) {
		s.endpoints[0] = endpointsFromDNS
		return
	}
	for i, address := range s.endpoints {
		host, port, err := net.SplitHostPort(address)
		if err != nil || host == "" || strings.ContainsAny(host, "/@; \t") || !validPort(port) {
			r.Fail(keyEndpoints, fmt.Sprintf("must be dns or a comma list of host:port, which item %d is not", i+1))
		} else if slices.Index(s.endpoints, address) < i {
			r.Fail(keyEndpoints, fmt.Sprintf("has item %d twice", i+1))
		}
	}
}

func (s *settings) readTLS(r *setting.Reader) {
	s.tls = tlsSettings{caFile: r.String(keyTLSCAFile, ""), certFile: r.String(keyTLSCertFile, ""), keyFile: r.String(keyTLSKeyFile, "")}
	plain := s.base.origin.Scheme != "https" && !strings.HasPrefix(s.auth.tokenURL, "https:")
	switch {
	case s.tls.certFile != "" && s.tls.keyFile == "":
		r.Fail(keyTLSKeyFile, "must be set when "+keyTLSCertFile+" is")
	case s.tls.certFile == "" && s.tls.keyFile != "":
		r.Fail(keyTLSCertFile, "must be set when "+keyTLSKeyFile+" is")
	case plain && s.tls.caFile != "":
		r.Fail(keyTLSCAFile, "is set, but the base URL is not https")
	case plain && s.tls.certFile != "":
		r.Fail(keyTLSCertFile, "is set, but the base URL is not https")
	}
}

func (s *settings) readHealth(r *setting.Reader) {
	path := strings.TrimSpace(r.Secret(keyHealthPath)) // it may have a query
	s.health = healthSettings{off: strings.EqualFold(path, "off"), critical: r.Bool(keyCritical, false)}
	if s.health.off && s.health.critical {
		r.Fail(keyCritical, "cannot be true while "+keyHealthPath+" is off")
	}
	if path != "" && !s.health.off {
		var err error
		if s.health.target, err = s.base.target(path, nil); err != nil {
			r.Fail(keyHealthPath, "is not usable: "+err.Error())
		}
	}
}

// logFields lists the settings in effect, without secrets.
func (s *settings) logFields() []zap.Field {
	fields := []zap.Field{zap.String("url", s.base.redacted)}
	for _, entry := range s.entries {
		switch {
		case entry.Key == keyAuthMode:
			entry.Value = s.auth.mode
		case entry.Key == keyOAuthTokenURL && s.auth.mode == authOAuth:
			entry.Value = redact.URL(s.auth.tokenURL)
		case entry.Key == keyHealthPath && s.health.off:
			entry.Value = "off"
		case entry.Key == keyHealthPath && s.health.target != "":
			entry.Value, _, _ = strings.Cut(strings.TrimPrefix(s.health.target, s.base.path), "?")
		}
		if entry.Value != "" {
			fields = append(fields, zap.String(strings.ToLower(entry.Key), entry.Value))
		}
	}
	return fields
}
