package zero

import (
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/zero/zero/internal/tracing"
	"github.com/zero/zero/metrics"
)

// instruments are the App's own metrics.
type instruments struct {
	latencies      *prometheus.HistogramVec
	cronDurations  *prometheus.HistogramVec
	workerFailures *prometheus.CounterVec
}

func (a *App) buildTelemetry() (err error) {
	registry := metrics.NewRegistry(a.settings.name, a.settings.version)
	a.Metrics, a.scrape = registry, metrics.Handler(registry, a.errorLog())
	a.instruments = instruments{
		latencies: metrics.NewHistogram("app_http_response", "Seconds that requests took to answer.", "path"),
		cronDurations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "app_cron_job_seconds", Help: "Seconds that runs of cron jobs took.", Buckets: []float64{.1, 1, 10, 60, 600, 3600},
		}, []string{"name", "result"}),
		workerFailures: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "app_worker_failures_total", Help: "Times that a worker returned an error or panicked.",
		}, []string{"name"}),
	}
	registry.MustRegister(a.latencies, a.cronDurations, a.workerFailures, prometheus.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "app_http_in_flight", Help: "Requests that are being served."},
		func() float64 { return float64(a.inFlight.Load()) },
	))
	if a.traces, err = tracing.New(a.Config.Get, a.settings.name, a.settings.version, a.Logger, registry); a.traces != nil {
		const scope = "github.com/zero/zero"
		a.tracer, a.jobTracer = a.traces.HTTPTracer(scope), a.traces.Tracer(scope)
	}
	return err
}

// TracerProvider returns the provider whose spans the App exports. If it exports
// none, the provider's spans record nothing.
func (a *App) TracerProvider() trace.TracerProvider {
	if a.traces == nil {
		return noop.NewTracerProvider()
	}
	return a.traces
}
