package zero

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/internal/errorreply"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/metrics"
)

// A route is a handler with its limits and its metric.
type route struct {
	pattern     string
	handler     Handler
	entry       http.Handler // the group's middleware, then run
	timeout     time.Duration
	maxBodySize int64
	public      bool
	latency     *metrics.Latency
}

func (a *App) newRoute(pattern string, handler Handler) *route {
	rt := &route{
		pattern: pattern, handler: handler,
		timeout: a.settings.requestTimeout, maxBodySize: a.settings.maxBodySize,
		latency: metrics.NewLatency(a.latencies.MustCurryWith(prometheus.Labels{"path": pattern})),
	}
	rt.entry = http.HandlerFunc(rt.run)
	return rt
}

func (rt *route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := exchangeOf(r)
	x.route.Store(rt)
	if x.body != nil {
		x.body.limit(rt.maxBodySize, x.deadline(rt.timeout))
	}
	rt.entry.ServeHTTP(w, r)
}

// run calls the handler and answers for it if it fails.
func (rt *route) run(w http.ResponseWriter, r *http.Request) {
	x := exchangeOf(r)
	ctx := newContext(x, w, r, x.deadline(rt.timeout))
	defer ctx.end()
	var before errorreply.Planned
	if header := w.Header(); len(header) > 1 { // more than the correlation ID
		before = errorreply.Note(header)
	}
	handler := rt.handler
	if x.wrongMethod {
		handler = x.app.serveUnmatched
	}
	err := x.body.checkDeclaredSize()
	if err == nil {
		err = panics.Catch(func() error { return handler(ctx) })
	}
	if err == nil {
		err = ctx.completeReply()
	}
	if err != nil {
		x.fail(ctx.response, &before, err)
	}
}
