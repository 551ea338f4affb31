//go:build linux

// Package prometheus runs Prometheus with the files in deploy/.
package prometheus

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
)

// NeedsBackends reports whether query is about the database, messages or
// workers. The shop's test checks those, and the small example's all others.
func NeedsBackends(query string) bool { return backendMetrics.MatchString(query) }

var backendMetrics = regexp.MustCompile(`\b(app_sql|go_sql|app_pubsub|app_worker)_`)

// A Server scrapes one app.
type Server struct{ url, deployDir, job string }

// Start runs the shipped files against target, with their intervals and waits cut short.
func Start(t *testing.T, deployDir, job, target string) Server {
	process := servertest.CloseAtEnd(t)(testserver.NewProcess("prometheus"))
	s := Server{"http://" + process.Addr, deployDir, job}

	scrape := s.read(t, "prometheus/prometheus.yml")
	require.Contains(t, scrape, "localhost:2121")
	for name, text := range map[string]string{
		"prometheus.yml": strings.NewReplacer("example-client", job, "localhost:2121", target, "15s", "1s").Replace(scrape),
		"alerts.yml":     regexp.MustCompile(`for: \w+`).ReplaceAllString(s.read(t, "prometheus/alerts.yml"), "for: 1s"),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(process.Dir, name), []byte(text), 0o644))
	}
	process.Args = []string{"prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=" + process.Addr}
	require.NoError(t, process.Start(), "on Debian: apt-get install prometheus")
	return s
}

func (s Server) read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(s.deployDir, name))
	require.NoError(t, err)
	return string(text)
}

// Query returns the values of expression, leaving out NaN, which a panel does not draw.
func (s Server) Query(t require.TestingT, expression string) (values []string) {
	response, err := http.PostForm(s.url+"/api/v1/query", url.Values{"query": {expression}})
	require.NoError(t, err)
	defer response.Body.Close()
	var body struct {
		Error string
		Data  struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&body))
	require.Equal(t, http.StatusOK, response.StatusCode, "%s: %s", expression, body.Error)
	for _, sample := range body.Data.Result {
		if value := strings.Trim(string(sample.Value[1]), `"`); value != "NaN" {
			values = append(values, value)
		}
	}
	return values
}

// Firing reports whether alert is firing for the app.
func (s Server) Firing(t require.TestingT, alert string) bool {
	return len(s.Query(t, `ALERTS{alertstate="firing", job="`+s.job+`", alertname="`+alert+`"}`)) > 0
}

// DashboardQueries returns those of every panel, with their variables filled in.
func (s Server) DashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal([]byte(s.read(t, "grafana/dashboard.json")), &dashboard))
	variables := strings.NewReplacer("$job", s.job, "$__rate_interval", "1m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

// AlertMetrics returns the names of the metrics that the rules use.
func (s Server) AlertMetrics(t *testing.T) []string {
	return regexp.MustCompile(`\b(app|go)_\w+`).FindAllString(s.read(t, "prometheus/alerts.yml"), -1)
}
