package interop

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

type prometheus struct{ url string }

// startPrometheus runs the shipped files against target, with their intervals and waits cut short.
func startPrometheus(t *testing.T, target string) prometheus {
	dir, address := t.TempDir(), freeAddress(t)
	scrape := readFile(t, prometheusFiles+"prometheus.yml")
	require.Contains(t, scrape, "localhost:2121")
	config := writeFile(t, dir, "prometheus.yml", strings.NewReplacer("localhost:2121", target, "15s", "1s").Replace(scrape))
	writeFile(t, dir, "alerts.yml", regexp.MustCompile(`for: \w+`).ReplaceAllString(readFile(t, prometheusFiles+"alerts.yml"), "for: 1s"))
	start(t, exec.CommandContext(t.Context(), program(t, "prometheus", "prometheus"),
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address))
	return prometheus{"http://" + address}
}

// query returns the values of expression, leaving out NaN, which a panel does not draw.
func (p prometheus) query(t require.TestingT, expression string) (values []string) {
	status, body := fetch(t, p.url+"/api/v1/query?query="+url.QueryEscape(expression))
	require.Equal(t, http.StatusOK, status, "%s: %s", expression, body)
	var reply struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(body), &reply))
	for _, sample := range reply.Data.Result {
		if value := strings.Trim(string(sample.Value[1]), `"`); value != "NaN" {
			values = append(values, value)
		}
	}
	return values
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, "../deploy/grafana/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$job", "example-client", "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

func TestPrometheusWatchesTheExample(t *testing.T) {
	t.Parallel()
	// Hedges, the budget and the balancer have series only where they are on.
	app := startExample(t, "SERVICE_AUTH_SERVICE_HEDGE_AFTER_MS=5000", "SERVICE_AUTH_SERVICE_RETRY_BUDGET_PERCENT=100",
		"SERVICE_AUTH_SERVICE_ENDPOINTS=dns", "SERVICE_AUTH_SERVICE_CB_COOLDOWN_MS=1000", "SERVICE_AUTH_SERVICE_RETRY_BASE_MS=1")
	server := startPrometheus(t, app.metricsAddress)
	firing := func(t require.TestingT, alert string) bool {
		return len(server.query(t, `ALERTS{alertstate="firing", job="example-client", alertname="`+alert+`"}`)) > 0
	}

	t.Run("it scrapes", func(t *testing.T) {
		eventually(t, func(c *assert.CollectT) {
			assert.Equal(c, []string{"1"}, server.query(c, `app_info{job="example-client", app_name="service-client"}`))
		})
	})
	t.Run("every dashboard query returns data", func(t *testing.T) {
		queries := dashboardQueries(t)
		eventually(t, func(c *assert.CollectT) {
			fetch(c, app.url+"/status")
			queries = slices.DeleteFunc(queries, func(query string) bool { return len(server.query(c, query)) > 0 })
			assert.Empty(c, queries)
		})
	})
	t.Run("the rules name series that exist", func(t *testing.T) {
		for _, name := range regexp.MustCompile(`app_\w+`).FindAllString(readFile(t, prometheusFiles+"alerts.yml"), -1) {
			assert.NotEmpty(t, server.query(t, name), name)
		}
		assert.Empty(t, server.query(t, "ALERTS"), "all is well so far")
	})
	t.Run("an outage fires the alerts, and a closed breaker clears its own", func(t *testing.T) {
		response, err := http.PostForm(app.url+"/outage", url.Values{"seconds": {"600"}})
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, response.StatusCode, readBody(t, response))
		eventually(t, func(c *assert.CollectT) {
			fetch(c, app.url+"/flaky")
			assert.True(c, firing(c, "CircuitBreakerOpen"))
			assert.True(c, firing(c, "HighErrorRate"))
		})
		// The auth service's other routes still work, so the next trial closes the breaker.
		eventually(t, func(c *assert.CollectT) {
			fetch(c, app.url+"/status")
			assert.False(c, firing(c, "CircuitBreakerOpen"))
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
