package service

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/header"
	"github.com/zero/zero/internal/wire"
)

// retry repeats a failed attempt where that is safe and may help.
type retry struct {
	retrySettings
	budget          *budget // nil if there is none
	retries, denied prometheus.Counter
}

func newRetry(s retrySettings, t *telemetry) policy {
	p := &retry{retrySettings: s, retries: t.counter("app_http_service_retries_total", "Attempts that repeated a failed one.")}
	if s.max == 0 {
		return nil
	}
	if s.budgetPercent > 0 {
		p.budget = &budget{percent: s.budgetPercent}
		p.denied = t.counter("app_http_service_retries_denied_total", "Retries that the retry budget did not allow.")
	}
	return p.run
}

func (p *retry) run(c *call, next step) (response, error) {
	if p.budget != nil {
		p.budget.addCall()
	}
	r, err := next(c)
	for n := 1; n <= p.max && p.worthRetrying(c, r, err); n++ {
		wait := p.backoff(n)
		if err == nil {
			asked, _ := header.RetryAfter(r.Header)
			wait = max(wait, asked)
		}
		if wait > p.maxWait || !c.hasTimeFor(wait) {
			break
		}
		if p.budget != nil && !p.budget.tryAddExtra() {
			p.denied.Inc()
			break
		}
		r.bufferBody(c.Timeout)
		if ended := c.sleep(wait); ended != nil {
			r.discard()
			return response{}, ended
		}
		var made bool
		if r, made, err = retryOnce(c, next, r, err); !made {
			break
		}
		p.retries.Inc()
	}
	return r, err
}

func (p *retry) worthRetrying(c *call, r response, err error) bool {
	if err == nil && r.StatusCode == http.StatusTooManyRequests {
		if _, invited := header.RetryAfter(r.Header); !invited {
			return false
		}
	} else if result := classifyAttempt(r, err); result != outcomeFailure && result != outcomeUncounted || isCertificateError(err) {
		return false
	}
	return !c.NoRetry && c.canResend() && (p.nonIdempotent || c.Idempotent() || errors.Is(err, wire.ErrUnsent))
}

// backoff is the wait before retry n, counted from 1.
func (s *retrySettings) backoff(n int) time.Duration {
	if !s.exponential {
		return min(s.base*time.Duration(n), s.maxWait)
	}
	return rand.N(delay.Doubled(s.base, s.maxWait, n) + 1)
}
