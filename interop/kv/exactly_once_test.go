package kv_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

func TestPostsWhoseResponsesAreCutTakeEffectOnceEach(t *testing.T) {
	const posts, callers, apiKey = 10_000, 16, "0123456789abcdef0123"
	var effects [posts]atomic.Int64
	var delivered atomic.Int64
	billing := onRedis(startRedis(t, ""), settings{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": apiKey}).Open(t, "billing")
	billing.Post("/charges", func(ctx *zero.Context) error {
		var order int
		if err := ctx.Bind(&order); err != nil {
			return err
		}
		effects[order].Add(1)
		return ctx.JSON(order)
	}, kv.Idempotent(billing.Store))
	billing.Start()
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		delivered.Add(1)
		billing.ServeHTTP(w, r)
	}))
	t.Cleanup(upstream.Close)

	// Every connection is cut within its first few responses, and some before their first byte.
	proxy := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), "billing", "127.0.0.1:0", upstream.Listener.Addr().String())
	for _, toxic := range []string{
		`{"name": "late", "type": "limit_data", "attributes": {"bytes": 2000}}`,
		`{"name": "early", "type": "limit_data", "toxicity": 0.3, "attributes": {"bytes": 180}}`,
		`{"name": "reset", "type": "reset_peer", "toxicity": 0.1, "attributes": {"timeout": 0}}`,
	} {
		_, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
		require.NoError(t, err)
	}
	require.NoError(t, proxy.Start())
	t.Cleanup(proxy.Stop)

	shop := zerotest.NewApp(t, settings{
		"LOG_LEVEL": "error", "SERVICE_BILLING_IDEMPOTENCY_KEYS": "true",
		"SERVICE_BILLING_MAX_RETRIES": "50", "SERVICE_BILLING_RETRY_BASE_MS": "1", "SERVICE_BILLING_CB_FAILURE_THRESHOLD": "0",
	})
	require.NoError(t, shop.AddHTTPService("billing", "http://"+proxy.Listen))
	kvtest.Together(callers, func(caller int) {
		for order := caller; order < posts; order += callers {
			var charged int
			err := shop.GetService("billing").Post(t.Context(), "/charges", order, service.Data(&charged), service.Header("X-API-Key", apiKey))
			if !assert.NoError(t, err) || !assert.Equal(t, order, charged) {
				return
			}
		}
	})
	for order := range effects {
		require.EqualValues(t, 1, effects[order].Load(), "order %d", order)
	}
	assert.Greater(t, delivered.Load(), int64(posts+posts/20), "too few responses were cut to show anything")
	t.Logf("%d POSTs were delivered %d times", posts, delivered.Load())
}
