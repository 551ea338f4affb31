package zero

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Handler answers a request through ctx, or returns an error, which becomes
// a status and {"error":"message"}. Only the message of a [NewError] reaches
// the client; the rest goes to the log.
type Handler func(ctx *Context) error

// A Router adds routes under one prefix, behind the same middleware. An [App]
// is the Router of the root.
//
// Patterns are chi's: /users/{id}, /users/{id:[0-9]+}, /files/*. A bad pattern
// or a duplicate route panics.
type Router struct {
	app        *App
	prefix     string
	middleware []func(http.Handler) http.Handler
}

// A RouteOption changes one route.
type RouteOption func(*route)

// Timeout replaces ZERO_REQUEST_TIMEOUT_MS for a route. Zero lifts the limit.
func Timeout(d time.Duration) RouteOption { return func(rt *route) { rt.timeout = d } }

// MaxBodySize replaces ZERO_HTTP_MAX_BODY_SIZE for a route. Zero lifts the limit.
func MaxBodySize(n int64) RouteOption { return func(rt *route) { rt.maxBodySize = n } }

// Public exempts a route from AUTH_MODE and RBAC_CONFIG. The request must be
// for that route as it arrives, before any middleware rewrites its path.
func Public() RouteOption { return func(rt *route) { rt.public = true } }

// Get adds a route for GET and HEAD.
func (r *Router) Get(pattern string, handler Handler, opts ...RouteOption) {
	r.handle(pattern, handler, opts, http.MethodGet)
}

// Post adds a route for POST.
func (r *Router) Post(pattern string, handler Handler, opts ...RouteOption) {
	r.handle(pattern, handler, opts, http.MethodPost)
}

// Put adds a route for PUT.
func (r *Router) Put(pattern string, handler Handler, opts ...RouteOption) {
	r.handle(pattern, handler, opts, http.MethodPut)
}

// Patch adds a route for PATCH.
func (r *Router) Patch(pattern string, handler Handler, opts ...RouteOption) {
	r.handle(pattern, handler, opts, http.MethodPatch)
}

// Delete adds a route for DELETE.
func (r *Router) Delete(pattern string, handler Handler, opts ...RouteOption) {
	r.handle(pattern, handler, opts, http.MethodDelete)
}

// Group returns a Router for the routes under prefix, which may be empty. Its
// middleware runs after r's, and only for those routes.
func (r *Router) Group(prefix string, middleware ...func(http.Handler) http.Handler) *Router {
	checkMiddleware(middleware)
	return &Router{r.app, strings.TrimSuffix(r.join(prefix), "/"), slices.Concat(r.middleware, middleware)}
}

// Mount gives handler every request for prefix and the paths below it, with
// any method that chi knows. A chi router is given the rest of the path and any
// other handler the whole; http.StripPrefix removes the prefix.
func (r *Router) Mount(prefix string, handler http.Handler, opts ...RouteOption) {
	if handler == nil {
		panic("zero: the handler mounted at " + prefix + " is nil")
	}
	prefix = strings.TrimSuffix(r.join(prefix), "/")
	rt := r.newRoute(prefix+"/*", func(ctx *Context) error {
		handler.ServeHTTP(ctx.Response(), ctx.Request())
		if ctx.response.Started() {
			return nil
		}
		return ctx.Err() // a handler that gave up has no other way to say so
	}, opts)
	r.app.routes.table.Mount(prefix, rt)
}

func (r *Router) handle(pattern string, handler Handler, opts []RouteOption, method string) {
	if handler == nil {
		panic("zero: the handler of " + pattern + " is nil")
	}
	rt := r.newRoute(r.join(pattern), handler, opts)
	patterns := []string{rt.pattern}
	if pattern == "/" && r.prefix != "" { // a group's own path, with or without the slash
		patterns = append(patterns, r.prefix)
	}
	routes := &r.app.routes
	for _, pattern := range patterns {
		if routes.probes[pattern] != nil || routes.isMetrics(pattern) {
			panic("zero: " + pattern + " is served by zero itself")
		}
		routes.table.Add(method, pattern, rt)
	}
}

func (r *Router) newRoute(pattern string, handler Handler, opts []RouteOption) *route {
	rt := r.app.newRoute(pattern, handler)
	for _, opt := range opts {
		opt(rt)
	}
	if rt.timeout < 0 || rt.maxBodySize < 0 {
		panic("zero: route " + pattern + " has a negative limit")
	}
	rt.chain = wrap(rt.chain, r.middleware...)
	r.app.routes.added = append(r.app.routes.added, rt)
	return rt
}

func (r *Router) join(pattern string) string {
	if pattern != "" && pattern[0] != '/' {
		panic("zero: pattern " + pattern + " must begin with a slash")
	}
	return r.prefix + pattern
}

// Use adds stock middleware round every route, mount and static file, but not
// the probes or /metrics. It runs before routing, after authentication, and in
// the order given. Use panics once a route has been added.
func (a *App) Use(middleware ...func(http.Handler) http.Handler) {
	if len(a.routes.added) > 0 {
		panic("zero: Use must come before the first route")
	}
	checkMiddleware(middleware)
	a.routes.use = append(a.routes.use, middleware...)
}

// checkMiddleware catches a constructor whose error was dropped, which would leave routes unguarded.
func checkMiddleware(middleware []func(http.Handler) http.Handler) {
	for _, layer := range middleware {
		if layer == nil {
			panic("zero: a middleware is nil")
		}
	}
}

// wrap puts the layers that are not nil round handler, the first outermost.
func wrap(handler http.Handler, layers ...func(http.Handler) http.Handler) http.Handler {
	for _, layer := range slices.Backward(layers) {
		if layer != nil {
			handler = layer(handler)
		}
	}
	return handler
}
