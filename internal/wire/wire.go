// Package wire sends one HTTP request and returns its response. It follows no
// redirect and decodes no body.
//
// A plain HTTP/1.1 request with a small body is sent on the caller's own
// goroutine (direct.go), which saves the two hand-overs of http.Transport.
// Everything else, such as HTTP/2, proxies and large or streamed bodies, is
// left to http.Transport (standard.go). net/http parses the responses of both,
// except the very plainest (plain_response.go), and one suite of tests holds
// both to the same contract.
package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/delay"
)

const (
	maxIdleConns   = 1024
	maxIdleTime    = 90 * time.Second
	maxHeaderBytes = 1 << 20
	// maxDrain is the most of an unread body that is read to keep its connection.
	maxDrain = 64 << 10
)

var (
	// ErrTimeout means that the Request's Timeout ran out.
	ErrTimeout = errors.New("timed out")
	// ErrUnsent marks a failure that came before any of the request was sent.
	ErrUnsent = errors.New("not sent")
	// ErrSource marks a failure of the Request's Stream, which is not the
	// server's fault.
	ErrSource = errors.New("reading the request's body")
	// ErrAlreadyReported marks the failure of an HTTP/2 connection that another
	// of its requests has returned too.
	ErrAlreadyReported = errors.New("the connection's failure is already reported")
	// ErrNoSuchRoute is not returned here. A service.StatusError matches it if its
	// 404 means a wrong path, not a missing entity, which an App answers with 502.
	ErrNoSuchRoute = errors.New("no such route")

	errBodyClosed        = errors.New("read on a closed response body")
	errServerClosed      = fmt.Errorf("the server closed the connection: %w", io.ErrUnexpectedEOF)
	errUnexpectedUpgrade = errors.New("the server switched protocols without an Upgrade request")
)

// Options says where and how a Transport connects.
type Options struct {
	// Origin is the scheme and host of every request, or nil if they vary.
	Origin *url.URL
	// Address, if set, is dialled in place of the host, and no proxy is used.
	Address string
	// Proxy chooses the proxy for a URL. It may be nil.
	Proxy func(*url.URL) (*url.URL, error)
	// TLS, which may be nil, gives the configuration of connections. It returns
	// the same pointer until that changes, which retires the older ones.
	TLS func() *tls.Config
	// Timeout limits connecting, and paces the pings that test a silent HTTP/2 connection.
	Timeout time.Duration
	// MaxAge, if positive, retires older connections between requests.
	MaxAge time.Duration
	// H2C speaks HTTP/2 to an http origin from the first byte, and uses no proxy.
	H2C bool
	// MaxIdleTime, if positive, closes the idle connections of http.Transport,
	// each of which holds a goroutine, sooner than the others.
	MaxIdleTime time.Duration
	// OnDial, if set, is called before each new connection.
	OnDial func()
}

// A Transport owns pools of connections. It is safe for concurrent use.
type Transport struct {
	options  Options
	pool     pool
	standard standard
	// indirect is set once it is known that the origin needs http.Transport.
	indirect atomic.Bool
}

// New returns a Transport with no connections yet.
func New(options Options) *Transport {
	if options.TLS == nil {
		options.TLS = func() *tls.Config { return nil }
	}
	if options.Proxy == nil || options.Address != "" || options.H2C {
		options.Proxy = func(*url.URL) (*url.URL, error) { return nil, nil }
	}
	t := &Transport{options: options}
	t.pool.maxAge = options.MaxAge
	t.standard.options = &t.options
	t.indirect.Store(!options.allowDirect())
	return t
}

// Send makes one round trip. The caller must close the response's body or read it
// to its end. Errors, the body's too, are the context's own, ErrTimeout, or
// the network's; they may also match ErrUnsent, ErrSource or ErrAlreadyReported.
//
// An idempotent request is sent again when a pooled HTTP/1.1 connection turns
// out to have been closed. Any request is, when an HTTP/2 server says that it
// did nothing with it.
func (t *Transport) Send(r *Request) (*http.Response, error) {
	if err := r.Context.Err(); err != nil {
		return nil, unsent(err)
	}
	if !t.indirect.Load() && r.canSendDirect() {
		response, err := t.sendDirect(r)
		if !errors.Is(err, errHTTP2) {
			return response, err
		}
		t.indirect.Store(true)
	}
	return t.standard.send(r)
}

// Close closes idle connections now, and the others as their requests end.
func (t *Transport) Close() {
	t.pool.close()
	t.standard.close()
}

func (o *Options) allowDirect() bool {
	if !canPoll || o.H2C || o.Origin == nil || strings.Contains(o.Origin.Host, "%") { // an IPv6 zone must be kept out of Host
		return false
	}
	proxy, err := o.Proxy(o.Origin)
	return proxy == nil && err == nil
}

func (o *Options) dial(ctx context.Context, address string) (net.Conn, error) {
	if o.Address != "" {
		address = o.Address
	}
	if o.OnDial != nil {
		o.OnDial()
	}
	dialer := net.Dialer{Timeout: o.Timeout}
	return dialer.DialContext(ctx, "tcp", address)
}

// Port returns u's port, or its scheme's.
func Port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// A markedError also matches a sentinel, with no change to its text.
type markedError struct {
	error
	mark error
}

func (m markedError) Unwrap() []error { return []error{m.error, m.mark} }

func unsent(err error) error { return markedError{err, ErrUnsent} }

func markUnsent(err error, nothingSent bool) error {
	if nothingSent {
		return unsent(err)
	}
	return err
}

// translateError replaces the symptom of an ended context or a timeout with its cause.
func translateError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return cmp.Or(delay.ContextErr(ctx), ErrTimeout)
	}
	if errors.Is(err, io.EOF) {
		return errServerClosed // to a caller, io.EOF means that all went well
	}
	return err
}
