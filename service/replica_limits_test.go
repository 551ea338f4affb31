package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/service"
)

func (c client) refusalsFor(t *testing.T, reason string) float64 {
	return c.metric(t, "app_http_service_refusals_total", "reason="+reason)
}

func TestMaxWaitCapsEitherBackoff(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), longWait)
	defer cancel()
	for _, backoff := range []string{"linear", "exponential"} {
		s := newServer(t, answer503)
		c := newClient(t, s.URL, keys{"MAX_RETRIES": "3", "RETRY_BACKOFF": backoff, "RETRY_BASE_MS": "3600000", "RETRY_MAX_WAIT_MS": "5"})
		viaVerbs(ctx, c, request{}).wantStatus(t, 503)
		s.wantCount(t, 4)
	}
}

func TestRetryAfterBeyondMaxWaitEndsTheCall(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer(503, "", "Retry-After", "1"))
	viaVerbs(t.Context(), newClient(t, s.URL, keys{"MAX_RETRIES": "3", "RETRY_MAX_WAIT_MS": "999"}), request{}).wantStatus(t, 503)
	s.wantCount(t, 1)
}

func TestExponentialBackoffDrawsWaitsBelowTheBase(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer503)
	c := newClient(t, s.URL, keys{"MAX_RETRIES": "1", "RETRY_BACKOFF": "Exponential", "RETRY_BASE_MS": "30000", "RETRY_MAX_WAIT_MS": "30000", "CB_FAILURE_THRESHOLD": "0"})
	ctx, cancel := context.WithTimeout(t.Context(), 29*time.Second) // too near for the linear wait
	wait := together(20, func(int) { viaVerbs(ctx, c, request{}) })
	ended := make(chan struct{})
	go func() { wait(); close(ended) }()
	waitUntil(t, "every first attempt has failed", func() bool { return c.metric(t, "app_http_service_response") >= 20 })
	select {
	case <-ended:
		t.Error("no call drew a wait that fits its deadline")
	case <-time.After(50 * time.Millisecond):
	}
	cancel()
	<-ended
}

func TestRetryBudgetIsAShareOfCallsAboveAFloor(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer503)
	withFakeClock(t, func(t *testing.T) { // the budget forgets after ten seconds
		c := newClient(t, s.URL, keys{"MAX_RETRIES": "3", "RETRY_BASE_MS": "0", "RETRY_BUDGET_PERCENT": "20", "CB_FAILURE_THRESHOLD": "0"})
		c.getMany(t, 4)
		atFloor := s.count()
		c.getMany(t, 65)
		viaVerbs(t.Context(), c, request{}).wantStatus(t, 503)
		got := fmt.Sprint(atFloor, s.count(), c.metric(t, "app_http_service_retries_total"), c.metric(t, "app_http_service_retries_denied_total"))
		wantEqual(t, "requests after 4 calls and after 70, retries and denials", got, fmt.Sprint(4+10, 70+14, 14, 67))
	})
}

func TestCallsPastMaxConcurrentFailAtOnce(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		gate := make(chan struct{})
		s := newServer(t, after(gate, answerOK))
		c := newClient(t, s.URL, keys{"MAX_CONCURRENT": "3", "MAX_RETRIES": "3", "CB_FAILURE_THRESHOLD": "1", "RATE_LIMIT": "4"})
		wait := together(3, func(int) { send(t.Context(), c, request{}).wantStatus(t, 200) })
		waitUntil(t, "three calls are in flight", func() bool { return s.count() == 3 })
		together(10, func(int) { send(t.Context(), c, request{}).wantError(t, service.ErrOverloaded) })()
		wantEqual(t, "refusals", c.refusalsFor(t, "overloaded"), 10)
		close(gate)
		wait()
		send(t.Context(), c, request{}).wantStatus(t, 200) // they cost the breaker and the rate limit nothing
	})
}

func TestStreamHoldsItsPlaceUntilItEnds(t *testing.T) {
	for name, end := range map[string]func(body io.ReadCloser, cancel, finish func()){
		"closed twice":    func(body io.ReadCloser, _, _ func()) { body.Close(); body.Close() },
		"read to its end": func(body io.ReadCloser, _, finish func()) { finish(); _, _ = io.Copy(io.Discard, body) },
		"cancelled":       func(_ io.ReadCloser, cancel, _ func()) { cancel() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gate := make(chan struct{})
			s := newServer(t, inTurn(beginBody(after(gate, answerOK)), answerOK, beginBody(stall)))
			c := newClient(t, s.URL, keys{"MAX_CONCURRENT": "1"})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			first := c.openStream(ctx, t)
			viaVerbs(t.Context(), c, request{}).wantError(t, service.ErrOverloaded)
			end(first.Body, cancel, func() { close(gate) })
			waitUntil(t, "its place is free", func() bool { return c.getMany(t, 1) == 1 })

			c.openStream(t.Context(), t)
			first.Body.Close() // must not free the second stream's place
			viaVerbs(t.Context(), c, request{}).wantError(t, service.ErrOverloaded)
		})
	}
}

func TestRetryDoesNotCompeteWithItsOwnFailedAttempt(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(hangUp, answer503, answerOK))
		send(t.Context(), newClient(t, s.URL, keys{"MAX_CONCURRENT": "1", "MAX_RETRIES": "2", "RETRY_BASE_MS": "0"}), request{}).wantStatus(t, 200)
	})
}

func TestWaitingCallsAreSpreadOverWindows(t *testing.T) {
	t.Parallel()
	const window = 150 * time.Millisecond
	s := newServer(t, answerOK)
	c := newClient(t, s.URL, nil, service.WithRateLimit(2), service.WithRateLimitWindow(window), service.WithRateLimitWait(longWait))
	start := time.Now()
	together(6, func(int) { viaVerbs(t.Context(), c, request{}).wantStatus(t, 200) })()
	for i, r := range s.requests() {
		if took := r.At.Sub(start); took < time.Duration(i/2)*window {
			t.Errorf("request %d came after only %v", i+1, took)
		}
	}
	if c.metric(t, "app_http_service_limiter_waits_total") < 1 {
		t.Error("no wait was counted")
	}
}

func TestCallDoesNotWaitForAWindowThatItCannotReach(t *testing.T) {
	t.Parallel()
	soon, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	for wait, ctx := range map[string]context.Context{"30000": t.Context(), "600000": soon} {
		c := newClient(t, newServer(t, answerOK).URL, keys{"RATE_LIMIT": "1", "RATE_LIMIT_WAIT_MS": wait})
		c.getMany(t, 1)
		viaVerbs(ctx, c, request{}).wantError(t, service.ErrRateLimited)
		wantEqual(t, "waits", c.metric(t, "app_http_service_limiter_waits_total"), 0)
	}
}

func TestCancellationEndsAWaitForTheLimiter(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c := newClient(t, s.URL, keys{"RATE_LIMIT": "1", "RATE_LIMIT_WAIT_MS": "600000", "CB_FAILURE_THRESHOLD": "1"})
	c.getMany(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	wait := together(1, func(int) { viaVerbs(ctx, c, request{}).wantError(t, context.Canceled) })
	waitUntil(t, "the call waits", func() bool { return c.metric(t, "app_http_service_limiter_waits_total") == 1 })
	cancel()
	wait()
	s.wantCount(t, 1)
	wantEqual(t, "breaker", c.BreakerState(), "closed")
}

// A quotaStore has one window, which never ends.
type quotaStore struct {
	calls atomic.Int64
	down  atomic.Bool
}

func (q *quotaStore) Take(_ context.Context, _ string, limit int, window time.Duration) (bool, time.Duration, error) {
	if q.down.Load() {
		return false, 0, errors.New("down")
	}
	return q.calls.Add(1) <= int64(limit), window, nil
}

func TestReplicasOfTheAppShareOneQuotaUntilTheStoreFails(t *testing.T) {
	t.Parallel()
	s, store := newServer(t, answerOK), new(quotaStore)
	app := func(kind string) client {
		return newHost(t, service.Host{Store: store, Config: keys{"RATE_LIMIT": "10", "RATE_LIMIT_STORE": kind}.config()}).client(t, "api", s.URL)
	}
	first, second := app("redis"), app("redis")
	wantEqual(t, "the first's calls", first.getMany(t, 7), 7)
	wantEqual(t, "the second's calls", second.getMany(t, 20), 3)
	wantEqual(t, "calls of one that does not share", app("memory").getMany(t, 20), 10)
	store.down.Store(true)
	wantEqual(t, "the second's calls, on its own", second.getMany(t, 20), 7)
}

func TestBadReplicaSettingIsAStartUpErrorThatNamesItsKey(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	leaf, other, junk := ca.Issue(t, "a"), ca.Issue(t, "b"), filepath.Join(t.TempDir(), "junk")
	must(t, os.WriteFile(junk, []byte("secret text"), 0o600))
	refused := func(scheme, key string, settings keys) error {
		_, err := newHost(t, service.Host{Config: settings.config()}).Add("api", scheme+"://localhost")
		if err == nil || !strings.Contains(err.Error(), "SERVICE_API_"+key) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%v: got error %v, want one that names %s and quotes nothing", settings, err, key)
		}
		return err
	}
	for key, values := range map[string][]string{
		"ENDPOINTS":            {"a", "a:", ":80", "a:0", "a:65536", "a:http", "::1:80", "http://a:80", "a:80/v1", "a:80 b:80", "u:secret@a:80", "a:80,a:80", "dns,a:80"},
		"HEDGE_AFTER_MS":       {"-1", "25ms"},
		"RETRY_BACKOFF":        {"quadratic"},
		"RETRY_MAX_WAIT_MS":    {"-1", "99999999999999999"},
		"RETRY_BUDGET_PERCENT": {"-1", "101", "20%"},
		"MAX_CONCURRENT":       {"-1", "1.5"},
		"RATE_LIMIT_WAIT_MS":   {"-1"},
		"RATE_LIMIT_STORE":     {"disk"},
		"MAX_CONN_AGE_MS":      {"-1"},
		"TLS_CA_FILE":          {junk, junk + ".missing", leaf.KeyFile},
	} {
		for _, value := range values {
			_ = refused("https", key, keys{key: value})
		}
	}
	for key, pairs := range map[string][][2]string{
		"TLS_CERT_FILE": {{"", leaf.KeyFile}, {junk, leaf.KeyFile}, {leaf.KeyFile, leaf.CertFile}},
		"TLS_KEY_FILE":  {{leaf.CertFile, ""}, {leaf.CertFile, junk}, {leaf.CertFile, other.KeyFile}},
	} {
		for _, pair := range pairs {
			_ = refused("https", key, keys{"TLS_CERT_FILE": pair[0], "TLS_KEY_FILE": pair[1]})
		}
	}
	_ = refused("http", "TLS_CA_FILE", keys{"TLS_CA_FILE": ca.File})
	wantText(t, refused("http", "RATE_LIMIT_STORE", keys{"RATE_LIMIT_STORE": "redis"}), "zero.WithStore(redisstore.New())")
}
