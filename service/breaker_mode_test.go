package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/service"
)

// eachBreakerMode runs test, in parallel, with each mode's defaults and a long cooldown.
func eachBreakerMode(t *testing.T, test func(t *testing.T, settings keys)) {
	t.Parallel()
	for _, mode := range []string{"transport", "strict"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, keys{"CB_MODE": mode, "CB_COOLDOWN_MS": "600000"})
		})
	}
}

func TestAnyBreakerSettingMakesTheBreakerStrict(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		settings keys
		option   service.Option
		want     string
	}{
		{want: "transport 5 1000 1"},
		{settings: keys{"CB_COOLDOWN_MS": " ", "MAX_RETRIES": "1"}, want: "transport 5 1000 1"},
		{settings: keys{"CB_FAILURE_THRESHOLD": "5"}, want: "strict 5 30000 1"},
		{settings: keys{"CB_COOLDOWN_MS": "7"}, want: "strict 5 7 1"},
		{option: service.WithBreakerTrials(2), want: "strict 5 30000 2"},
		{settings: keys{"CB_MODE": "Strict"}, want: "strict 5 30000 1"},
		{settings: keys{"CB_MODE": "transport"}, option: service.WithBreakerThreshold(9), want: "transport 9 1000 1"},
	} {
		c := newClient(t, unused, tc.settings, tc.option)
		wantEqual(t, "the settings", c.inEffect(t, "CB_MODE", "CB_FAILURE_THRESHOLD", "CB_COOLDOWN_MS", "CB_HALF_OPEN_TRIALS"), tc.want)
	}
}

func TestByDefaultOneCallers500sRefuseNoOtherCall(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		c := newClient(t, newServer(t, answer(500, "")).URL, nil)
		for range 10 {
			send(t.Context(), c, request{}).wantStatus(t, 500)
		}
		c.wantBreaker(t, "closed", 0)
	})
}

func TestByDefaultADeadServiceOpensTheBreakerForASecond(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(hangUp, hangUp, hangUp, hangUp, hangUp, answerOK))
	c := newClient(t, s.URL, nil)
	start := time.Now()
	wantEqual(t, "good calls", c.getMany(t, 5), 0)
	wantEqual(t, "trips", c.metric(t, "app_circuit_open_total"), 1)
	waitUntil(t, "a call succeeds", func() bool {
		err := c.Get(t.Context(), "/", nil)
		if refusal, ok := errors.AsType[*service.Error](err); ok && (!errors.Is(err, service.ErrCircuitOpen) || refusal.RetryAfter > time.Second) {
			t.Fatalf("got %v for %v", err, refusal.RetryAfter)
		}
		return err == nil
	})
	wantEqual(t, "a second has passed", time.Since(start) >= time.Second, true)
	s.wantCount(t, 6)
}

func TestAFanOutThatCancelsAtItsFirstErrorClosesTheBreaker(t *testing.T) {
	eachBreakerMode(t, func(t *testing.T, settings keys) {
		gate := make(chan struct{})
		// The delay is for the cancellation to reach the trial, if it is going to.
		s := newServer(t, inTurn(hangUp, after(gate, delayed(30*time.Millisecond, answerOK))))
		withFakeClock(t, func(t *testing.T) {
			c := newClient(t, s.URL, settings.with("CB_FAILURE_THRESHOLD", "1").with("CB_COOLDOWN_MS", "300"))
			c.getMany(t, 1)
			c.waitForHalfOpen(t)

			ctx, cancel := context.WithCancel(t.Context())
			wait := together(20, func(int) {
				if c.Get(ctx, "/", nil) != nil {
					cancel()
				}
			})
			<-ctx.Done()
			close(gate)
			wait()
			c.wantBreaker(t, "closed", 1)
		})
	})
}

func TestOneHTTP2ConnectionsFailureCountsOnce(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{"before the headers": stall, "in the body": beginBody(stall)} {
		t.Run(name, func(t *testing.T) {
			eachBreakerMode(t, func(t *testing.T, settings keys) {
				ca := certtest.NewCA(t)
				s := newTLSServer(t, ca, true, inTurn(answerOK, handler, handler, handler, handler, handler, hangUp))
				c := newClient(t, s.URL, settings.with("ENDPOINTS", s.address()), service.WithCAFile(ca.File))
				c.getMany(t, 1)
				wait := together(5, func(int) { viaVerbs(t.Context(), c, request{}).wantError(t) })
				waitUntil(t, "five streams are open", func() bool { return s.count() == 6 })
				s.CloseClientConnections()
				wait()
				c.getMany(t, 3) // a stream that is reset alone counts alone
				c.wantBreaker(t, "closed", 0)
				wantEqual(t, "ejections", c.metric(t, ejectionsMetric), 0)
				c.getMany(t, 1)
				c.wantBreaker(t, "open", 1)
			})
		})
	}
}

// A slowReader takes its time before it ends.
type slowReader time.Duration

func (d slowReader) Read([]byte) (int, error) {
	time.Sleep(time.Duration(d))
	return 0, io.EOF
}

func TestACallersShortDeadlineIsNoFailureOfTheService(t *testing.T) {
	eachBreakerMode(t, func(t *testing.T, settings keys) {
		retryIfStalled(t, func(time.Duration) error {
			s := newServer(t, stall)
			c := newClient(t, s.URL, settings.with("CB_FAILURE_THRESHOLD", "1").with("ENDPOINTS", s.address()))
			var deadlines, timeouts, uploads [5]outcome
			together(5, func(i int) {
				deadlines[i] = viaVerbs(within(t, 20*time.Millisecond), c, request{})
				timeouts[i].err = c.Get(t.Context(), "/", nil, service.Timeout(20*time.Millisecond))
				upload := io.MultiReader(strings.NewReader("start"), slowReader(time.Second))
				uploads[i] = outcomeOf(c.Do(within(t, 1100*time.Millisecond), http.MethodPut, "/", upload))
			})()
			if state, ejections := c.BreakerState(), c.metric(t, ejectionsMetric); state != "closed" || ejections != 0 {
				return fmt.Errorf("the breaker is %s, after %v ejections", state, ejections)
			}
			for i := range 5 {
				deadlines[i].wantError(t, context.DeadlineExceeded)
				timeouts[i].wantError(t, service.ErrTimeout)
				uploads[i].wantError(t, context.DeadlineExceeded)
			}
			return nil
		})
	})
}
