package service

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/wire"
)

const userAgent = "zero"

// A CallOption changes one call.
type CallOption struct {
	kind        callOptionKind
	name, value string
	timeout     time.Duration
	capture     *Response
}

type callOptionKind int

const (
	paramOption callOptionKind = iota + 1
	queryOption
	headerOption
	timeoutOption
	noRetryOption
	captureOption
)

// Param puts value, escaped, in the place of {name} in the path. In the place
// of {name...} its slashes are kept. An empty value, "." and ".." are refused.
// If name ends in token, secret, password, signature or apiKey, logs, spans and
// errors show the path with its braces in the place of the values.
func Param(name, value string) CallOption {
	return CallOption{kind: paramOption, name: name, value: value}
}

// Query adds name=value, escaped, to the query.
func Query(name, value string) CallOption {
	return CallOption{kind: queryOption, name: name, value: value}
}

// Header adds a header. It is an error to give the one that carries the service's
// own credential, or a Content-Type that contradicts how the body is encoded.
func Header(name, value string) CallOption {
	return CallOption{kind: headerOption, name: name, value: value}
}

// Timeout replaces the service's timeout for each attempt of this call.
func Timeout(d time.Duration) CallOption { return CallOption{kind: timeoutOption, timeout: d} }

// NoRetry turns retries and hedging off for this call.
func NoRetry() CallOption { return CallOption{kind: noRetryOption} }

// A Response is what [Capture] keeps of a response.
type Response struct {
	StatusCode int
	Header     http.Header
}

// Capture stores the status and header of the call's last response in into,
// whatever the status. If no response came, into is zero.
func Capture(into *Response) CallOption { return CallOption{kind: captureOption, capture: into} }

// WithCorrelationID returns a context whose calls send id as X-Correlation-ID.
// An id that is not 1 to 128 printable ASCII characters without spaces is
// replaced by a new one. A handler's context has an ID already.
func WithCorrelationID(ctx context.Context, id string) context.Context {
	return correlation.With(ctx, id)
}

// A call is one request on its way through the pipeline. One goroutine owns it.
type call struct {
	wire.Request
	client  *Client
	scope   *correlation.Scope
	stream  *bodyStream    // the body, if it is a stream
	encoded *buffer.Buffer // holds Body, if that was encoded as JSON

	capture  *Response
	template string // shown in the place of a path that holds a secret
	// signedForCaller, which the cache gives, is set if the signer read the caller's context.
	signedForCaller *atomic.Bool

	originOnly    bool // a redirect may not leave the registered origin
	crossOrigin   bool // a redirect has left the registered origin
	writeAccepted bool // it fetches the result of a write that the service has carried out
	hasParam      bool
	gunzip        bool
	replayed      bool
	attempts      int
	attemptStart  time.Time
	sending       chan<- struct{} // if set, it is closed when the attempt has passed every policy

	endpoint    *endpoint // of this attempt, if the service has several
	tried       *triedEndpoints
	skipBreaker bool // this attempt failed, but another endpoint is healthy

	headerArray [10]wire.Field
}

func (s *Client) newBareCall(ctx context.Context, method string) (*call, error) {
	if reason := s.unusable.Load(); reason != nil {
		return nil, *reason
	}
	if ctx == nil {
		return nil, errors.New("the context is nil")
	}
	c := &call{client: s, scope: correlation.From(ctx)}
	c.Context, c.Method, c.Origin, c.Timeout, c.Header = ctx, method, s.base.origin, s.timeout, c.headerArray[:0]
	if c.scope == nil {
		c.scope = new(correlation.Scope)
		c.scope.Adopt(nil)
	}
	return c, nil
}

func (s *Client) newCall(ctx context.Context, method, path string, options []CallOption) (*call, error) {
	for _, option := range options {
		if option.capture != nil {
			*option.capture = Response{}
		}
	}
	c, err := s.newBareCall(ctx, strings.ToUpper(method))
	if err != nil {
		return nil, err
	}
	for _, option := range options {
		switch option.kind {
		case headerOption:
			field := wire.NewField(option.name, option.value)
			if s.pipeline.credentials.replaces(field) {
				return nil, s.pipeline.credentials.replacedError()
			}
			c.Header = append(c.Header, field)
		case paramOption:
			c.hasParam = true
			if isSecretParam(option.name) {
				c.template = s.base.shownTemplate(path)
			}
		case captureOption:
			if c.capture = option.capture; c.capture == nil {
				return nil, errors.New("service.Capture needs a pointer that is not nil")
			}
		case timeoutOption:
			if c.Timeout = option.timeout; c.Timeout <= 0 {
				return nil, errors.New("service.Timeout must be positive")
			}
		case noRetryOption:
			c.NoRetry = true
		}
	}
	c.addFixedHeaders()
	c.Target, err = s.base.target(path, options)
	return c, err
}

// fork returns a copy for another goroutine.
func (c *call) fork(ctx context.Context) *call {
	forked := *c
	forked.Context, forked.Header = ctx, append(forked.headerArray[:0], c.Header...)
	return &forked
}

func (c *call) add(name, value string) {
	c.Header = append(c.Header, wire.Field{Name: name, Value: value})
}

func (c *call) addAll(header http.Header) {
	for name, values := range header {
		for _, value := range values {
			c.Header = append(c.Header, wire.NewField(name, value))
		}
	}
}

// addRequestHeaders adds the headers that net/http would send for request.
func (c *call) addRequestHeaders(request *http.Request) {
	c.addAll(request.Header)
	if agents, given := request.Header["User-Agent"]; given && len(agents) == 0 {
		c.add("User-Agent", "")
	}
	c.remove("Host")
	if request.Host != "" && request.Host != request.URL.Host {
		c.add("Host", request.Host)
	}
}

func (c *call) remove(name string) {
	c.Header = slices.DeleteFunc(c.Header, func(field wire.Field) bool { return field.Is(name) })
}

func (c *call) set(name, value string) {
	c.remove(name)
	c.add(name, value)
}

// setDefault reports whether it added the header, which it does unless the caller has.
func (c *call) setDefault(name, value string) bool {
	_, has := c.Get(name)
	if !has {
		c.add(name, value)
	}
	return !has
}

func (c *call) addStandardHeaders() {
	c.setDefault("User-Agent", userAgent)
	// A part of a compressed body cannot be decoded.
	if _, ranged := c.Get("Range"); !ranged && c.Method != http.MethodHead && c.setDefault("Accept-Encoding", "gzip") {
		c.gunzip = true
	}
	if !c.crossOrigin {
		c.setDefault(correlation.Header, c.scope.ID)
		c.addBaggage()
	}
}

func (c *call) url() *url.URL {
	u, err := url.ParseRequestURI(c.Target)
	if err != nil {
		u = new(url.URL)
	}
	u.Scheme, u.Host = c.Origin.Scheme, c.Origin.Host
	return u
}

// redactedURL is the call's URL as logs and errors may have it: with no query,
// and none of the path that the base URL or another host supplied.
func (c *call) redactedURL() (origin, path string) {
	base := &c.client.base
	if c.template != "" && !c.crossOrigin {
		return base.redacted, c.template
	}
	path, _, _ = strings.Cut(c.Target, "?")
	if rest, within := strings.CutPrefix(path, base.path); within && !c.crossOrigin && (rest == "" || rest[0] == '/') {
		return base.redacted, rest
	}
	return c.Origin.Scheme + "://" + c.Origin.Host, "/…"
}

// hasTimeFor reports whether the caller's deadline lies beyond a wait.
func (c *call) hasTimeFor(wait time.Duration) bool {
	deadline, ok := c.Context.Deadline()
	return !ok || time.Until(deadline) > wait
}

// sleep waits, or fails as soon as the caller's context ends.
func (c *call) sleep(wait time.Duration) error {
	if err := delay.Sleep(c.Context, wait); err != nil {
		return c.fail(err)
	}
	return nil
}
