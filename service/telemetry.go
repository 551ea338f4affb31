package service

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/logger"
	"github.com/zero/zero/metrics"
)

// statusCancelled labels an attempt that its caller cancelled, as nginx does, so
// that it does not count as an error of the service.
const statusCancelled = 499

// telemetry is where one service's policies log and count.
type telemetry struct {
	name   string
	access *logger.Logger // nil if nothing is logged
	log    *zap.Logger
	tracer trace.Tracer // nil if no span is exported

	collectors []prometheus.Collector
	latency    *metrics.Latency
	inFlight   atomic.Int64
	refusals   *prometheus.CounterVec
	trips      prometheus.Counter
}

func newTelemetry(name string, host *Host) *telemetry {
	t := &telemetry{name: name, access: host.Logger, log: host.log().With(zap.String("service", name)), tracer: host.Tracer}
	histogram := metrics.NewHistogram("app_http_service_response", "Seconds that attempts to call a service took.")
	t.collectors = append(t.collectors, histogram)
	t.latency = metrics.NewLatency(histogram)
	t.refusals = t.counters("app_http_service_refusals_total", "Attempts that a policy stopped before the network.", "reason")
	t.trips = t.counter("app_circuit_open_total", "Times that the service's or its token endpoint's breaker opened.")
	t.gauge("app_http_service_in_flight", "Attempts that are waiting for a response.", func() float64 { return float64(t.inFlight.Load()) })
	return t
}

func (t *telemetry) counters(name, help string, labels ...string) *prometheus.CounterVec {
	counters := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	t.collectors = append(t.collectors, counters)
	return counters
}

func (t *telemetry) counter(name, help string) prometheus.Counter {
	return t.counters(name, help).WithLabelValues()
}

func (t *telemetry) gauge(name, help string, read func() float64) {
	t.collectors = append(t.collectors, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read))
}

// Describe and Collect make the metrics one prometheus.Collector.
func (t *telemetry) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range t.collectors {
		collector.Describe(out)
	}
}

func (t *telemetry) Collect(out chan<- prometheus.Metric) {
	for _, collector := range t.collectors {
		collector.Collect(out)
	}
}

// A refuser logs and counts an attempt that a policy stops, and returns its error.
type refuser func(c *call, cause error, retryAfter time.Duration) error

func (t *telemetry) refusal(reason string) refuser {
	count := t.refusals.WithLabelValues(reason)
	return func(c *call, cause error, retryAfter time.Duration) error {
		count.Inc()
		t.logLine(c, &logger.Access{Level: zapcore.WarnLevel, End: time.Now(), Attempt: c.attempts + 1, Err: cause})
		failure := c.fail(cause)
		failure.RetryAfter = retryAfter
		return failure
	}
}

// observe gives each attempt its log line, its metric and its span.
func (t *telemetry) observe(c *call, next step) (response, error) {
	// A wait in an earlier policy may have outlasted the caller, which is no fault of the service.
	if err := c.Context.Err(); err != nil {
		return response{}, c.fail(err)
	}
	c.attempts++
	line := logger.Access{Attempt: c.attempts}
	if c.endpoint != nil {
		line.Endpoint = c.endpoint.address
	}
	var span trace.Span
	if t.tracer != nil {
		span = c.startSpan(t.tracer)
		line.TraceID = span.SpanContext().TraceID().String()
	}

	c.attemptStart = time.Now()
	t.inFlight.Add(1)
	defer t.inFlight.Add(-1)
	r, err := next(c)
	line.Duration = time.Since(c.attemptStart)
	line.End = c.attemptStart.Add(line.Duration)

	if err == nil {
		line.Status = r.StatusCode
	} else if line.Err = errors.Unwrap(err); errors.Is(err, context.Canceled) {
		line.Status = statusCancelled
	}
	if line.Status == 0 || line.Status >= 500 {
		line.Level = zapcore.WarnLevel
	}
	t.latency.Observe(c.Method, line.Status, line.Duration)
	t.logLine(c, &line)
	if span != nil {
		c.endSpan(span, r, err)
	}
	return r, err
}

func (t *telemetry) logLine(c *call, line *logger.Access) {
	if t.access != nil {
		line.Service, line.Method, line.CorrelationID = t.name, c.Method, c.scope.ID
		line.Origin, line.Path = c.redactedURL()
		t.access.Access(line)
	}
}
