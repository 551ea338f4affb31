package redisstore_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// Among the root package's tests, this would make go mod tidy download Redis's client for every app.
func TestReplicasShareTheInboundLimitWhichSparesProbes(t *testing.T) {
	t.Parallel()
	fake := restartableFake(t)
	newReplica := func() *zerotest.App {
		app := zerotest.NewApp(t, map[string]string{
			"RATE_LIMIT_ENABLE": "true", "RATE_LIMIT_MAX": "2", "RATE_LIMIT_WINDOW": "3600", "RATE_LIMIT_KEY": "header:X-Team",
			"RATE_LIMIT_TRUSTED_PROXIES": "10.0.0.0/8, 127.0.0.1", "RATE_LIMIT_STORE": "redis", "REDIS_HOST": fake.Host(), "REDIS_PORT": fake.Port(),
		}, zero.WithStore(newStore()))
		app.Get("/me", func(ctx *zero.Context) error { return ctx.JSON("ann") })
		app.Start()
		return app
	}
	expect := func(app *zerotest.App, status int, path string, options ...zerotest.CallOption) http.Header {
		t.Helper()
		request := httptest.NewRequest(http.MethodGet, path, nil)
		request.RemoteAddr = "127.0.0.1:1234"
		for _, option := range options {
			option(request)
		}
		result := app.Do(request)
		if result.Status != status {
			t.Errorf("%s: got %d, want %d", path, result.Status, status)
		}
		return result.Header
	}
	first, second := newReplica(), newReplica()
	expectProbesToAnswer := func() {
		for _, probe := range []string{"health", "live", "startup"} {
			expect(first, 200, "/.well-known/"+probe)
		}
	}

	expectProbesToAnswer()
	expect(first, 200, "/me")
	expect(second, 200, "/me")
	if header := expect(first, 429, "/metrics"); header.Get("Retry-After") != "3600" {
		t.Errorf("headers: %v", header)
	}
	expectProbesToAnswer()
	expect(first, 200, "/me", zerotest.Header("X-Team", "a"))
	expect(first, 200, "/me", zerotest.Header("X-Forwarded-For", "192.0.2.1"))

	fake.Close()
	expect(second, 200, "/me")
	expect(second, 429, "/me")
}
