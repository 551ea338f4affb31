package service_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/service"
)

const (
	hedgesMetric    = "app_http_service_hedges_total"
	hedgesWonMetric = "app_http_service_hedges_won_total"
)

func delayed(d time.Duration, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(d):
			handler(w, r)
		case <-r.Context().Done():
		}
	}
}

func TestHedgeGoesElsewhereWinsAndCancelsTheSlowAttempt(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		arrived, cancelled, long := make(chan struct{}), make(chan struct{}), `"`+strings.Repeat("a", 200<<10)+`"`
		replicas, endpoints := startReplicas(t, 2)
		for _, replica := range replicas {
			replica.setHandler(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Attempt") != "1" {
					after(arrived, answer(200, long))(w, r)
					return
				}
				close(arrived)
				<-r.Context().Done()
				close(cancelled)
			})
		}
		var attempts atomic.Int64
		number := service.WithSigner(func(r *http.Request) error { // since either may arrive first
			r.Header.Set("Attempt", fmt.Sprint(attempts.Add(1)))
			return nil
		})
		c := newClient(t, "http://"+testport.Address(t), keys{"ENDPOINTS": endpoints, "HEDGE_AFTER_MS": "1", "CB_FAILURE_THRESHOLD": "1", "API_KEY": "key"}, number)
		got := send(t.Context(), c, request{})
		got.wantStatus(t, 200)
		wantEqual(t, "body", got.body, long)
		select {
		case <-cancelled:
		case <-time.After(longWait):
			t.Error("the slow attempt was not cancelled")
		}
		for _, r := range replicas {
			r.wantCount(t, 1)
			wantEqual(t, "API key", r.last(t).Header.Get("X-Api-Key"), "key")
		}
		wantEqual(t, "hedges and wins", [2]float64{c.metric(t, hedgesMetric), c.metric(t, hedgesWonMetric)}, [2]float64{1, 1})
		wantEqual(t, "breaker", c.BreakerState(), "closed")
		wantEqual(t, "an endpoint is busy", c.EndpointsBusy(), false)
	})
}

func TestFirstGoodResponseWinsOverAnEarlierBadOne(t *testing.T) {
	for name, bad := range map[string]http.HandlerFunc{"503": answer503, "429": answer(429, ""), "hang-up": hangUp} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := make(chan struct{})
			s := newServer(t, inTurn(after(gate, answerOK), bad))
			c := newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "1"})
			wait := together(1, func(int) { viaDo(t.Context(), c, request{}).wantStatus(t, 200) })
			waitUntil(t, "the bad response is in", func() bool { return c.metric(t, "app_http_service_response") == 1 })
			close(gate)
			wait()
		})
	}
}

func TestOnlySlowBodilessReadsAreHedged(t *testing.T) {
	t.Parallel()
	s := newServer(t, delayed(20*time.Millisecond, answerOK))
	c := newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "1", "RETRY_NON_IDEMPOTENT": "true"})
	for _, r := range []request{{method: "POST", header: http.Header{"Idempotency-Key": {"7"}}}, {method: "PUT"}, {method: "PATCH"}, {method: "DELETE"}, {body: "1"}} {
		viaDo(t.Context(), c, r).wantStatus(t, 200)
	}
	must(t, c.Get(t.Context(), "/", nil, service.NoRetry()))
	newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "60000"}).getMany(t, 1)
	s.wantCount(t, 7)

	s = newServer(t, stall)
	c = newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "1"})
	ctx, cancel := context.WithCancel(t.Context())
	wait := together(1, func(int) { viaDo(ctx, c, request{method: "HEAD"}).wantError(t, context.Canceled) })
	waitUntil(t, "the HEAD is hedged", func() bool { return s.count() == 2 })
	cancel()
	wait()
	wantEqual(t, "attempts in flight", c.metric(t, "app_http_service_in_flight"), 0)
}

func TestHedgesAreATenthOfCallsAboveAFloor(t *testing.T) {
	for name, c := range map[string]struct{ calls, most int }{"few calls": {20, 10}, "many calls": {150, 15}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t, delayed(30*time.Millisecond, answer503))
			api := newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "1", "MAX_RETRIES": "1", "RETRY_BASE_MS": "0", "CB_FAILURE_THRESHOLD": "0"})
			together(c.calls, func(int) { viaVerbs(t.Context(), api, request{}).wantStatus(t, 503) })()
			if hedges := int(api.metric(t, hedgesMetric)); hedges < 10 || hedges > c.most || s.count() != 2*c.calls+hedges {
				t.Errorf("%d calls, each retried once, made %d hedges and %d requests; want 10 to %d hedges", c.calls, hedges, s.count(), c.most)
			}
		})
	}
}

func TestHedgeThatALimitRefusesDoesNotFailTheCall(t *testing.T) {
	for key, reason := range map[string]string{"RATE_LIMIT": "rate_limited", "MAX_CONCURRENT": "overloaded"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			gate := make(chan struct{})
			s := newServer(t, after(gate, answer503))
			c := newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "1", key: "1"})
			wait := together(1, func(int) { viaVerbs(t.Context(), c, request{}).wantStatus(t, 503) })
			waitUntil(t, "the hedge is refused", func() bool { return c.refusalsFor(t, reason) == 1 })
			close(gate)
			wait()
			s.wantCount(t, 1)
		})
	}
}

func TestAWaitForTheLimiterStartsNoHedge(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	withFakeClock(t, func(t *testing.T) {
		c := newClient(t, s.URL, keys{"HEDGE_AFTER_MS": "150", "RATE_LIMIT": "1", "RATE_LIMIT_WINDOW_MS": "300", "RATE_LIMIT_WAIT_MS": "60000"})
		wantEqual(t, "good calls", c.getMany(t, 2), 2)
		wantEqual(t, "waits", c.metric(t, "app_http_service_limiter_waits_total"), 1)
		wantEqual(t, "hedges", c.metric(t, hedgesMetric), 0)
	})
}
