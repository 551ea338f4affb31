package zero

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/metrics"
)

// A route is a handler with its limits and its metric.
type route struct {
	pattern     string
	handler     Handler
	chain       http.Handler // the group's middleware, then runHandler
	timeout     time.Duration
	maxBodySize int64
	public      bool
	latency     *metrics.Latency
}

func (a *App) newRoute(pattern string, handler Handler) *route {
	return &route{
		pattern: pattern, handler: handler, chain: http.HandlerFunc(runHandler),
		timeout: a.settings.requestTimeout, maxBodySize: a.settings.maxBodySize,
		latency: metrics.NewLatency(a.latencies.MustCurryWith(prometheus.Labels{"path": pattern})),
	}
}
