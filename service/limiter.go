package service

import (
	"github.com/zero/zero/internal/window"
)

// newRateLimit lets so many attempts through in each window. One that finds the
// window full may wait for a later one.
func newRateLimit(s *settings, store RateLimitStore, t *telemetry) policy {
	rate := s.rateLimit
	if rate.limit == 0 {
		return nil
	}
	var shared RateLimitStore
	if rate.shared {
		shared = store
	}
	limiter := window.New(s.quotaName, rate.limit, rate.window, shared)
	refuse := t.refusal("rate_limited")
	waits := t.counter("app_http_service_limiter_waits_total", "Waits for the rate limit's next window.")
	return func(c *call, next step) (response, error) {
		for waitLeft := rate.wait; ; {
			ok, left := limiter.Take(c.Context, "")
			if ok {
				return next(c)
			}
			if waitLeft -= max(left, 1); waitLeft < 0 || !c.hasTimeFor(left) {
				return response{}, refuse(c, ErrRateLimited, left)
			}
			waits.Inc()
			if err := c.sleep(left); err != nil {
				return response{}, err
			}
		}
	}
}
