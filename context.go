package zero

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/lazycontext"
	"github.com/zero/zero/internal/query"
	"github.com/zero/zero/internal/response"
	"github.com/zero/zero/middleware"
	"github.com/zero/zero/service"
)

// A Context is a handler's request, its means to answer, and a context.Context.
// It is cancelled when the route's timeout ends, the client leaves, or the
// handler returns. Its values stay its own even then, and context.WithoutCancel
// keeps them, with the correlation ID, for work that must finish.
//
// Its methods are safe for concurrent use.
type Context struct {
	state    *requestState
	request  *http.Request // as middleware left it
	response *response.Writer
	lazy     lazycontext.Context

	mu            sync.Mutex
	ownRequest    *http.Request
	logger        *zap.Logger
	status        int // that Status set
	defaultStatus int // replaces 200, if set
	bound         bool
	returned      bool
	responseErr   error // of a response that never started

	bodyMu sync.Mutex // held while Body reads

	contentType [1]string
}

func newContext(s *requestState, w http.ResponseWriter, r *http.Request) *Context {
	c := &Context{state: s, request: r, response: &s.response}
	c.lazy.Init(r.Context(), s.deadline(s.match.via.Timeout))
	if w != http.ResponseWriter(c.response) { // middleware may hold back what it is given
		c.response = new(response.Writer)
		c.response.Init(w)
	}
	return c
}

type contextKey struct{}

// FromContext returns the Context that ctx derives from, or nil. Through it a
// mounted handler, such as a gRPC method or a GraphQL resolver, reaches the
// caller, the correlation ID, the logger and the services.
func FromContext(ctx context.Context) *Context {
	c, _ := ctx.Value(contextKey{}).(*Context)
	return c
}

// Param returns a parameter of the route's pattern, decoded, or "". The name of
// a trailing wildcard is "*".
func (c *Context) Param(name string) string {
	value := c.state.chi.URLParam(name)
	if c.state.match.Escaped {
		if decoded, err := url.PathUnescape(value); err == nil {
			return decoded
		}
	}
	return value
}

// Query returns the first value of a query parameter, or "". It reads the query
// as a browser does, so a semicolon or a stray percent sign is part of a value.
func (c *Context) Query(name string) string {
	for key, value := range query.Pairs(c.request.URL.RawQuery) {
		if key == name {
			return value
		}
	}
	return ""
}

// Request returns the request, whose context is c.
func (c *Context) Request() *http.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ownRequest == nil {
		c.ownRequest = c.request.WithContext(c)
	}
	return c.ownRequest
}

// Response returns the writer, to set headers or to stream a response.
func (c *Context) Response() http.ResponseWriter { return c.response }

// CorrelationID returns the ID that is on this request's response, log lines and calls.
func (c *Context) CorrelationID() string { return c.state.scope.ID }

// Logger returns a logger whose lines carry the correlation ID.
func (c *Context) Logger() *zap.Logger {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.logger == nil {
		c.logger = c.state.app.log.For(c.CorrelationID())
	}
	return c.logger
}

// GetService returns a registered service's client, as [App.GetService] does.
func (c *Context) GetService(name string) *service.Client { return c.state.app.GetService(name) }

// Caller returns who sent the request, if it was authenticated.
func (c *Context) Caller() (middleware.Caller, bool) { return middleware.CallerFrom(c) }

// ClientIP returns the client's address: the connection's peer or, while that
// is among TRUSTED_PROXIES, the address that it put in X-Forwarded-For.
func (c *Context) ClientIP() netip.Addr { return c.state.app.protection.clientIP(c.request) }

// Deadline implements context.Context.
func (c *Context) Deadline() (deadline time.Time, ok bool) { return c.lazy.Deadline() }

// Done implements context.Context.
func (c *Context) Done() <-chan struct{} { return c.lazy.Done() }

// Err implements context.Context.
func (c *Context) Err() error { return c.lazy.Err() }

// Value implements context.Context, and shows the values that middleware set.
func (c *Context) Value(key any) any {
	if _, ok := key.(contextKey); ok {
		return c
	}
	return c.lazy.Value(key)
}

// end runs when the handler has returned.
func (c *Context) end() {
	c.lazy.Cancel()
	if c.response != &c.state.response {
		c.response.Close()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.returned = true
	removeUploads(c.request)
	removeUploads(c.ownRequest)
}
