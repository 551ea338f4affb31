package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
)

// drainTime is how long Close waits for the rest of an unread body.
const drainTime = 5 * time.Millisecond

// A roundTrip is one request through http.Transport. It is also the response's body.
type roundTrip struct {
	caller   context.Context
	ctx      context.Context // caller, ended early by timer
	timer    *time.Timer
	timeout  time.Duration
	streamed bool
	h2c      bool
	finish   func() // safe to call again

	hooks                httptrace.ClientTrace
	connected, responded atomic.Bool
	http2Conn            atomic.Pointer[ownedConn] // nil in HTTP/1.1
	body                 io.ReadCloser
	reading              sync.Mutex
	err                  error
}

func (s *standard) send(r *Request) (*http.Response, error) {
	target, err := url.ParseRequestURI(r.Target)
	if err != nil {
		return nil, unsent(errors.New("the URL does not parse"))
	}
	target.Scheme, target.Host = r.Origin.Scheme, r.Origin.Host

	g := s.acquire()
	ctx, cancel := context.WithCancelCause(r.Context)
	t := &roundTrip{caller: r.Context, ctx: ctx, timeout: r.Timeout, streamed: r.Streamed, h2c: s.options.H2C}
	t.timer = time.AfterFunc(r.Timeout, func() { cancel(ErrTimeout) })
	t.hooks.GotConn = t.gotConn
	t.finish = sync.OnceFunc(func() {
		t.timer.Stop()
		cancel(nil)
		s.release(g)
	})

	request := newStandardRequest(httptrace.WithClientTrace(ctx, &t.hooks), r, target)
	var source *upload
	if r.Stream != nil {
		source = newUpload(t, r.Stream, r.Length)
		request.Body, request.ContentLength, request.Trailer = source, r.Length, r.Trailer
		if reopen, length := r.Reopen, r.Length; reopen != nil {
			request.GetBody = func() (io.ReadCloser, error) { // RoundTrip calls it on this goroutine
				stream, err := reopen()
				if err != nil {
					return nil, fmt.Errorf("%w: %w", ErrSource, err)
				}
				source = newUpload(t, stream, length)
				return source, nil
			}
		}
	}
	response, err := g.transport.RoundTrip(request)
	if err != nil {
		defer t.finish()
		switch err = t.translateError(err); {
		case !t.connected.Load():
			return nil, unsent(err)
		case source != nil:
			return nil, source.attributeError(err)
		}
		return nil, err
	}
	if response.StatusCode == http.StatusSwitchingProtocols && request.Header["Upgrade"] == nil {
		defer t.finish()
		_ = response.Body.Close()
		return nil, errUnexpectedUpgrade
	}
	if timeout, ok := keepAliveTimeout(response.Header); ok && response.ProtoMajor == 1 {
		s.limitIdleTime(g, timeout)
	}
	t.wrapBody(response)
	return response, nil
}

func newStandardRequest(ctx context.Context, r *Request, target *url.URL) *http.Request {
	request := (&http.Request{Method: r.Method, URL: target, Header: make(http.Header, len(r.Header))}).WithContext(ctx)
	for _, field := range r.Header {
		switch field.Name {
		case "Host":
			request.Host = field.Value
			continue
		case "Idempotency-Key", "X-Idempotency-Key":
			// On seeing either in canonical form, even empty, http.Transport resends a POST by itself.
			field.Name = strings.ToLower(field.Name)
		}
		request.Header[field.Name] = append(request.Header[field.Name], field.Value)
	}
	if !r.Safe() && r.resendable() {
		request.Header["Idempotency-Key"] = nil // tells http.Transport so, and is not sent
	}
	if len(r.Body) > 0 {
		body := bytes.Clone(r.Body) // http.Transport may read on after an early response
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return request
}

func (t *roundTrip) translateError(err error) error {
	if errors.Is(context.Cause(t.ctx), ErrTimeout) && t.caller.Err() == nil {
		return ErrTimeout
	}
	_, streamOnly := errors.AsType[http2.StreamError](err)
	err = translateError(t.caller, err)
	if c := t.http2Conn.Load(); c != nil && !streamOnly && t.ctx.Err() == nil && c.failed.Swap(true) {
		return markedError{err, ErrAlreadyReported}
	}
	return err
}

func (t *roundTrip) gotConn(got httptrace.GotConnInfo) {
	t.connected.Store(true)
	switch c, isHTTP2 := unwrapConn(got.Conn); {
	case isHTTP2 || t.h2c:
		t.http2Conn.Store(c)
	case got.Reused && c != nil:
		c.awaitIdleCheck(t.ctx)
	}
}

func (t *roundTrip) wrapBody(response *http.Response) {
	t.responded.Store(true)
	if response.Body == http.NoBody {
		t.finish()
		return
	}
	if tunnel, upgraded := response.Body.(io.ReadWriteCloser); upgraded {
		response.Body = &upgradedBody{tunnel, t.finish}
		return
	}
	if t.streamed {
		t.timer.Stop()
		context.AfterFunc(t.ctx, t.finish) // nobody may be reading when the context ends
	}
	t.body, response.Body = response.Body, t
}

func (t *roundTrip) Read(p []byte) (int, error) {
	t.reading.Lock()
	defer t.reading.Unlock()
	if t.err != nil {
		return 0, t.err
	}
	if t.streamed {
		t.timer.Reset(t.timeout)
		defer t.timer.Stop()
	}
	n, err := t.body.Read(p)
	if err != nil {
		if err != io.EOF { //nolint:errorlint // only a bare io.EOF is the body's end
			err = t.translateError(err)
		}
		t.err = err
		_ = t.body.Close()
		t.finish()
	}
	return n, err
}

func (t *roundTrip) Close() error {
	if t.reading.TryLock() {
		if t.err == nil {
			t.err = errBodyClosed
			t.timer.Reset(drainTime)
			_, _ = io.CopyN(io.Discard, t.body, maxDrain) // only to save the connection
		}
		t.reading.Unlock()
	}
	defer t.finish()
	return t.body.Close()
}

// An upgradedBody is the connection itself, after a 101. Only Close ends it.
type upgradedBody struct {
	io.ReadWriteCloser
	finish func()
}

func (b *upgradedBody) Close() error {
	defer b.finish()
	return b.ReadWriteCloser.Close()
}
