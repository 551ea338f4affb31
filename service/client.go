// Package service calls other HTTP services, with timeouts, retries, a circuit
// breaker, limits, credentials, load balancing, logs, metrics and traces.
//
// An App makes its clients with AddHTTPService; a program with no App uses
// [New] or a [Registry]. Each setting comes from an [Option], else from the
// environment variable SERVICE_<NAME>_<SETTING>, else from its default.
package service

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/wire"
)

// A Client calls one service. It is safe for concurrent use.
type Client struct {
	name string
	base baseURL
	// unusable, once set, is why every call fails.
	unusable atomic.Pointer[error]

	timeout        time.Duration
	forwardBaggage bool
	headers        []wire.Field
	pipeline       pipeline
	tenancy        *tenancy
}

func newClient(s *settings, shared *tenancy, t *telemetry) (*Client, error) {
	pipeline, err := newPipeline(s, shared.host, t)
	if err != nil {
		return nil, err
	}
	return &Client{
		name: s.name, base: s.base, timeout: s.timeout, forwardBaggage: s.forwardBaggage,
		headers: s.headers, pipeline: pipeline, tenancy: shared,
	}, nil
}

// New returns a client that reads its settings from the process environment, and
// neither logs nor exports metrics. A [Registry] makes clients that do.
func New(name, baseURL string, options ...Option) (*Client, error) {
	return NewRegistry(Host{}).Add(name, baseURL, options...)
}

// Get fetches path and decodes the JSON response into out, which is a pointer,
// the result of [Data], or nil to ignore the body. A [Body] reads another encoding.
// A response that is not 2xx is a [*StatusError]. A 204 leaves out untouched.
//
// The path is joined to the base URL and cannot leave it. Put values into it
// with [Param] and [Query]. It may also be a whole URL within the base URL.
func (s *Client) Get(ctx context.Context, path string, out any, options ...CallOption) error {
	return s.doVerb(ctx, http.MethodGet, path, nil, out, options)
}

// Delete is like [Client.Get] with the method DELETE.
func (s *Client) Delete(ctx context.Context, path string, out any, options ...CallOption) error {
	return s.doVerb(ctx, http.MethodDelete, path, nil, out, options)
}

// Post sends in and decodes the response as [Client.Get] does. A json.RawMessage
// is sent as it is, url.Values as a form, nil as no body, a [Body] in its own
// encoding, and anything else as JSON.
//
// A POST that may have reached the service is retried only if it carries an
// Idempotency-Key header or the service has [WithRetryNonIdempotent].
func (s *Client) Post(ctx context.Context, path string, in, out any, options ...CallOption) error {
	return s.doVerb(ctx, http.MethodPost, path, in, out, options)
}

// Put is like [Client.Post] with the method PUT, which is safe to retry.
func (s *Client) Put(ctx context.Context, path string, in, out any, options ...CallOption) error {
	return s.doVerb(ctx, http.MethodPut, path, in, out, options)
}

// Patch is like [Client.Post] with the method PATCH.
func (s *Client) Patch(ctx context.Context, path string, in, out any, options ...CallOption) error {
	return s.doVerb(ctx, http.MethodPatch, path, in, out, options)
}

func (s *Client) doVerb(ctx context.Context, method, path string, in, out any, options []CallOption) error {
	c, err := s.newCall(ctx, method, path, options)
	if err != nil {
		return s.usageError(method, err)
	}
	return c.send(in, out)
}

// send makes the call as the five verbs do.
func (c *call) send(in, out any) error {
	defer c.releaseBody()
	err := checkOut(out)
	if err == nil {
		err = c.encode(in)
	}
	if err != nil {
		return c.client.usageError(c.Method, err)
	}
	c.setDefault("Accept", accepted(out))
	c.BodyOnly = c.capture == nil
	r, err := c.client.follow(c)
	if err != nil {
		return err
	}
	defer r.discard()
	c.captureResponse(r)
	return c.decode(r, out)
}

func (c *call) captureResponse(r response) {
	if c.capture != nil {
		*c.capture = Response{StatusCode: r.StatusCode, Header: r.callersHeader()}
	}
}

// Do sends body, which may be nil, and returns the response as a stream. As in
// net/http, a status is not an error, the caller must close the response's body,
// and Do closes a body that is an io.Closer.
//
// The timeout runs to the response's headers and then between reads. A
// *bytes.Buffer, *bytes.Reader or *strings.Reader can be sent again by a
// retry; any other body is sent at most once, and in chunks unless a [Header]
// gives its Content-Length.
func (s *Client) Do(ctx context.Context, method, path string, body io.Reader, options ...CallOption) (*http.Response, error) {
	request := describeBody(body)
	c, err := s.newCall(ctx, method, path, options)
	if err == nil {
		err = c.takeLength(request)
	}
	if err != nil {
		closeBody(request)
		return nil, s.usageError(method, err)
	}
	if err := c.adoptBody(request); err != nil {
		return nil, s.usageError(method, err)
	}
	defer c.closeUnreadBody()
	c.Streamed = true
	r, err := s.follow(c)
	if err != nil {
		return nil, err
	}
	c.captureResponse(r)
	r.Request = &http.Request{Method: c.Method, URL: c.url(), Header: http.Header{}} // ours holds credentials
	return r.Response, nil
}

// BreakerState returns "closed", "half-open" or "open". A breaker that is
// turned off is always closed.
func (s *Client) BreakerState() string { return s.pipeline.breaker.state().String() }

// Close ends the client's background work and closes its connections, each as
// soon as it is idle. Later calls fail.
func (s *Client) Close() {
	if s.unusable.CompareAndSwap(nil, new(errClosed)) {
		s.pipeline.close()
	}
}

// Format prints the client's name and address, whatever the verb, and so keeps
// its credentials out of logs.
func (s *Client) Format(w fmt.State, _ rune) {
	fmt.Fprintf(w, "service %s at %s", s.name, s.base.redacted)
}

// usageError names the call in an error that is the program's, not the service's.
func (s *Client) usageError(method string, err error) error {
	return fmt.Errorf("service %s: %s: %w", s.name, method, err)
}
