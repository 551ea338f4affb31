// Package metrics holds an App's Prometheus registry and the latency
// histograms that its requests and calls share.
package metrics

import (
	"net/http"
	"runtime"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Path is where the metrics are served.
const Path = "/metrics"

// NewRegistry returns a registry with app_info and the metrics of the Go
// runtime and the process.
func NewRegistry(appName, appVersion string) *prometheus.Registry {
	info := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "app_info",
		Help: "Always 1; the labels say what is running.",
		ConstLabels: prometheus.Labels{
			"app_name":    strings.ToValidUTF8(appName, "?"),
			"app_version": strings.ToValidUTF8(appVersion, "?"),
			"go_version":  runtime.Version(),
		},
	})
	info.Set(1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(info, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// Handler serves registry to Prometheus. One faulty collector does not hide
// the others: its error goes to log.
func Handler(registry *prometheus.Registry, log promhttp.Logger) http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorLog: log, ErrorHandling: promhttp.ContinueOnError})
}
