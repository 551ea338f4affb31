package zero

import (
	"cmp"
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
	"github.com/zero/zero/internal/errorreply"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/logger"
)

// An exchange is one request from its arrival to its log line, and the context
// that middleware sees. Its parts share one allocation and are never reused,
// so a goroutine that outlives the handler still reads its own values.
type exchange struct {
	context.Context
	app      *App
	start    time.Time
	scope    correlation.Scope
	routing  chi.Context
	request  http.Request
	response response
	body     *requestBody // nil if there is none
	span     trace.Span   // nil if none is exported

	cleared       clearance
	escapedParams bool
	wrongMethod   bool // a route is then entered only for the sake of its middleware
	// Middleware such as http.TimeoutHandler may run the route on another goroutine.
	route   atomic.Pointer[route]
	failure atomic.Pointer[failure]

	idHeader, patternRoom [1]string
}

type exchangeKey struct{}

func (x *exchange) Value(key any) any {
	switch key.(type) {
	case exchangeKey:
		return x
	case correlation.Key:
		return &x.scope
	}
	if key == chi.RouteCtxKey {
		return &x.routing // finding one here, chi takes none from its pool
	}
	return x.Context.Value(key)
}

func exchangeOf(r *http.Request) *exchange {
	x, ok := r.Context().Value(exchangeKey{}).(*exchange)
	if !ok {
		panic("zero: middleware replaced the request's context with one that is not derived from it")
	}
	return x
}

// ServeHTTP answers one request, and logs, counts and traces it.
func (a *App) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.inFlight.Add(1)
	defer a.inFlight.Add(-1)
	var handler http.Handler
	probe := a.routes.probes[r.URL.Path]
	if handler = probe; probe == nil {
		handler = a.routes.handler()
	}
	x := a.newExchange(w, r, probe == nil)
	defer x.finish(r, *r.URL)
	if err := panics.Catch(func() error { handler.ServeHTTP(&x.response, &x.request); return nil }); err != nil {
		x.fail(&x.response, new(errorreply.Planned), err)
	}
	if f := x.failure.Load(); f != nil && f.aborted {
		panic(http.ErrAbortHandler) // even if middleware swallowed the first
	}
}

func (a *App) newExchange(w http.ResponseWriter, r *http.Request, traced bool) *exchange {
	x := &exchange{Context: r.Context(), app: a, start: time.Now()}
	x.scope.Adopt(r.Header)
	if a.tracer != nil && traced {
		x.Context, x.span = startServerSpan(a.tracer, r)
	}
	x.routing.Routes, x.routing.RoutePatterns = a.routes.mux, x.patternRoom[:0]
	x.request = *r.WithContext(x)
	x.response.writer, x.response.patience = w, a.settings.writeTimeout
	if r.ContentLength != 0 && r.Body != nil {
		x.body = &requestBody{source: r.Body, declared: r.ContentLength, connection: w}
		x.body.limit(a.settings.maxBodySize, x.deadline(a.settings.requestTimeout))
		x.request.Body = x.body
	}

	header := w.Header()
	x.idHeader[0] = x.scope.ID
	header[correlation.Header] = x.idHeader[:]
	if a.lifecycle.closing.Load() {
		header.Set("Connection", "close")
	}
	return x
}

// deadline is when a timeout, counted from the request's arrival, ends. It is
// zero for none.
func (x *exchange) deadline(timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return x.start.Add(timeout)
}

// finish records the request as it arrived, whatever middleware made of it.
func (x *exchange) finish(r *http.Request, target url.URL) {
	a := x.app
	line := logger.Access{CorrelationID: x.scope.ID, Method: r.Method, Path: target.EscapedPath(), Status: x.response.close()}
	x.body.finish(a.settings.writeTimeout)
	removeUploads(&x.request)
	if f := x.failure.Load(); f != nil && (f.aborted || f.status == line.Status || line.Status == 0) {
		if line.Status, line.Err = f.status, f.err; errors.Is(f.err, errBodyCut) && x.Err() != nil {
			line.Status = statusClientClosed // its 400 is for a client that closed only its own half
		}
	} else if line.Status == 0 {
		if line.Status = http.StatusOK; errors.Is(x.Err(), context.Canceled) {
			line.Status = statusClientClosed
		}
	}
	if line.Status >= http.StatusInternalServerError {
		line.Level = zapcore.ErrorLevel
	}

	rt := x.route.Load()
	if rt == nil { // it was answered before routing
		rt = cmp.Or(a.routes.find(r.Method, destinationOf(r, new(chi.Context)).path), a.routes.unmatched)
	}
	line.Duration = time.Since(x.start)
	line.End = x.start.Add(line.Duration)
	rt.latency.Observe(r.Method, line.Status, line.Duration)
	if x.span != nil {
		line.TraceID = x.span.SpanContext().TraceID().String()
		endServerSpan(x.span, &line, rt.pattern, r.TLS != nil)
	}
	a.log.Access(&line)
}
