package zero

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/metrics"
)

// A Route describes one route. A [RouteOption] changes it as it is added, and
// [App.Routes] returns copies.
type Route struct {
	// Method is "*" for a mount, and Pattern includes the group's prefix. An
	// option may read them, and cannot change them.
	Method, Pattern string

	Timeout     time.Duration // 0 is no limit
	MaxBodySize int64         // 0 is no limit
	Public      bool
	Scopes      []string   // the caller needs them all
	Roles       [][]string // the caller needs one from each list

	// Anonymous is set by zero, after the options, if neither AUTH_MODE nor any
	// middleware of Use or a Group comes before the route's own Middleware.
	Anonymous bool

	// Middleware runs in order, after the group's and after Scopes and Roles
	// have been checked.
	Middleware []func(http.Handler) http.Handler
	// Metadata is for other packages. As with a context's values, a key should
	// be of a type that its package does not export.
	Metadata map[any]any
}

// A RouteOption changes one route. Any package may write one.
type RouteOption func(*Route)

// Timeout replaces ZERO_REQUEST_TIMEOUT_MS for a route. Zero lifts the limit.
func Timeout(d time.Duration) RouteOption { return func(r *Route) { r.Timeout = d } }

// MaxBodySize replaces ZERO_HTTP_MAX_BODY_SIZE for a route. Zero lifts the limit.
func MaxBodySize(n int64) RouteOption { return func(r *Route) { r.MaxBodySize = n } }

// Public exempts a route from AUTH_MODE and RBAC_CONFIG. The request must be
// for that route as it arrives, before any middleware rewrites its path.
func Public() RouteOption { return func(r *Route) { r.Public = true } }

// Middleware adds to [Route.Middleware].
func Middleware(middleware ...func(http.Handler) http.Handler) RouteOption {
	return func(r *Route) { r.Middleware = append(r.Middleware, middleware...) }
}

func (r Route) clone() Route {
	r.Scopes, r.Middleware, r.Metadata = slices.Clone(r.Scopes), slices.Clone(r.Middleware), maps.Clone(r.Metadata)
	r.Roles = slices.Clone(r.Roles)
	for i, anyOf := range r.Roles {
		r.Roles[i] = slices.Clone(anyOf)
	}
	return r
}

// A route is a Route that is ready to serve.
type route struct {
	Route
	handler    Handler
	chain      http.Handler // all that follows enterRoute
	grouped    bool         // the chain starts with a group's middleware
	secretPath bool         // the pattern is logged in place of the path
	latency    *metrics.Latency
}

func (a *App) newRoute(pattern string, handler Handler) *route {
	return &route{
		Route:      Route{Pattern: pattern, Timeout: a.settings.requestTimeout, MaxBodySize: a.settings.maxBodySize},
		handler:    handler,
		secretPath: redact.HasSecretParam(pattern),
		chain:      http.HandlerFunc(runHandler),
		latency:    metrics.NewLatency(a.latencies.MustCurryWith(prometheus.Labels{"path": pattern})),
	}
}
