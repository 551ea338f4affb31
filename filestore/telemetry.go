package filestore

import (
	"context"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero"
	"github.com/zero/zero/filestore/internal/driver"
)

type telemetry struct {
	tracer      trace.Tracer
	spanOptions []trace.SpanStartOption
	durations   *prometheus.HistogramVec
	written     prometheus.Counter
}

func newTelemetry(app *zero.App, backend string) *telemetry {
	labels := prometheus.Labels{"backend": backend}
	return &telemetry{
		tracer: app.TracerProvider().Tracer("github.com/zero/zero/filestore"),
		spanOptions: []trace.SpanStartOption{
			trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(attribute.String("filestore.backend", backend)),
		},
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "app_filestore_response", Help: "Duration of file store operations in seconds.",
			ConstLabels: labels, Buckets: prometheus.ExponentialBuckets(0.0005, 3, 13),
		}, []string{"operation", "result"}),
		written: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "app_filestore_written_bytes_total", Help: "Bytes of the files that were stored.", ConstLabels: labels,
		}),
	}
}

func (t *telemetry) register(metrics prometheus.Registerer) error {
	return errors.Join(metrics.Register(t.durations), metrics.Register(t.written))
}

func (t *telemetry) observe(ctx context.Context, operation string, run func(context.Context) error) error {
	start := time.Now()
	ctx, span := t.tracer.Start(ctx, "filestore "+operation, t.spanOptions...)
	defer span.End()
	err := run(ctx)
	result, failed := resultOf(err)
	t.durations.WithLabelValues(operation, result).Observe(time.Since(start).Seconds())
	span.SetAttributes(attribute.String("filestore.result", result))
	if failed {
		span.SetStatus(codes.Error, result) // the text of err may come from the caller's reader
	}
	return err
}

func resultOf(err error) (result string, failed bool) {
	switch {
	case err == nil:
		return "ok", false
	case errors.Is(err, driver.ErrNotExist):
		return "not_found", false
	case driver.IsUnavailable(err):
		return "unavailable", true
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return "canceled", true
	case mapError(err) != nil:
		return "refused", false
	}
	return "error", true
}
