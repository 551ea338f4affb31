package zero

import (
	"net/http"
	"strings"
	"sync"

	"github.com/zero/zero/health"
	"github.com/zero/zero/internal/routing"
	"github.com/zero/zero/metrics"
)

// unmatchedPattern labels static files and unknown paths in the metrics.
const unmatchedPattern = "unmatched"

// routes holds the app's routes and those that zero serves itself.
type routes struct {
	table *routing.Table[route]
	added []*route
	use   []func(http.Handler) http.Handler
	chain func() http.Handler // built when the app starts or first serves, as Use is then over

	probes    map[string]*route
	metrics   *route // nil if it has a port of its own
	unmatched *route
}

func (a *App) initRoutes() {
	a.routes = routes{
		table:     routing.NewTable[route](),
		chain:     sync.OnceValue(a.buildChain),
		probes:    map[string]*route{},
		unmatched: a.newRoute(unmatchedPattern, a.serveUnmatched),
	}
	for path, probe := range map[string]http.HandlerFunc{health.ReadyPath: a.health.Ready, health.LivePath: a.health.Live, health.StartupPath: a.health.Startup} {
		a.routes.probes[path] = a.newRoute(path, readOnly(probe))
		a.routes.probes[path].timeout = 0 // the checks have a limit of their own
	}
	if a.settings.metricsPort == noPort {
		a.routes.metrics = a.newRoute(metrics.Path, readOnly(a.scrape))
	}
}

func (r *routes) isMetrics(path string) bool { return r.metrics != nil && path == metrics.Path }

func (a *App) serveUnmatched(ctx *Context) error {
	if allowed := a.routes.table.Allowed(ctx.state.match.Path); allowed != nil {
		return methodNotAllowed(ctx, allowed...)
	}
	if a.static == nil {
		return NewError(http.StatusNotFound, "")
	}
	return notFoundIfMissing(a.static.Serve(ctx.Response(), ctx.request))
}

func readOnly(handler http.Handler) Handler {
	return func(ctx *Context) error {
		if ctx.request.Method != http.MethodGet && ctx.request.Method != http.MethodHead {
			return methodNotAllowed(ctx, http.MethodGet, http.MethodHead)
		}
		handler.ServeHTTP(ctx.Response(), ctx.request)
		return nil
	}
}

func methodNotAllowed(ctx *Context, allowed ...string) error {
	ctx.Response().Header().Set("Allow", strings.Join(allowed, ", "))
	return NewError(http.StatusMethodNotAllowed, "")
}
