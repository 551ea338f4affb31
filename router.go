package zero

import (
	"net/http"
	"slices"
	"strings"

	"github.com/zero/zero/internal/routing"
)

// A Handler answers a request through ctx, or returns an error, which becomes
// a status and {"error":"message"}. Only the message of a [NewError] reaches
// the client; the rest goes to the log.
type Handler func(ctx *Context) error

// A Router adds routes under one prefix, behind the same middleware and with
// the same options. An [App] is the Router of the root.
//
// Patterns are chi's: /users/{id}, /users/{id:[0-9]+}, /files/*. A bad pattern
// or a duplicate route panics.
type Router struct {
	app        *App
	prefix     string
	middleware []func(http.Handler) http.Handler
	options    []RouteOption
}

// A RouteGroup is an *App or a *Router. A function that adds routes takes one,
// so that it serves both.
type RouteGroup interface {
	Handle(method, pattern string, handler Handler, opts ...RouteOption)
	Root() *App
}

// Root returns the App that r adds routes to.
func (r *Router) Root() *App { return r.app }

// Get adds a route for GET and HEAD.
func (r *Router) Get(pattern string, handler Handler, opts ...RouteOption) {
	r.Handle(http.MethodGet, pattern, handler, opts...)
}

// Post adds a route for POST.
func (r *Router) Post(pattern string, handler Handler, opts ...RouteOption) {
	r.Handle(http.MethodPost, pattern, handler, opts...)
}

// Put adds a route for PUT.
func (r *Router) Put(pattern string, handler Handler, opts ...RouteOption) {
	r.Handle(http.MethodPut, pattern, handler, opts...)
}

// Patch adds a route for PATCH.
func (r *Router) Patch(pattern string, handler Handler, opts ...RouteOption) {
	r.Handle(http.MethodPatch, pattern, handler, opts...)
}

// Delete adds a route for DELETE.
func (r *Router) Delete(pattern string, handler Handler, opts ...RouteOption) {
	r.Handle(http.MethodDelete, pattern, handler, opts...)
}

// Handle adds a route for any method that chi knows; chi.RegisterMethod adds
// one. A GET route also answers HEAD, unless HEAD has a route of its own.
func (r *Router) Handle(method, pattern string, handler Handler, opts ...RouteOption) {
	if handler == nil {
		panic("zero: the handler of " + pattern + " is nil")
	}
	rt, routes := r.newRoute(strings.ToUpper(method), r.join(pattern), handler, opts), &r.app.routes
	patterns := []string{rt.Pattern}
	if pattern == "/" && r.prefix != "" { // a group's own path, with or without the slash
		patterns = append(patterns, r.prefix)
	}
	for _, pattern := range patterns {
		if routes.probes[pattern] != nil || routes.isMetrics(pattern) {
			panic("zero: " + pattern + " is served by zero itself")
		}
		routes.table.Add(rt.Method, pattern, rt)
	}
	routes.added = append(routes.added, rt)
}

// Mount gives handler every request for prefix and the paths below it, with
// any method that chi knows. A chi router is given the rest of the path and any
// other handler the whole; http.StripPrefix removes the prefix.
func (r *Router) Mount(prefix string, handler http.Handler, opts ...RouteOption) {
	if handler == nil {
		panic("zero: the handler mounted at " + prefix + " is nil")
	}
	prefix = strings.TrimSuffix(r.join(prefix), "/")
	rt := r.newRoute(routing.AnyMethod, prefix+"/*", func(ctx *Context) error {
		handler.ServeHTTP(ctx.Response(), ctx.Request())
		if ctx.response.Started() {
			return nil
		}
		return ctx.Err() // a handler that gave up has no other way to say so
	}, opts)
	r.app.routes.table.Mount(prefix, rt)
	r.app.routes.added = append(r.app.routes.added, rt)
}

// Group returns a Router for the routes under prefix, which may be empty. Its
// middleware runs after r's, and only for those routes.
func (r *Router) Group(prefix string, middleware ...func(http.Handler) http.Handler) *Router {
	checkMiddleware(middleware)
	return &Router{r.app, strings.TrimSuffix(r.join(prefix), "/"), slices.Concat(r.middleware, middleware), r.options}
}

// With returns a Router like r whose routes all get opts, before their own.
func (r *Router) With(opts ...RouteOption) *Router {
	return &Router{r.app, r.prefix, r.middleware, slices.Concat(r.options, opts)}
}

func (r *Router) newRoute(method, pattern string, handler Handler, opts []RouteOption) *route {
	rt := r.app.newRoute(pattern, handler)
	rt.Method, rt.Metadata = method, map[any]any{}
	for _, opt := range slices.Concat(r.options, opts) {
		opt(&rt.Route)
	}
	switch {
	case rt.Method != method || rt.Pattern != pattern:
		panic("zero: an option changed the method or the pattern of route " + pattern)
	case rt.Timeout < 0 || rt.MaxBodySize < 0:
		panic("zero: route " + pattern + " has a negative limit")
	}
	checkMiddleware(rt.Middleware)
	rt.chain, rt.grouped = buildRouteChain(&rt.Route, r.middleware), len(r.middleware) > 0
	rt.Anonymous = (rt.Public || r.app.protection.authenticate == nil) && !rt.grouped && len(r.app.routes.use) == 0
	return rt
}

func (r *Router) join(pattern string) string {
	if pattern != "" && pattern[0] != '/' {
		panic("zero: pattern " + pattern + " must begin with a slash")
	}
	return r.prefix + pattern
}

// Routes lists the routes and mounts, in the order added. It leaves out what
// zero serves itself.
func (a *App) Routes() []Route {
	list := make([]Route, len(a.routes.added))
	for i, rt := range a.routes.added {
		list[i] = rt.clone()
	}
	return list
}

// Use adds stock middleware round every route, mount and static file, but not
// the probes or /metrics. It runs before routing, after authentication, and in
// the order given. Use panics once a route has been added, or the app has started.
func (a *App) Use(middleware ...func(http.Handler) http.Handler) {
	if len(a.routes.added) > 0 {
		panic("zero: Use must come before the first route")
	}
	if a.routes.chainBuilt.Load() {
		panic("zero: Use must come before the app starts or serves")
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
