package zero

import (
	"errors"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/zero/zero/health"
	"github.com/zero/zero/internal/content"
	"github.com/zero/zero/internal/routing"
	"github.com/zero/zero/metrics"
)

// unmatchedPattern labels static files and unknown paths in the metrics.
const unmatchedPattern = "unmatched"

// routes holds the app's routes and those that zero serves itself.
type routes struct {
	table      *routing.Table[route]
	added      []*route
	use        []func(http.Handler) http.Handler
	chain      func() http.Handler // built when the app starts or first serves, as Use is then over
	chainBuilt atomic.Bool

	probes    map[string]*route
	metrics   *route // nil if it has a port of its own
	apiDocs   *route
	openAPI   func() (*content.File, error) // nil unless the document is generated
	unmatched *route
	notFound  Handler // nil for the usual error
}

func (a *App) initRoutes() {
	a.routes = routes{
		table: routing.NewTable[route](),
		chain: sync.OnceValue(func() http.Handler {
			a.routes.chainBuilt.Store(true)
			return a.buildChain()
		}),
		probes:    map[string]*route{},
		apiDocs:   a.newRoute(unmatchedPattern, a.serveAPIDocs),
		unmatched: a.newRoute(unmatchedPattern, a.serveUnmatched),
	}
	for path, probe := range map[string]http.HandlerFunc{health.ReadyPath: a.health.Ready, health.LivePath: a.health.Live, health.StartupPath: a.health.Startup} {
		a.routes.probes[path] = a.newRoute(path, readOnly(probe))
		a.routes.probes[path].Timeout = 0 // the checks have a limit of their own
	}
	if a.settings.metricsPort == noPort {
		a.routes.metrics = a.newRoute(metrics.Path, readOnly(a.scrape))
	}
}

func (r *routes) isMetrics(path string) bool { return r.metrics != nil && path == metrics.Path }

// ErrorWriter returns what [WithErrorWriter] set, or nil for {"error":"message"}.
func (a *App) ErrorWriter() ErrorWriter { return a.options.errorWriter }

func (a *App) serveUnmatched(ctx *Context) error {
	if allowed := a.routes.table.Allowed(ctx.state.match.Path); allowed != nil {
		return methodNotAllowed(ctx, allowed...)
	}
	if err := a.serveStatic(ctx); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if a.routes.notFound == nil {
		return NewError(http.StatusNotFound, "")
	}
	ctx.setDefaultStatus(http.StatusNotFound)
	return a.routes.notFound(ctx)
}

// NotFound answers the requests that no route or static file does. Its status is
// 404 unless it sets another, redirects or sends a file. Call it before the app serves.
func (a *App) NotFound(handler Handler) { a.routes.notFound = handler }

func readOnly(handler http.Handler) Handler {
	return func(ctx *Context) error {
		if !isGetOrHead(ctx.request.Method) {
			return methodNotAllowed(ctx, http.MethodGet, http.MethodHead)
		}
		handler.ServeHTTP(ctx.Response(), ctx.request)
		return nil
	}
}

func isGetOrHead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

func methodNotAllowed(ctx *Context, allowed ...string) error {
	ctx.Response().Header().Set("Allow", strings.Join(allowed, ", "))
	return NewError(http.StatusMethodNotAllowed, "")
}
