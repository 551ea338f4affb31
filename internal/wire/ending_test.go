package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// stalls are the places where a response can stop coming.
var stalls = map[string]string{
	"before the response": "",
	"in the status line":  "HTTP/1.1 2",
	"in a header's name":  "HTTP/1.1 200 OK\r\nContent-Le",
	"after a 1xx":         "HTTP/1.1 102 Processing\r\n\r\n",
	"in the body":         halfResponse,
	"in an endless body":  "HTTP/1.0 200 OK\r\n\r\nhalf",
	"in the trailer":      chunkedHead + "4\r\nhalf\r\n0\r\nSum: 1",
}

func TestCancelledRequestNeverLeaves(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		p, r := b.warm(), b.post()
		cancellable(r)()
		b.wantError(b.fetch(r)().err, context.Canceled, ErrUnsent)
		b.transport.Close()
		p.wantClosed()
	})
}

func TestCancellationWhileDiallingIsUnsent(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		r, options, ended := b.post(), b.transport.options, make(chan struct{})
		defer close(ended)
		cancel := cancellable(r)
		options.OnDial = func() {
			if cancel(); !b.direct {
				<-ended // http.Transport dials in the background
			}
		}
		b.use(options)
		b.wantError(b.fetch(r)().err, context.Canceled, ErrUnsent)
	})
}

func TestStalledHandshakeEndsUnsent(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.origin.Scheme = "https" // the listener never answers
		r := b.post()
		cancel, wait := cancellable(r), b.fetch(r)
		b.acceptTCP()
		cancel()
		b.wantError(wait().err, context.Canceled, ErrUnsent)

		r = b.post()
		r.Timeout = shortTimeout
		b.wantError(b.fetch(r)().err, ErrTimeout, ErrUnsent)
	})
}

func TestCancellationEndsAStalledResponse(t *testing.T) {
	eachCase(t, stalls, func(b *fixture, start string) {
		p, r := b.warm(), b.request(http.MethodGet)
		cancel, wait := cancellable(r), b.fetch(r)
		p.answer(start)
		cancel()
		b.wantError(wait().err, context.Canceled)
		p.wantClosed()
		b.wantDials(1)
	})
}

// wantExpiry sends r, which has little time, on p. Its response stalls after start.
func (p *peer) wantExpiry(r *Request, start string, want error) {
	b := p.fixture
	b.Helper()
	wait, received := b.fetch(r), make(chan bool, 1)
	go func() {
		_, err := http.ReadRequest(p.reader)
		if err == nil {
			p.say(start)
		}
		received <- err == nil
	}()
	err := wait().err
	if errors.Is(err, ErrUnsent) { // on a busy machine, the time can run out first
		b.wantError(err, want, ErrUnsent)
		b.transport.Close()
		if <-received {
			b.Fatalf("the server got a request whose error, %q, matches ErrUnsent", err)
		}
		return
	}
	b.wantError(err, want)
	<-received
	p.wantClosed()
	b.wantDials(1)
}

func TestTimeoutEndsAStalledResponse(t *testing.T) {
	eachCase(t, stalls, func(b *fixture, start string) {
		p, r := b.warm(), b.request(http.MethodGet)
		r.Timeout = shortTimeout
		p.wantExpiry(r, start, ErrTimeout)
	})
}

func TestDeadlineIsNotTheTimeout(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		p, r := b.warm(), b.request(http.MethodGet)
		ctx, cancel := context.WithTimeoutCause(r.Context, shortTimeout, errors.New("the caller's own words"))
		defer cancel()
		r.Context = ctx
		p.wantExpiry(r, halfResponse, context.DeadlineExceeded)
	})
}

// withLongerTimeouts runs scenario, which a pause of the whole process can spoil,
// with ever longer timeouts until it passes. A real fault fails with all of them.
func (b *fixture) withLongerTimeouts(scenario func(timeout time.Duration) error) {
	b.Helper()
	err := scenario(shortTimeout / 2)
	for timeout := 2 * shortTimeout; err != nil && timeout < longWait/4; timeout *= 4 {
		err = scenario(timeout)
	}
	must(b, err)
}

// serveSlowly sends the bytes of the header Body, each after the duration in the header Pause.
func (b *fixture) serveSlowly() {
	b.serve(func(w http.ResponseWriter, r *http.Request) {
		pause, _ := time.ParseDuration(r.Header.Get("Pause"))
		for _, char := range []byte(r.Header.Get("Body")) {
			w.(http.Flusher).Flush()
			time.Sleep(pause)
			_, _ = w.Write([]byte{char})
		}
	})
}

func TestTimeoutCoversAWholeBodyButOnlyThePausesOfAStream(t *testing.T) {
	const body = "123456789012"
	eachCase(t, map[string]bool{"whole": false, "streamed": true}, func(b *fixture, streamed bool) {
		b.serveSlowly()
		b.withLongerTimeouts(func(timeout time.Duration) error {
			r := b.request(http.MethodGet, Field{"Body", body}, Field{"Pause", (timeout / 8).String()})
			r.Timeout, r.Streamed = timeout, streamed
			got := b.fetch(r)()
			if streamed && got.body == body || !streamed && got.body != "" && errors.Is(got.err, ErrTimeout) {
				return nil
			}
			return fmt.Errorf("read %q, and then: %w", got.body, got.err)
		})
	})
}

// stream returns a streamed response that has come as far as halfResponse.
func (b *fixture) stream(r *Request) (*peer, result) {
	b.Helper()
	p := b.warm()
	r.Streamed = true
	wait := b.begin(r)
	p.answer(halfResponse)
	got := wait()
	must(b, got.err)
	return p, got
}

func TestSlowReaderOfAStreamIsNotTimedOut(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.serveSlowly()
		b.withLongerTimeouts(func(timeout time.Duration) error {
			r := b.request(http.MethodGet, Field{"Body", "12"}, Field{"Pause", "10ms"})
			r.Timeout, r.Streamed = timeout, true
			got := b.send(r)
			time.Sleep(timeout * 3 / 2)
			if got = got.readBody(); got.err != nil {
				return got.err
			}
			b.wantResponse(got, 200, "12")
			dials := b.dials.Load()
			b.wantResponse(b.fetch(b.post())(), 200, "")
			if b.dials.Load() != dials {
				return errors.New("the connection was not used again")
			}
			return nil
		})
	})
}

func TestAbandonedStreamIsClosedWithItsContext(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		r := b.request(http.MethodGet)
		cancel := cancellable(r)
		p, got := b.stream(r)
		cancel()
		p.wantClosed()
		b.wantError(got.readBody().err, context.Canceled)
	})
}

func TestEndOfAnEarlierContextSparesTheConnection(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		r := b.request(http.MethodGet)
		cancel := cancellable(r)
		p, got := b.stream(r)
		p.say("more")
		b.wantResponse(got.readBody(), 200, "halfmore")
		wait := b.fetch(b.post())
		p.answer("")
		cancel()
		got.Body.Close()
		p.say(ok("next"))
		b.wantResponse(wait(), 200, "next")
	})
}

func TestCloseWakesARead(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		p, got := b.stream(b.request(http.MethodGet))
		_, err := io.ReadFull(got.Body, make([]byte, len("half")))
		must(b, err)
		wait := b.background(got.readBody)
		time.Sleep(watchDelay) // so that the Read usually comes first; either order must work
		var closers sync.WaitGroup
		for range 2 {
			closers.Go(func() { got.Body.Close() })
		}
		b.wantError(wait().err)
		closers.Wait()
		p.wantReplaced()
	})
}

func TestClosingAnUnfinishedBodyDropsTheConnection(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		p, got := b.stream(b.request(http.MethodGet))
		must(b, got.Body.Close())
		b.wantError(got.readBody().err, errBodyClosed)
		p.wantReplaced()
	})
}

func TestClosingAnUnreadBodyThatHasArrivedKeepsTheConnection(t *testing.T) {
	eachRoute(t, func(outer *fixture) {
		// The bubble's clock stands still while the server listens, so a busy machine cannot miss drainTime.
		synctest.Test(outer.T, func(t *testing.T) {
			b := newFixture(t, outer.route)
			b.serve(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "unread") })
			for range 20 {
				got := b.send(b.request(http.MethodGet))
				must(b, got.err)
				must(b, got.Body.Close())
			}
			b.wantDials(1)
		})
	})
}

func TestClosedTransportLetsARequestFinish(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		busy, got := b.stream(b.request(http.MethodGet))
		idle := b.warm()
		b.transport.Close()
		idle.wantClosed()
		busy.say("more")
		b.wantResponse(got.readBody(), 200, "halfmore")
		busy.wantClosed()
	})
}

type countedCloser struct {
	io.Reader
	closes atomic.Int64
}

func (c *countedCloser) Close() error {
	c.closes.Add(1)
	return nil
}

func TestUnsentStreamIsLeftWhole(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.origin.Scheme = "https" // the listener never answers
		text := strings.NewReader("once")
		source, r := &countedCloser{Reader: text}, b.request(http.MethodPost)
		r.Stream = source
		wait := b.fetch(r)
		b.acceptTCP().Close()
		b.wantError(wait().err, ErrUnsent)
		if text.Len() != len("once") || source.closes.Load() != 0 {
			b.Errorf("the stream has %d bytes left and was closed %d times", text.Len(), source.closes.Load())
		}
	})
}

func TestFaultOfTheStreamIsNotTheServers(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.serve(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		broken, r := errors.New("disk"), b.request(http.MethodPost)
		r.Stream = io.NopCloser(io.MultiReader(strings.NewReader("start"), iotest.ErrReader(broken)))
		b.wantError(b.fetch(r)().err, ErrSource, broken)

		r = b.request(http.MethodPost)
		r.Stream, r.Length = io.NopCloser(strings.NewReader("short")), 100
		b.wantError(b.fetch(r)().err, ErrSource)

		r = b.request(http.MethodPost)
		r.Stream, r.Length = io.NopCloser(strings.NewReader("long")), 2
		if got := b.fetch(r)(); got.err != nil { // the server may answer first
			b.wantError(got.err, ErrSource, errWrongLength)
		}

		b.withLongerTimeouts(func(timeout time.Duration) error {
			r := b.request(http.MethodPost)
			r.Timeout, r.Streamed = timeout, true
			r.Stream, _ = io.Pipe()
			err := b.fetch(r)().err
			if !errors.Is(err, ErrSource) { // the timeout may have come before the first Read
				return fmt.Errorf("a stalled stream ended in: %w", err)
			}
			b.wantError(err, ErrSource, ErrTimeout)
			return nil
		})
	})
}
