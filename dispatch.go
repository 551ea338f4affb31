package zero

import (
	"cmp"
	"net/http"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"

	"github.com/zero/zero/health"
	"github.com/zero/zero/metrics"
)

// unmatchedPattern labels static files and unknown paths in the metrics.
const unmatchedPattern = "unmatched"

// buildHandler lays out the way of every request but a probe, from the outside in.
func (a *App) buildHandler() http.Handler {
	t := &a.routes
	routed := http.Handler(http.HandlerFunc(t.dispatch))
	if len(t.use) > 0 {
		// Middleware may send the request somewhere that it was not cleared for.
		routed = wrap(a.guard(routed), t.use...)
	}
	return wrap(a.guard(t.divertMetrics(routed)), a.protection.admit...)
}

// guard lets a request through if its route is public or its caller may pass.
func (a *App) guard(next http.Handler) http.Handler {
	if a.protection.authenticate == nil {
		return next
	}
	guarded := wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := exchangeOf(r)
		x.cleared = clearanceOf(r, &x.routing)
		defer removeUploads(r) // authentication made this copy
		next.ServeHTTP(w, r)
	}), a.protection.authenticate, a.protection.authorize)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := exchangeOf(r)
		if to := clearanceOf(r, &x.routing); x.cleared == to || a.routes.isPublic(to.destination) {
			next.ServeHTTP(w, r)
		} else {
			guarded.ServeHTTP(w, r)
		}
	})
}

// A clearance is all that a role rule can depend on.
type clearance struct {
	destination
	requestMethod, requestPath string
}

func clearanceOf(r *http.Request, routing *chi.Context) clearance {
	return clearance{destinationOf(r, routing), r.Method, r.URL.Path}
}

func (t *routeTable) isPublic(to destination) bool {
	if !t.hasPublic || t.metrics != nil && to.path == t.metrics.pattern {
		return false
	}
	rt := t.find(to.method, to.path)
	return rt != nil && rt.public
}

func (t *routeTable) divertMetrics(next http.Handler) http.Handler {
	if t.metrics == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == metrics.Path && r.URL.RawPath == "" {
			t.metrics.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (t *routeTable) dispatch(w http.ResponseWriter, r *http.Request) {
	x := exchangeOf(r)
	to := destinationOf(r, &x.routing)
	x.routing.RoutePath, x.escapedParams = to.path, to.escaped
	t.mux.ServeHTTP(w, r)
}

// initRoutes adds what zero serves itself.
func (a *App) initRoutes() {
	t := &a.routes
	*t = routeTable{mux: chi.NewMux(), byPattern: map[routeKey]*route{}, shapes: map[string][]string{}, handler: sync.OnceValue(a.buildHandler)}
	t.probes = map[string]*route{}
	for path, probe := range map[string]http.HandlerFunc{health.ReadyPath: a.health.Ready, health.LivePath: a.health.Live, health.StartupPath: a.health.Startup} {
		t.probes[path] = a.newRoute(path, readOnly(probe))
		t.probes[path].timeout = 0 // the checks have a limit of their own
	}
	if a.settings.metricsPort == noPort {
		t.metrics = a.newRoute(metrics.Path, readOnly(a.scrape))
	}
	t.unmatched = a.newRoute(unmatchedPattern, a.serveUnmatched)
	t.mux.NotFound(t.unmatched.ServeHTTP)
	t.mux.MethodNotAllowed(t.serveOtherMethod)
}

// serveOtherMethod shows a CORS preflight to the middleware of the route that it asks about.
func (t *routeTable) serveOtherMethod(w http.ResponseWriter, r *http.Request) {
	x, rt := exchangeOf(r), t.unmatched
	if r.Method == http.MethodOptions {
		rt = cmp.Or(t.find(r.Header.Get("Access-Control-Request-Method"), x.routing.RoutePath), rt)
	}
	x.wrongMethod = true
	rt.ServeHTTP(w, r)
}

func (a *App) serveUnmatched(ctx *Context) error {
	if x := ctx.exchange; x.wrongMethod { // chi also says so of a method that it does not know, on any path
		if allowed := a.routes.allowed(x.routing.RoutePath); len(allowed) > 0 {
			return methodNotAllowed(ctx, allowed...)
		}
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
