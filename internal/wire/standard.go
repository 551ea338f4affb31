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
)

// drainTime is how long Close waits for the rest of an unread body.
const drainTime = 5 * time.Millisecond

var errWrongLength = errors.New("it is not of the length that was stated")

// A roundTrip is one request through http.Transport. It is also the response's body.
type roundTrip struct {
	caller   context.Context
	ctx      context.Context // caller, ended early by timer
	timer    *time.Timer
	timeout  time.Duration
	streamed bool
	finish   func() // safe to call again

	hooks                httptrace.ClientTrace
	connected, responded atomic.Bool
	body                 io.ReadCloser
	reading              sync.Mutex
	err                  error
}

func (s *standard) send(r *Request) (*http.Response, error) {
	target, err := url.ParseRequestURI(r.Target)
	if err != nil {
		return nil, unsent{errors.New("the URL does not parse")}
	}
	target.Scheme, target.Host = r.Origin.Scheme, r.Origin.Host

	g := s.acquire()
	ctx, cancel := context.WithCancelCause(r.Context)
	t := &roundTrip{caller: r.Context, ctx: ctx, timeout: r.Timeout, streamed: r.Streamed}
	t.timer = time.AfterFunc(r.Timeout, func() { cancel(ErrTimeout) })
	t.hooks.GotConn = func(got httptrace.GotConnInfo) {
		t.connected.Store(true)
		if got.Reused {
			awaitIdleCheck(ctx, got.Conn)
		}
	}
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
	}
	response, err := g.transport.RoundTrip(request)
	if err != nil {
		defer t.finish()
		switch err = t.translateError(err); {
		case !t.connected.Load():
			return nil, unsent{err}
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
	if body := r.Body; len(body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	return request
}

func (t *roundTrip) translateError(err error) error {
	if errors.Is(context.Cause(t.ctx), ErrTimeout) && t.caller.Err() == nil {
		return ErrTimeout
	}
	return translateError(t.caller, err)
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

// An upload is a Request's Stream on its way through http.Transport.
type upload struct {
	trip         *roundTrip
	source       io.Reader
	length, read int64
	close        func() error
	waiting      atomic.Bool // a Read of source is under way, or outlasted the trip
	err          atomic.Pointer[error]
}

func newUpload(t *roundTrip, source io.ReadCloser, length int64) *upload {
	u := &upload{trip: t, source: source, length: length, close: sync.OnceValue(source.Close)}
	// http.Transport does not return while a Read of the source blocks.
	context.AfterFunc(t.ctx, func() { _ = u.Close() })
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.waiting.Store(true)
	n, err := u.source.Read(p)
	if u.trip.ctx.Err() != nil {
		return n, err
	}
	u.waiting.Store(false)
	if u.read += int64(n); u.length > 0 && (u.read > u.length || err == io.EOF && u.read < u.length) {
		n, err = 0, errWrongLength
	}
	if err != nil && err != io.EOF {
		u.err.Store(new(err))
	}
	if !u.trip.responded.Load() {
		u.trip.timer.Reset(u.trip.timeout)
	}
	return n, err
}

// Close leaves a source that never got a connection open, for another attempt.
func (u *upload) Close() error {
	if !u.trip.connected.Load() {
		return nil
	}
	return u.close()
}

func (u *upload) attributeError(err error) error {
	if cause := u.err.Load(); cause != nil {
		return fmt.Errorf("%w: %w", ErrSource, *cause)
	}
	if u.waiting.Load() && u.trip.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ErrSource, err)
	}
	return err
}
