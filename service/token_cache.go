package service

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/refresh"
)

const (
	// refreshPause is the least time between two refreshes that 401s begin, and
	// between a failed fetch and the next while the token is good.
	refreshPause = time.Second
	// maxStaleWait is how long a fetch may hold up callers who have an expired token.
	maxStaleWait = 500 * time.Millisecond
)

var errTokenBreakerOpen = errors.New("the token endpoint's circuit breaker is open")

// A tokenCache shares one token, and one fetch of the next, among all callers.
type tokenCache struct {
	endpoint *tokenEndpoint
	breaker  *breaker
	fetches  *refresh.Refresher
	current  atomic.Pointer[token]
	refusals tokenRefusals

	mu        sync.Mutex
	lastErr   error     // of the latest fetch
	lastEnded time.Time // when the latest fetch did

	log                    *zap.Logger
	refuse                 refuser
	fetched, failed, stale prometheus.Counter
}

func newTokenCache(s *settings, network *network, t *telemetry) *tokenCache {
	guard := s.breaker
	if guard.threshold == 0 {
		guard.threshold = defaultBreakerThreshold // the endpoint is guarded even if the service is not
	}
	results := t.counters("app_http_service_token_fetches_total", "OAuth token fetches.", "result")
	return &tokenCache{
		fetches:  refresh.New(),
		endpoint: newTokenEndpoint(s, network),
		breaker:  newBreaker("token endpoint's circuit breaker", guard, t),
		log:      t.log,
		refuse:   t.refusal("no_token"),
		fetched:  results.WithLabelValues("success"),
		failed:   results.WithLabelValues("failure"),
		stale:    t.counter("app_http_service_stale_token_total", "Attempts sent with an expired token because no new one could be had."),
	}
}

// get returns the best token to be had. With a fresh one it takes no lock.
func (tc *tokenCache) get(c *call) (*token, error) {
	held := tc.current.Load()
	if held != nil && time.Until(held.refreshAt) > 0 {
		return held, nil
	}
	if held != nil && time.Until(held.expiresAt) > 0 {
		tc.refreshAhead(held)
		return held, nil
	}
	tc.mu.Lock()
	f, cause := tc.startFetch(held)
	lastFailed := tc.lastErr != nil
	tc.mu.Unlock()

	if f != nil && (held == nil || !lastFailed) {
		var timer <-chan time.Time
		if held != nil {
			timer = time.After(staleWait(c, f))
		}
		select {
		case <-f.Done:
			cause = f.Err
		case <-timer:
		case <-c.Context.Done():
			return nil, c.failWaiting(fmt.Errorf("waiting for an OAuth token: %w", c.Context.Err()))
		}
	}
	newest := tc.current.Load()
	if newest == nil {
		// Only the text: what the token endpoint did must not be taken for what the service did.
		return nil, tc.refuse(c, fmt.Errorf("%w: %s", ErrToken, cause.Error()), 0)
	}
	if newest == held {
		tc.stale.Inc()
	}
	return newest, nil
}

// refreshAhead pauses after a failure: under load, a brief outage
// would otherwise open the breaker for longer than the token has left.
func (tc *tokenCache) refreshAhead(held *token) {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if tc.lastErr == nil || time.Since(tc.lastEnded) >= refreshPause {
		_, _ = tc.startFetch(held) // if none begins, held is still good
	}
}

// staleWait leaves the caller time to try the expired token.
func staleWait(c *call, f *refresh.Fetch) time.Duration {
	wait := maxStaleWait - time.Since(f.Started)
	if deadline, ok := c.Context.Deadline(); ok {
		return min(wait, time.Until(deadline)/2)
	}
	return wait
}

// refused notes a 401 for a token at target, and returns the fetch to wait for, if any.
func (tc *tokenCache) refused(used *token, target string) *refresh.Fetch {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if tc.current.Load() != used {
		return nil
	}
	if tc.fetches.Running() == nil && tc.refusals.allowFetch(used, target) {
		_, _ = tc.startFetch(used) // if none begins, the replay has the old token
	}
	return tc.fetches.Running()
}

// startFetch returns the fetch that will replace held, starting it if need be, or
// why there is none. Both are nil if held is already replaced. tc.mu is locked.
func (tc *tokenCache) startFetch(held *token) (*refresh.Fetch, error) {
	if tc.current.Load() != held {
		return nil, nil
	}
	if f := tc.fetches.Running(); f != nil {
		return f, nil
	}
	p, _, ok := tc.breaker.allow()
	if !ok {
		return nil, fmt.Errorf("%w, after: %w", errTokenBreakerOpen, tc.lastErr)
	}
	f := tc.fetches.Start(func(ctx context.Context) error { return tc.fetch(ctx, p) })
	if f == nil {
		return nil, errClosed
	}
	return f, nil
}

func (tc *tokenCache) fetch(ctx context.Context, p permit) error {
	start := time.Now()
	fresh, err := tc.endpoint.fetch(ctx)
	if ctx.Err() != nil {
		return errClosed
	}
	if err == nil {
		tc.fetched.Inc()
		tc.log.Info("fetched an OAuth token", zap.Duration("took", time.Since(start)))
	} else {
		tc.failed.Inc()
		tc.log.Warn("could not fetch an OAuth token", zap.Error(err))
	}
	tc.mu.Lock()
	defer tc.mu.Unlock()
	switch {
	case err == nil:
		tc.current.Store(fresh)
		tc.breaker.record(p, outcomeSuccess)
	case isOutOfResources(err):
		tc.breaker.record(p, outcomeUncounted)
	default: // in either mode, since a response without a token is of no use
		tc.breaker.record(p, outcomeFailure)
	}
	tc.lastErr, tc.lastEnded = err, time.Now()
	return err
}
