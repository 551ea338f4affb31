package service

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// UseLookup stands in for DNS. Call it before the client's first call.
func (s *Client) UseLookup(lookup func(ctx context.Context, host string) ([]string, error)) {
	s.pipeline.probe.balancer.dns.lookup = lookup
}

// EndpointsBusy reports whether the balancer believes any attempt to be under way.
func (s *Client) EndpointsBusy() bool {
	return slices.ContainsFunc(s.pipeline.probe.balancer.all(context.Background()), func(e *endpoint) bool { return e.busy.Load() != 0 })
}

func TestBudgetRemembersTenSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget{percent: 20}
		for _, step := range []struct {
			wait         time.Duration
			calls, extra int
		}{
			{0, 1, 10}, // the floor
			{0, 99, 10},
			{9 * time.Second, 50, 10},
			{time.Second, 0, 0}, // the first second is forgotten, with what it earned
			{9 * time.Second, 0, 10},
			{time.Hour, 1000, 200},
		} {
			time.Sleep(step.wait)
			for range step.calls {
				b.addCall()
			}
			extra := 0
			for b.tryAddExtra() {
				extra++
			}
			if extra != step.extra {
				t.Fatalf("%+v: got %d extra attempts", step, extra)
			}
		}
	})
}

func TestExponentialWaitsFillTheirWholeRange(t *testing.T) {
	s := retrySettings{base: 100 * time.Millisecond, maxWait: time.Second, exponential: true}
	for n, ceiling := range map[int]time.Duration{1: s.base, 2: 2 * s.base, 4: 8 * s.base, 5: s.maxWait, 100: s.maxWait} {
		waits := make([]time.Duration, 1000)
		for i := range waits {
			waits[i] = s.backoff(n)
		}
		if low, high := slices.Min(waits), slices.Max(waits); low < 0 || low > ceiling/10 || high < ceiling*9/10 || high > ceiling {
			t.Errorf("retry %d waits from %v to %v, want from 0 to %v", n, low, high, ceiling)
		}
	}
}
