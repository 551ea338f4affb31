package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestSpoiledIdleConnectionIsNotUsed(t *testing.T) {
	eachCase(t, map[string]func(*peer){
		"half-closed":          func(p *peer) { must(p.fixture, p.Conn.(interface{ CloseWrite() error }).CloseWrite()) },
		"unsolicited 408":      func(p *peer) { p.say("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n") },
		"unsolicited response": func(p *peer) { p.say(ok("for nobody")) },
	}, func(b *fixture, spoil func(*peer)) {
		p := b.warm()
		spoil(p)
		time.Sleep(watchDelay) // for the kernel to deliver it
		p.wantReplaced()
	})
}

func TestIdempotentRequestIsResentWhenAReusedConnectionClosesUnderIt(t *testing.T) {
	eachCase(t, map[string]func(*fixture) *Request{
		"GET":             func(b *fixture) *Request { return b.request(http.MethodGet) },
		"PUT":             func(b *fixture) *Request { return b.request(http.MethodPut) },
		"DELETE":          func(b *fixture) *Request { return b.request(http.MethodDelete) },
		"Idempotency-Key": func(b *fixture) *Request { return b.post(Field{"Idempotency-Key", "7"}) },
	}, func(b *fixture, request func(*fixture) *Request) {
		p := b.warm()
		wait := b.fetch(request(b))
		p.answer("").Close()
		b.accept().answer(ok("second"))
		b.wantResponse(wait(), 200, "second")
	})
}

func TestConnectionIsNotUsedNearTheServersKeepAliveTimeout(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.serve(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Keep-Alive", "max=100, Timeout=1")
		})
		for range 3 {
			b.wantResponse(b.fetch(b.post())(), 200, "")
		}
		time.Sleep(900 * time.Millisecond)
		dials := b.dials.Load()
		b.wantResponse(b.fetch(b.post())(), 200, "")
		b.wantDials(dials + 1)
	})
}

func TestReadIsNotResentFromANewConnection(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		wait := b.fetch(b.request(http.MethodGet))
		b.accept().answer("").Close()
		b.wantError(wait().err, io.ErrUnexpectedEOF)
		b.wantDials(1)
	})
}

func TestOtherWritesAreNeverResent(t *testing.T) {
	eachCase(t, map[string]func(*fixture) *Request{
		"POST":                  func(b *fixture) *Request { return b.post() },
		"POST with no body":     func(b *fixture) *Request { return b.request(http.MethodPost) },
		"empty Idempotency-Key": func(b *fixture) *Request { return b.post(Field{"Idempotency-Key", ""}) },
		"X-Idempotency-Key":     func(b *fixture) *Request { return b.post(Field{"X-Idempotency-Key", ""}) },
	}, func(b *fixture, request func(*fixture) *Request) {
		p := b.warm()
		wait := b.fetch(request(b))
		p.answer("").Close()
		b.wantError(wait().err)
		b.wantDials(1)
	})
}

func TestOnlyWhatNeverLeftIsUnsent(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		p := b.warm() // while open, it keeps its port from other programs
		b.listener.Close()
		wait := b.fetch(b.request(http.MethodGet))
		p.head()
		b.wantError(b.fetch(b.post())().err, ErrUnsent)
		must(b, p.Conn.(interface{ CloseWrite() error }).CloseWrite())
		b.wantError(wait().err) // it left once, though its resend was refused
	})
}

func TestOldConnectionIsRetiredBetweenRequests(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		options := b.transport.options
		options.MaxAge = shortTimeout / 6
		b.use(options)
		wait := b.fetch(b.request(http.MethodGet))
		old := b.accept().answer(halfResponse)
		time.Sleep(options.MaxAge)
		b.warm()
		old.say("more")
		b.wantResponse(wait(), 200, "halfmore")
		time.Sleep(options.MaxAge)
		b.warm()
		old.wantClosed()
	})
}

func TestSweepClosesOnlyIdleConnectionsThatAreUnfit(t *testing.T) {
	t.Parallel()
	if !canPoll {
		t.Skip("there is no direct path here")
	}
	b := newFixture(t, route{direct: true})
	stale, got := b.stream(b.request(http.MethodGet))
	fresh := b.warm()
	stale.say("more")
	b.wantResponse(got.readBody(), 200, "halfmore")
	b.transport.pool.idle[1].idleUntil = time.Now()
	b.transport.pool.sweeper.Reset(0)
	stale.wantClosed()
	fresh.wantReused()
}

func TestEachCallerGetsItsOwnResponseAmidCancellations(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.serve(func(w http.ResponseWriter, r *http.Request) {
			for range 2 {
				pause, _ := time.ParseDuration(r.Header.Get("Pause"))
				time.Sleep(pause)
				_, _ = io.WriteString(w, r.URL.Path)
				w.(http.Flusher).Flush()
			}
		})
		var callers sync.WaitGroup
		for caller := range uint64(6) {
			callers.Go(func() {
				random := rand.New(rand.NewPCG(1, caller))
				within := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
				for i := range 30 {
					r := b.post(Field{"Pause", within(watchDelay).String()})
					r.Target, r.Streamed, r.Watched = fmt.Sprintf("/%d/%d", caller, i), random.IntN(2) == 0, random.IntN(2) == 0
					cancel, cancelled := cancellable(r), random.IntN(3) == 0
					if cancelled {
						time.AfterFunc(within(2*watchDelay), cancel)
					}
					got, want := b.send(r).readBody(), r.Target+r.Target
					cancel()
					cut := cancelled && errors.Is(got.err, context.Canceled) && strings.HasPrefix(want, got.body)
					if !cut && (got.err != nil || got.body != want) {
						b.Errorf("%s got %q and error %v", r.Target, got.body, got.err)
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestDoubledResponsesReachNoOtherCaller(t *testing.T) {
	eachRoute(t, func(b *fixture) {
		b.serve(func(w http.ResponseWriter, r *http.Request) {
			c, rw, _ := w.(http.Hijacker).Hijack()
			defer c.Close()
			for err := error(nil); err == nil; r, err = http.ReadRequest(rw.Reader) {
				text := ok(r.URL.Path)
				if strings.HasSuffix(r.URL.Path, "0") {
					text += ok("stray")
				}
				_, _ = io.WriteString(c, text)
			}
		})
		var callers sync.WaitGroup
		for caller := range 8 {
			callers.Go(func() {
				for i := range 25 {
					r := b.request(http.MethodGet)
					r.Target = fmt.Sprintf("/%d/%d", caller, i)
					if got := b.send(r).readBody(); got.err != nil || got.body != r.Target {
						b.Errorf("%s got %q and error %v", r.Target, got.body, got.err)
					}
				}
			})
		}
		callers.Wait()
	})
}
