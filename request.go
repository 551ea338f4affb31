package zero

// This file follows a request from top to bottom: ServeHTTP, the layers that
// every route shares, the route's own, its handler, and the log line.

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/internal/identity"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/requestbody"
	"github.com/zero/zero/internal/response"
	"github.com/zero/zero/internal/routing"
	"github.com/zero/zero/internal/server"
	"github.com/zero/zero/logger"
)

// ServeHTTP answers one request, and logs, counts and traces it.
func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.handler.ServeHTTP(w, r) }

// buildHandler limits writes under a server that is not zero's own.
func (a *App) buildHandler() http.Handler {
	return server.LimitWrites(http.HandlerFunc(a.serveRequest), a.settings.writeTimeout)
}

func (a *App) serveRequest(w http.ResponseWriter, r *http.Request) {
	a.inFlight.Add(1)
	defer a.inFlight.Add(-1)
	s := a.newRequestState(w, r)
	defer s.finish(r, *r.URL)

	var next http.Handler
	if probe := a.routes.probes[r.URL.Path]; probe != nil {
		s.use(probe) // it is never traced, limited or authenticated
		next = probe.chain
	} else {
		s.startSpan()
		s.findRoute(&s.request)
		next = a.routes.chain()
	}
	err := panics.Catch(func() error { next.ServeHTTP(&s.response, &s.request); return nil })
	s.returned = true
	if err != nil {
		s.fail(&s.response, &s.request, new(httperror.ContentHeaders), err)
	}
	if f := s.failure.Load(); f != nil && f.aborted {
		panic(http.ErrAbortHandler) // even if middleware swallowed the first
	}
}

// A requestState is one request from its arrival to its log line, and the
// context that middleware sees. Its parts share one allocation and are never
// reused, so a goroutine that outlives the handler still reads its own values.
type requestState struct {
	context.Context
	app      *App
	start    time.Time
	scope    correlation.Scope
	chi      chi.Context
	request  http.Request
	response response.Writer
	body     *requestbody.Body // nil if there is none
	span     trace.Span        // nil if none is exported

	returned   bool // the chain did not end its goroutine
	match      match
	authorized authzKey // what the request last passed authentication and RBAC_CONFIG as
	// Middleware such as http.TimeoutHandler may run the route on another
	// goroutine, so what finish reads is atomic.
	route   atomic.Pointer[route]
	failure atomic.Pointer[failure]

	idHeader, patterns [1]string // backing arrays
}

func (a *App) newRequestState(w http.ResponseWriter, r *http.Request) *requestState {
	s := &requestState{Context: r.Context(), app: a, start: time.Now(), body: requestbody.New(w, r)}
	s.scope.Adopt(r.Header)
	s.chi.Routes, s.chi.RoutePatterns = a.routes.table.Tree(), s.patterns[:0]
	s.request = *r.WithContext(s)
	s.response.Init(w)
	if s.body != nil {
		s.body.SetLimits(a.settings.maxBodySize, s.deadline(a.settings.requestTimeout))
		s.request.Body = s.body
	}

	s.idHeader[0] = s.scope.ID
	if header := s.response.PeekHeader(); header != nil { // it replaces an outer handler's
		header[correlation.Header] = s.idHeader[:]
	} else {
		response.SetDefaultHeader(w, correlation.Header, s.idHeader[:])
	}
	if a.lifecycle.closing.Load() {
		w.Header().Set("Connection", "close")
	}
	return s
}

type requestStateKey struct{}

func (s *requestState) Value(key any) any {
	switch key.(type) {
	case requestStateKey, httperror.WriterKey:
		return s
	case correlation.Key:
		return &s.scope
	}
	if key == chi.RouteCtxKey {
		return &s.chi // finding one here, a mounted chi router takes none from its pool
	}
	return s.Context.Value(key)
}

func stateOf(r *http.Request) *requestState {
	s, ok := r.Context().Value(requestStateKey{}).(*requestState)
	if !ok {
		panic("zero: middleware replaced the request's context with one that is not derived from it")
	}
	return s
}

// deadline is when a timeout, counted from the request's arrival, ends. It is
// zero for none.
func (s *requestState) deadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return s.start.Add(timeout)
}

// A match is where a request is going.
type match struct {
	routing.Match[route]
	// via gives the middleware, the limits and the metric, and endpoint gives the
	// permissions and the handler. They differ only for a CORS preflight, which is shown to the
	// middleware of the route that it asks about.
	via, endpoint *route
}

// findRoute searches again only if middleware has changed the method or path.
func (s *requestState) findRoute(r *http.Request) *match {
	routes, target := &s.app.routes, routing.TargetOf(r, &s.chi)
	if target == s.match.Target {
		return &s.match
	}
	s.match.Match = routes.table.Find(target)
	switch found := s.match.Route; {
	case routes.isMetrics(target.Path) && s.match.endpoint == nil: // as it arrived, not as rewritten
		s.use(routes.metrics)
	case s.app.servesAPIDocs(target, found):
		s.use(routes.apiDocs)
	case found != nil:
		s.use(found)
	default:
		s.use(routes.unmatched)
		if r.Method != http.MethodOptions {
			break
		}
		target.Method = r.Header.Get("Access-Control-Request-Method")
		if asked := routes.table.Find(target).Route; asked != nil {
			s.match.via = asked
			s.route.Store(asked)
		}
	}
	return &s.match
}

func (s *requestState) use(rt *route) {
	s.match.via, s.match.endpoint = rt, rt
	s.route.Store(rt)
}

// buildChain lays out the layers that all routes share, from the outside in.
// One that is turned off is not there.
func (a *App) buildChain() http.Handler {
	chain := http.Handler(http.HandlerFunc(enterRoute))
	if use := a.routes.use; len(use) > 0 {
		// Middleware may send the request somewhere that it was not authorized for.
		chain = exceptMetrics(wrap(a.authorize(chain), use...))
	}
	return wrap(a.authorize(chain), a.protection.admit...)
}

// An authzKey is all that a role rule can depend on.
type authzKey struct {
	routing.Target
	method, path string
}

// authorize lets a request through if its route is public or its caller may pass.
func (a *App) authorize(next http.Handler) http.Handler {
	if a.protection.authenticate == nil {
		return next
	}
	keyOf := func(r *http.Request, s *requestState) authzKey {
		return authzKey{s.findRoute(r).Target, r.Method, r.URL.Path}
	}
	checked := wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := stateOf(r)
		s.authorized = keyOf(r, s)
		defer removeUploads(r) // authentication made this copy
		next.ServeHTTP(w, r)
	}), a.protection.authenticate, a.protection.authorize)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s := stateOf(r); s.authorized == keyOf(r, s) || s.match.endpoint.Public {
			next.ServeHTTP(w, r)
		} else {
			checked.ServeHTTP(w, r)
		}
	})
}

// exceptMetrics keeps /metrics out of the app's own middleware.
func exceptMetrics(middleware http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s := stateOf(r); s.match.endpoint == s.app.routes.metrics {
			enterRoute(w, r)
		} else {
			middleware.ServeHTTP(w, r)
		}
	})
}

// enterRoute applies the route's limits, and goes on to its middleware.
func enterRoute(w http.ResponseWriter, r *http.Request) {
	s := stateOf(r)
	m := s.findRoute(r)
	m.Apply(r, &s.chi)
	if s.body != nil {
		s.body.SetLimits(m.via.MaxBodySize, s.deadline(m.via.Timeout))
	}
	m.via.chain.ServeHTTP(w, r)
}

// buildRouteChain lays out one route's own layers, from the outside in.
func buildRouteChain(rt *Route, group []func(http.Handler) http.Handler) http.Handler {
	chain := wrap(http.HandlerFunc(runHandler), rt.Middleware...)
	if rt.needsPermission() {
		chain = requirePermission(chain) // within the group's middleware, which may authenticate
	}
	return wrap(chain, group...)
}

func requirePermission(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m := &stateOf(r).match; m.via != m.endpoint {
			runHandler(w, r) // a preflight has passed no check, so it skips the route's own middleware
		} else if err := m.endpoint.checkPermission(identity.FromContext(r.Context()), w.Header()); err != nil {
			WriteError(w, r, err)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

// runHandler ends every route's chain. It answers for a handler that fails.
func runHandler(w http.ResponseWriter, r *http.Request) {
	s := stateOf(r)
	ctx := newContext(s, w, r)
	defer ctx.end()
	var before httperror.ContentHeaders
	if header := ctx.response.PeekHeader(); len(header) > 1 { // more than the correlation ID
		before = httperror.Save(header)
	}
	err := s.body.CheckSize()
	if err == nil {
		err = panics.Catch(func() error { return s.match.endpoint.handler(ctx) })
	}
	if err == nil {
		err = ctx.completeResponse()
	}
	if err != nil {
		s.fail(ctx.response, r, &before, err)
	}
}

// fail answers with err. If the response has started, it aborts the connection
// instead, so that the client can detect the truncation.
func (s *requestState) fail(w *response.Writer, r *http.Request, before *httperror.ContentHeaders, err error) {
	if earlier := s.failure.Load(); earlier != nil && earlier.aborted {
		return // this is that abort on its way out
	}
	if w != &s.response && errors.Is(err, http.ErrHandlerTimeout) && s.response.Started() {
		return // http.TimeoutHandler has answered, and that response is whole
	}
	if p, ok := errors.AsType[*panics.Error](err); ok {
		p.Log(s.app.log.For(s.scope.ID))
	}
	f := s.classify(err)
	f.aborted = errors.Is(err, http.ErrAbortHandler) || w.Respond(f.response.status, func(w http.ResponseWriter) {
		before.Restore(w.Header())
		s.app.writeFailure(w, r, f)
	}) != nil
	s.failure.Store(f)
	if f.aborted {
		w.FlushTruncated(&s.request)
		panic(http.ErrAbortHandler)
	}
}

// finish records the request as it arrived, whatever middleware made of it.
func (s *requestState) finish(r *http.Request, target url.URL) {
	line := logger.Access{CorrelationID: s.scope.ID, Method: r.Method, Path: target.EscapedPath()}
	line.Status, line.Err = s.outcome(s.response.Close())
	s.body.Finish(s.app.settings.writeTimeout)
	removeUploads(&s.request)
	if line.Status >= http.StatusInternalServerError {
		line.Level = zapcore.ErrorLevel
	}
	line.Duration = time.Since(s.start)
	line.End = s.start.Add(line.Duration)

	rt := s.route.Load()
	if rt.secretPath {
		line.Path = rt.Pattern
	}
	rt.latency.Observe(r.Method, line.Status, line.Duration)
	if s.span != nil {
		if s.app.log.PrintsTraceID(line.Level) {
			line.TraceID = s.span.SpanContext().TraceID().String()
		}
		endServerSpan(s.span, &line, rt.Pattern, r.TLS != nil)
	}
	s.app.log.Access(&line)
}

// outcome gives the status and the error to log. Sent is 0 if no status was written.
func (s *requestState) outcome(sent int) (status int, err error) {
	f := s.failure.Load()
	switch {
	case !s.returned:
		return http.StatusInternalServerError, errGoexit
	case f != nil && (f.aborted || f.response.status == sent || sent == 0):
		// A cut body's 400 reaches only a client that closed no more than its own half.
		if cut, ok := errors.AsType[*requestbody.Error](f.err); ok && cut.Status == http.StatusBadRequest && s.Err() != nil {
			return statusClientClosed, f.err
		}
		return f.response.status, f.err
	case sent != 0:
		return sent, nil
	case errors.Is(s.Err(), context.Canceled):
		return statusClientClosed, nil
	}
	return http.StatusOK, nil
}
