package zero

import (
	"cmp"
	"time"

	"github.com/zero/zero/internal/setting"
)

const (
	defaultRequestTimeout = 30 * time.Second
	// defaultIdleTimeout outlasts the 60 s of AWS's load balancer and the 90 s of
	// Go's clients. If the server closed first, a request could meet the close.
	defaultIdleTimeout = 120 * time.Second
	noPort             = -1
)

// settings are the server's own. Those of its protections are in protection.go.
type settings struct {
	name, version     string
	host              string
	port, metricsPort int
	staticDir         string
	staticFallback    string
	requiredKeys      []string

	requestTimeout time.Duration // 0 is no limit, as for maxBodySize
	maxBodySize    int64
	keepAlive      time.Duration
	fastPath, h2c  bool
	// writeTimeout bounds the waits that must end even where requests have no timeout.
	writeTimeout time.Duration

	drainTimeout, shutdownDelay time.Duration
}

func readSettings(r *setting.Reader, opensHTTPPort bool) settings {
	s := settings{
		name:           r.String("APP_NAME", "zero"),
		version:        r.String("APP_VERSION", "dev"),
		host:           r.String("HTTP_HOST", ""),
		port:           r.Int("HTTP_PORT", 8080, 0, 65535),
		metricsPort:    r.Int("METRICS_PORT", noPort, 0, 65535),
		staticDir:      r.String("STATIC_DIR", ""),
		staticFallback: r.String("STATIC_FALLBACK", ""),
		requiredKeys:   r.List("REQUIRED_CONFIG_KEYS"),
		requestTimeout: r.Millis("ZERO_REQUEST_TIMEOUT_MS", defaultRequestTimeout, 0),
		maxBodySize:    int64(r.Int("ZERO_HTTP_MAX_BODY_SIZE", 8<<20, 0, setting.Unbounded)),
		keepAlive:      r.Millis("ZERO_KEEPALIVE_TIMEOUT_MS", defaultIdleTimeout, time.Millisecond),
		fastPath:       r.Bool("ZERO_HTTP_FAST_PATH", true),
		h2c:            r.Bool("HTTP_H2C", false),
		shutdownDelay:  r.Millis("SHUTDOWN_DELAY_MS", 0, 0),
	}
	s.writeTimeout = cmp.Or(s.requestTimeout, defaultRequestTimeout)
	s.drainTimeout = r.Millis("SHUTDOWN_DRAIN_TIMEOUT_MS", s.writeTimeout, 0)
	if opensHTTPPort && s.metricsPort == s.port && s.port != 0 {
		r.Fail("METRICS_PORT", "is the same as HTTP_PORT; leave it unset to serve /metrics there")
	}
	return s
}
