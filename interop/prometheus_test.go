//go:build linux

package interop

import (
	"net/http"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/interop/internal/prometheus"
)

const prometheusFiles = "../deploy/prometheus/"

func promtool(t *testing.T, args ...string) *exec.Cmd {
	return exec.CommandContext(t.Context(), program(t, "promtool", "prometheus"), args...)
}

func TestPromtoolAcceptsTheScrapeFileAndRules(t *testing.T) {
	t.Parallel()
	run(t, promtool(t, "check", "config", prometheusFiles+"prometheus.yml"))
	run(t, promtool(t, "test", "rules", prometheusFiles+"alerts_test.yml"))
}

func TestPrometheusWatchesTheExample(t *testing.T) {
	t.Parallel()
	// Hedges, the budget and the balancer have series only where they are on.
	app := startExample(t, "SERVICE_AUTH_SERVICE_HEDGE_AFTER_MS=5000", "SERVICE_AUTH_SERVICE_RETRY_BUDGET_PERCENT=100",
		"SERVICE_AUTH_SERVICE_ENDPOINTS=dns", "SERVICE_AUTH_SERVICE_CB_COOLDOWN_MS=1000", "SERVICE_AUTH_SERVICE_RETRY_BASE_MS=1")
	server := prometheus.Start(t, "../deploy", "example-client", app.metricsAddress)

	t.Run("it scrapes", func(t *testing.T) {
		eventually(t, func(c *assert.CollectT) {
			assert.Equal(c, []string{"1"}, server.Query(c, `app_info{job="example-client", app_name="service-client"}`))
		})
	})
	t.Run("every dashboard query returns data", func(t *testing.T) {
		queries := slices.DeleteFunc(server.DashboardQueries(t), prometheus.NeedsBackends)
		eventually(t, func(c *assert.CollectT) {
			fetch(c, app.url+"/status")
			queries = slices.DeleteFunc(queries, func(query string) bool { return len(server.Query(c, query)) > 0 })
			assert.Empty(c, queries)
		})
	})
	t.Run("the rules name series that exist", func(t *testing.T) {
		for _, name := range slices.DeleteFunc(server.AlertMetrics(t), prometheus.NeedsBackends) {
			assert.NotEmpty(t, server.Query(t, name), name)
		}
		assert.Empty(t, server.Query(t, "ALERTS"), "all is well so far")
	})
	t.Run("an outage fires the alerts, and a closed breaker clears its own", func(t *testing.T) {
		response, err := http.PostForm(app.url+"/outage", url.Values{"seconds": {"600"}})
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, readBody(t, response))
		eventually(t, func(c *assert.CollectT) {
			fetch(c, app.url+"/flaky")
			assert.True(c, server.Firing(c, "CircuitBreakerOpen"))
			assert.True(c, server.Firing(c, "HighErrorRate"))
		})
		// The auth service's other routes still work, so the next trial closes the breaker.
		eventually(t, func(c *assert.CollectT) {
			fetch(c, app.url+"/status")
			assert.False(c, server.Firing(c, "CircuitBreakerOpen"))
		})
	})
	t.Run("promtool finds no fault in the metrics", func(t *testing.T) {
		_, metrics := fetch(t, "http://"+app.metricsAddress+"/metrics")
		require.Contains(t, metrics, "app_http_service_response_bucket")
		check := promtool(t, "check", "metrics")
		check.Stdin = strings.NewReader(metrics)
		run(t, check)
	})
}
