package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/wire"
)

// These tests run one policy over a made-up last step, on a made-up clock,
// beside a model that is written from the manual.

func eachSeed(t *testing.T, seeds uint64, test func(t *testing.T, random *rand.Rand)) {
	t.Parallel()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func offlineCall(ctx context.Context, method string, options ...CallOption) *call {
	u, _ := parseURL("http://127.0.0.1:1")
	c, err := (&Client{base: newBaseURL(u)}).newCall(ctx, method, "/", options)
	if err != nil {
		panic(err)
	}
	return c
}

// An attemptResult is how an attempt can end, and what the manual says follows from it.
type attemptResult struct {
	status     int
	retryAfter string
	err        error

	counts outcome
	retry  bool
	asks   time.Duration
}

var attemptResults = []attemptResult{
	{status: 200, counts: outcomeSuccess},
	{status: 404, counts: outcomeSuccess},
	{status: 400, retryAfter: "1", counts: outcomeSuccess},
	{status: 429, counts: outcomeSuccess},
	{status: 429, retryAfter: "-1", counts: outcomeSuccess},
	{status: 429, retryAfter: "2", counts: outcomeSuccess, retry: true, asks: 2 * time.Second},
	{status: 500, counts: outcomeFailure, retry: true},
	{status: 502, retryAfter: "junk", counts: outcomeFailure, retry: true},
	{status: 503, retryAfter: "10", counts: outcomeFailure, retry: true, asks: 10 * time.Second},
	{status: 503, retryAfter: "11", counts: outcomeFailure, retry: true, asks: 11 * time.Second},
	{err: io.ErrUnexpectedEOF, counts: outcomeFailure, retry: true},
	{err: wire.ErrTimeout, counts: outcomeFailure, retry: true},
	{err: wire.ErrUnsent, counts: outcomeFailure, retry: true},
	{err: &tls.CertificateVerificationError{Err: io.EOF}, counts: outcomeFailure},
	{err: syscall.EMFILE, counts: outcomeUncounted, retry: true},
	{err: &net.DNSError{Err: "dial udp: socket: " + syscall.EMFILE.Error()}, counts: outcomeUncounted, retry: true},
	{err: wire.ErrAlreadyReported, counts: outcomeUncounted, retry: true},
	{err: context.Canceled},
	{err: wire.ErrSource},
	{err: ErrRateLimited},
	{err: ErrToken},
}

func (e attemptResult) refused() bool {
	return errors.Is(e.err, ErrRateLimited) || errors.Is(e.err, ErrToken)
}

func (e attemptResult) play(c *call) (response, error) {
	switch {
	case e.refused():
		return response{}, c.fail(e.err)
	case e.err != nil:
		return response{}, c.networkError(e.err)
	}
	return response{Response: &http.Response{StatusCode: e.status, Header: http.Header{"Retry-After": {e.retryAfter}}, Body: http.NoBody}}, nil
}

type breakerModel struct {
	breakerSettings
	state                      string
	generation                 int // a result counts only in the state that admitted it
	failures, admitted, passed int
	until, lastTrial           time.Time
}

func (m *breakerModel) enter(state string) {
	*m = breakerModel{breakerSettings: m.breakerSettings, state: state, generation: m.generation + 1, until: time.Now().Add(m.cooldown)}
}

func (m *breakerModel) admit() bool {
	if m.state == "open" || m.state == "half-open" && m.admitted >= m.trials && (m.strict || time.Since(m.lastTrial) < m.cooldown) {
		return false
	}
	m.admitted, m.lastTrial = m.admitted+1, time.Now()
	return true
}

func (m *breakerModel) record(generation int, outcome outcome) {
	switch {
	case generation != m.generation:
	case outcome == outcomeIgnored, outcome == outcomeUncounted:
		m.admitted--
	case outcome == outcomeSuccess:
		if m.failures, m.passed = 0, m.passed+1; m.state == "half-open" && m.passed == m.trials {
			m.enter("closed")
		}
	default:
		if m.failures++; m.state == "half-open" || m.failures == m.threshold {
			m.enter("open")
		}
	}
}

func TestTheBreakerAgreesWithItsModel(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		s := breakerSettings{threshold: 1 + random.IntN(4), trials: 1 + random.IntN(3), strict: random.IntN(2) == 0, cooldown: time.Duration(1+random.IntN(50)) * time.Second}
		b, model := newBreaker("breaker", s, newTelemetry("api", new(Host))), breakerModel{breakerSettings: s, state: "closed"}
		var underWay []func(attemptResult)
		defer func() {
			for _, end := range underWay {
				end(attemptResults[0])
			}
		}()
		for step := range 300 {
			switch action := random.IntN(5); {
			case action == 0:
				time.Sleep(time.Duration(random.Int64N(int64(s.cooldown))))
				if model.state == "open" && time.Now().After(model.until) {
					model.enter("half-open")
				}
			case action <= 2 && len(underWay) > 0:
				i := random.IntN(len(underWay))
				underWay[i](pick(random, attemptResults...))
				underWay = slices.Delete(underWay, i, i+1)
			default:
				ends, done := make(chan attemptResult), make(chan error, 1)
				go func() {
					_, err := b.run(offlineCall(t.Context(), http.MethodGet), func(c *call) (response, error) { return (<-ends).play(c) })
					done <- err
				}()
				synctest.Wait()
				generation, admitted := model.generation, len(done) == 0
				if admitted {
					underWay = append(underWay, func(e attemptResult) {
						ends <- e
						if err := <-done; !errors.Is(err, e.err) {
							t.Errorf("%+v came back as %v", e, err)
						}
						if e.err == nil && !s.strict {
							e.counts = outcomeSuccess
						}
						model.record(generation, e.counts)
					})
				} else if err := <-done; !errors.Is(err, ErrCircuitOpen) {
					t.Fatalf("step %d: refused with %v", step, err)
				}
				if admitted != model.admit() {
					t.Fatalf("step %d: admitted is %v, against %+v", step, admitted, model)
				}
			}
			if got := b.state().String(); got != model.state {
				t.Fatalf("step %d: the breaker is %s, against %+v", step, got, model)
			}
		}
	})
}

func TestTheLimiterAgreesWithItsModel(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		rate := rateLimitSettings{limit: 1 + random.IntN(5), window: time.Duration(1+random.IntN(20)) * time.Second, wait: pick(random, 0, 3*time.Second)}
		limit := newRateLimit(&settings{rateLimit: rate}, nil, newTelemetry("api", new(Host)))
		var windowEnd time.Time
		var used int
		for step := range 300 {
			time.Sleep(time.Duration(pick(random, 0, 0, 0, 1, random.IntN(30))) * time.Second) // whole seconds, so as to land on a window's edge
			timeLeft := time.Duration(1+random.IntN(6)) * time.Second
			wantAt, wantRetryAfter := time.Now(), time.Duration(0)
			if left := time.Until(windowEnd); left > 0 && used == rate.limit {
				if left <= rate.wait && left < timeLeft {
					wantAt = windowEnd
				} else {
					wantRetryAfter = left
				}
			}
			if !wantAt.Before(windowEnd) {
				windowEnd, used = wantAt.Add(rate.window), 0
			}
			if wantRetryAfter == 0 {
				used++
			}

			ctx, cancel := context.WithTimeout(t.Context(), timeLeft)
			_, err := limit(offlineCall(ctx, http.MethodGet), attemptResults[0].play)
			cancel()
			var retryAfter time.Duration
			if refusal, ok := errors.AsType[*Error](err); ok {
				retryAfter = refusal.RetryAfter
			}
			if errors.Is(err, ErrRateLimited) != (wantRetryAfter > 0) || retryAfter != wantRetryAfter || !time.Now().Equal(wantAt) {
				t.Fatalf("step %d of %+v: %v for %v at %v, want a refusal for %v at %v", step, rate, err, retryAfter, time.Now(), wantRetryAfter, wantAt)
			}
		}
	})
}

func TestRetriesAgreeWithTheirModel(t *testing.T) {
	eachSeed(t, 60, func(t *testing.T, random *rand.Rand) {
		s := retrySettings{max: 1 + random.IntN(5), base: time.Duration(random.IntN(4)) * time.Second, maxWait: 10 * time.Second, nonIdempotent: random.IntN(4) == 0}
		retry := newRetry(s, newTelemetry("api", new(Host)))
		for range 200 {
			method, key := pick(random, "GET", "HEAD", "PUT", "DELETE", "POST", "PATCH"), pick(random, "", "", "k1")
			deadline, takes := time.Duration(1+random.IntN(40))*time.Second, time.Duration(random.IntN(2))*time.Second
			script := make([]attemptResult, s.max+1)
			for i := range script {
				script[i] = pick(random, attemptResults...)
			}

			wantStarts, last := []time.Duration{0}, script[0]
			for n := 1; n <= s.max; n++ {
				safe := method != "POST" && method != "PATCH" || key != "" || s.nonIdempotent || errors.Is(last.err, wire.ErrUnsent)
				wait := max(min(s.base*time.Duration(n), s.maxWait), last.asks)
				start := wantStarts[n-1] + takes + wait
				if !last.retry || !safe || wait > s.maxWait || start >= deadline {
					break
				}
				if wantStarts = append(wantStarts, start); script[n].refused() {
					break
				}
				last = script[n]
			}

			var starts []time.Duration
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			r, err := retry(offlineCall(ctx, method, Header("Idempotency-Key", key)), func(c *call) (response, error) {
				starts = append(starts, time.Since(began))
				time.Sleep(takes)
				return script[len(starts)-1].play(c)
			})
			cancel()
			if !slices.Equal(starts, wantStarts) || time.Since(began) != starts[len(starts)-1]+takes || !errors.Is(err, last.err) || err == nil && r.StatusCode != last.status {
				t.Fatalf("%s with key %q, deadline %v, %+v and %+v:\nattempts at %v ended in %v, %v\nwant %v and %+v", method, key, deadline, s, script, starts, r.Response, err, wantStarts, last)
			}
		}
	})
}

func TestACallersDeadlineCountsOnceTheAttemptHasWaitedASecond(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		for waited, want := range map[time.Duration]outcome{time.Second - 1: outcomeUncounted, time.Second: outcomeFailure} {
			c := offlineCall(t.Context(), http.MethodGet)
			c.attemptStart = time.Now().Add(-waited)
			if got := c.classifyNetworkError(context.DeadlineExceeded); got != want {
				t.Errorf("after %v: got outcome %d, want %d", waited, got, want)
			}
		}
	})
}

func TestFanOutsCloseTheBreakerOfASlowServiceToo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newBreaker("breaker", breakerSettings{strict: true, threshold: 1, trials: 1, cooldown: time.Second}, newTelemetry("api", new(Host)))
		_, _ = b.run(offlineCall(t.Context(), http.MethodGet), attemptResult{status: 503}.play)
		time.Sleep(time.Second)
		for _, want := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
			ctx, cancel := context.WithCancel(t.Context())
			var calls sync.WaitGroup
			start := time.Now()
			for range 20 {
				calls.Go(func() {
					defer cancel()
					_, _ = b.run(offlineCall(ctx, http.MethodGet), func(c *call) (response, error) {
						if err := c.sleep(3 * time.Second); err != nil {
							return response{}, err
						}
						return attemptResult{status: 200}.play(c)
					})
				})
			}
			calls.Wait()
			cancel()
			if took := time.Since(start); took != want {
				t.Errorf("a fan-out took %v, want %v", took, want)
			}
		}
		if got := b.state(); got != breakerClosed {
			t.Errorf("the breaker is %v", got)
		}
	})
}
