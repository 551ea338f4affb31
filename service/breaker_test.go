package service_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

func (c client) wantBreaker(t *testing.T, state string, trips float64) {
	t.Helper()
	wantEqual(t, "the breaker", c.BreakerState(), state)
	wantEqual(t, "trips", c.metric(t, "app_circuit_open_total", "name=api"), trips)
}

func (c client) waitForHalfOpen(t *testing.T) {
	t.Helper()
	waitUntil(t, "the breaker is half-open", func() bool { return c.BreakerState() == "half-open" })
}

// sensitiveBreaker is a breaker that opens at one failure and is soon half-open.
func sensitiveBreaker() keys { return keys{"CB_FAILURE_THRESHOLD": "1", "CB_COOLDOWN_MS": "1"} }

// holdCalls starts n calls that must end with status, and returns once s has them all.
func holdCalls(t *testing.T, s *server, c client, send entryPoint, n, status int) (wait func()) {
	before := s.count()
	wait = together(n, func(int) { send(t.Context(), c, request{}).wantStatus(t, status) })
	waitUntil(t, "the calls are all at the server", func() bool { return s.count() == before+n })
	return wait
}

func TestCallsPassTheBreakerSideBySide(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		gate := make(chan struct{})
		s := newServer(t, after(gate, answerOK))
		wait := holdCalls(t, s, newClient(t, s.URL, nil), send, 20, 200)
		close(gate)
		wait()
	})
}

func TestACallIsRefusedWhileTheTrialStalls(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		gate := make(chan struct{})
		s := newServer(t, inTurn(answer503, after(gate, answerOK)))
		c := newClient(t, s.URL, sensitiveBreaker())
		send(t.Context(), c, request{})
		c.waitForHalfOpen(t)
		wait := holdCalls(t, s, c, send, 1, 200)
		send(t.Context(), c, request{}).wantError(t, service.ErrCircuitOpen)
		close(gate)
		wait()
		c.wantBreaker(t, "closed", 1)
	})
}

func TestCancelledAndExpiredCallsLeaveTheBreakerClosed(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, stall)
		c := newClient(t, s.URL, nil)
		for range 10 {
			cancelOnArrival(t, s, c, send)
			send(within(t, -time.Second), c, request{}).wantError(t, context.DeadlineExceeded)
		}
		c.wantBreaker(t, "closed", 0)
		s.wantCount(t, 10)
	})
}

func TestCallersDeadlinesAtAHungServerOpenTheBreaker(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		c := newClient(t, newServer(t, stall).URL, nil)
		waitUntil(t, "the breaker opens", func() bool {
			together(5, func(int) { send(within(t, 1300*time.Millisecond), c, request{}).wantError(t) })()
			return c.metric(t, "app_circuit_open_total") > 0
		})
	})
}

func TestACancellationDoesNotBreakARunOfFailures(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(answer503, hangUp, stall, answer503))
		c := newClient(t, s.URL, keys{"CB_FAILURE_THRESHOLD": "3"})
		send(t.Context(), c, post).wantStatus(t, 503)
		send(t.Context(), c, post).wantError(t)
		cancelOnArrival(t, s, c, send)
		c.wantBreaker(t, "closed", 0)
		send(t.Context(), c, post).wantStatus(t, 503)
		c.wantBreaker(t, "open", 1)

		refusal, ok := errors.AsType[*service.Error](send(t.Context(), c, post).err)
		if !ok || !errors.Is(refusal, service.ErrCircuitOpen) || refusal.RetryAfter <= 0 || refusal.RetryAfter > 30*time.Second {
			t.Errorf("the refusal is %#v", refusal)
		}
		s.wantCount(t, 4)
	})
}

func TestAnyResponseUnder500IsASuccess(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		c := newClient(t, newServer(t, inTurn(answer503, answer(404, ""), answer503, answer(429, ""), answer503, answer(200, "<html>"), answer503)).URL, keys{"CB_FAILURE_THRESHOLD": "2"})
		for range 7 {
			send(t.Context(), c, request{})
		}
		c.wantBreaker(t, "closed", 0)
	})
}

// A panickingStore admits every call, but panics once when armed.
type panickingStore struct{ armed atomic.Bool }

func (s *panickingStore) Take(context.Context, string, int, time.Duration) (bool, time.Duration, error) {
	if s.armed.Swap(false) {
		panic("store")
	}
	return true, time.Minute, nil
}

func TestATrialThatIsCancelledOrPanicsGivesUpItsPlace(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s, store := newServer(t, inTurn(answer503, stall, answerOK)), new(panickingStore)
		c := newHost(t, service.Host{Config: sensitiveBreaker().config(), Store: store}).
			client(t, "api", s.URL, service.WithRateLimit(100), service.WithSharedRateLimit(true))
		send(t.Context(), c, request{})
		c.waitForHalfOpen(t)

		cancelOnArrival(t, s, c, send)
		store.armed.Store(true)
		func() {
			defer func() { wantEqual(t, "the panic", recover(), "store") }()
			send(t.Context(), c, request{})
		}()
		c.wantBreaker(t, "half-open", 1)
		send(t.Context(), c, request{}).wantStatus(t, 200)
		c.wantBreaker(t, "closed", 1)
	})
}

func TestLateResultsNeitherCloseNorTripTheBreaker(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		fail, succeed := make(chan struct{}), make(chan struct{})
		s := newServer(t, inTurn(after(succeed, answerOK), after(fail, answer503)))
		c := newClient(t, s.URL, keys{"CB_MODE": "strict"})
		waitForSuccess, waitForFailures := holdCalls(t, s, c, send, 1, 200), holdCalls(t, s, c, send, 9, 503)
		for range 5 {
			fail <- struct{}{}
		}
		waitUntil(t, "the breaker opens", func() bool { return c.BreakerState() == "open" })
		cooldownEnd := time.Now().Add(30 * time.Second)
		close(fail)
		waitForFailures()
		close(succeed)
		waitForSuccess()

		c.wantBreaker(t, "open", 1)
		left := time.Until(cooldownEnd)
		if refusal, ok := errors.AsType[*service.Error](send(t.Context(), c, request{}).err); !ok || refusal.RetryAfter > left {
			t.Errorf("the refusal is %#v, with %v of the cooldown left", refusal, left)
		}
	})
}

func TestTheLimitIsExactUnderConcurrentCalls(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answerOK)
		c := newClient(t, s.URL, keys{"RATE_LIMIT": "10"})
		together(1000, func(int) {
			if got := send(t.Context(), c, request{}); got.status != http.StatusOK {
				got.wantError(t, service.ErrRateLimited)
			}
		})()
		s.wantCount(t, 10)
		c.wantBreaker(t, "closed", 0)
		wantEqual(t, "refusals", c.metric(t, "app_http_service_refusals_total", "reason=rate_limited"), 990)
		wantEqual(t, "log lines", len(c.lines(t, "call")), 1000)
	})
}

func TestTheLimitCountsReplaysButNotProbesOrTokens(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(answerOK, answer(401, ""), answerOK))
		c := newClient(t, s.URL, keys{"RATE_LIMIT": "2", "HEALTH_PATH": "/ping"}, oauthAt(newServer(t, issueTokens("3600"))))
		must(t, c.probe(t))
		send(t.Context(), c, request{}).wantStatus(t, 200)
		send(t.Context(), c, request{}).wantError(t, service.ErrRateLimited)
		must(t, c.probe(t))
		s.wantCount(t, 4)
	})
}
