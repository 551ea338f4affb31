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
	current  atomic.Pointer[token]

	mu          sync.Mutex
	fetching    *fetch
	lastErr     error     // of the latest fetch
	lastEnded   time.Time // when the latest fetch did
	lastRefusal time.Time // when a 401 last began a fetch

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	log                    *zap.Logger
	refuse                 refuser
	fetched, failed, stale prometheus.Counter
}

type fetch struct {
	began     time.Time
	afterFail bool // the fetch before it failed
	done      chan struct{}
	err       error
}

func newTokenCache(s *settings, network *network, t *telemetry) *tokenCache {
	guard := s.breaker
	if guard.threshold == 0 {
		guard.threshold = defaultBreakerThreshold // the endpoint is guarded even if the service is not
	}
	fetches := t.counters("app_http_service_token_fetches_total", "OAuth token fetches.", "result")
	tc := &tokenCache{
		endpoint: newTokenEndpoint(s, network),
		breaker:  newBreaker("token endpoint's circuit breaker", guard, t),
		log:      t.log,
		refuse:   t.refusal("no_token"),
		fetched:  fetches.WithLabelValues("success"),
		failed:   fetches.WithLabelValues("failure"),
		stale:    t.counter("app_http_service_stale_token_total", "Attempts sent with an expired token because no new one could be had."),
	}
	tc.life, tc.end = context.WithCancel(context.Background())
	return tc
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
	f, cause := tc.refresh(held)
	tc.mu.Unlock()

	if f != nil && (held == nil || !f.afterFail) {
		var timer <-chan time.Time
		if held != nil {
			timer = time.After(staleWait(c, f))
		}
		select {
		case <-f.done:
			cause = f.err
		case <-timer:
		case <-c.Context.Done():
			return nil, c.fail(fmt.Errorf("waiting for an OAuth token: %w", c.Context.Err()))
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
		_, _ = tc.refresh(held) // if none begins, held is still good
	}
}

// staleWait leaves the caller time to try the expired token.
func staleWait(c *call, f *fetch) time.Duration {
	maxWait := maxStaleWait - time.Since(f.began)
	if deadline, ok := c.Context.Deadline(); ok {
		return min(maxWait, time.Until(deadline)/2)
	}
	return maxWait
}

// refused notes a 401 for a token, and returns the fetch to wait for, if any.
func (tc *tokenCache) refused(used *token) *fetch {
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if tc.current.Load() != used {
		return nil
	}
	if tc.fetching == nil && time.Since(tc.lastRefusal) >= refreshPause {
		tc.lastRefusal = time.Now()
		_, _ = tc.refresh(used) // if none begins, the replay has the old token
	}
	return tc.fetching
}

// refresh returns the fetch that will replace held, beginning it if need be, or
// why there is none. Both are nil if held is already replaced. tc.mu is locked.
func (tc *tokenCache) refresh(held *token) (*fetch, error) {
	switch {
	case tc.current.Load() != held:
		return nil, nil
	case tc.fetching != nil:
		return tc.fetching, nil
	case tc.life.Err() != nil:
		return nil, errClosed
	}
	report, err := tc.breaker.circuit.Allow()
	if err != nil {
		return nil, fmt.Errorf("%w, after: %w", errTokenBreakerOpen, tc.lastErr)
	}
	f := &fetch{began: time.Now(), afterFail: tc.lastErr != nil, done: make(chan struct{})}
	tc.fetching = f
	tc.workers.Go(func() { tc.run(f, report) })
	return f, nil
}

func (tc *tokenCache) run(f *fetch, report func(error)) {
	fresh, err := tc.endpoint.fetch(tc.life)
	switch {
	case err == nil:
		tc.fetched.Inc()
		tc.log.Info("fetched an OAuth token", zap.Duration("took", time.Since(f.began)))
	case tc.life.Err() == nil:
		tc.failed.Inc()
		tc.log.Warn("could not fetch an OAuth token", zap.Error(err))
	}
	tc.mu.Lock()
	defer tc.mu.Unlock()
	if err == nil {
		tc.current.Store(fresh)
	}
	if tc.life.Err() == nil {
		report(err)
	}
	f.err, tc.lastErr, tc.lastEnded, tc.fetching = err, err, time.Now(), nil
	close(f.done)
}

func (tc *tokenCache) close() {
	tc.mu.Lock()
	tc.end()
	tc.mu.Unlock()
	tc.workers.Wait()
}
