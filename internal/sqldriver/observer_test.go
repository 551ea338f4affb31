package sqldriver

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
)

func TestSpansShowNoLiteral(t *testing.T) {
	for _, c := range []struct{ dialect, query, name, text string }{
		{"postgres", "-- name: Get\nSELECT \"a1\" from t where b = $12 and c = 4.5 and d = 'x' and e = 1", "SELECT", "-- name: Get\nSELECT \"a1\" from t where b = $12 and c = ? and d = …"},
		{"postgres", "/* a */ update t set a = $q$x$q$", "UPDATE", "/* a */ update t set a = …"},
		{"mysql", `call p(0x41, "x")`, "OTHER", "call p(?, …"},
	} {
		spans := tracetest.NewSpanRecorder()
		tracer := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)).Tracer("")
		o := NewObserver(c.dialect, tracer, prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "a"}, []string{"operation", "status"}))
		ctx, _ := tracer.Start(t.Context(), "request")
		if o.startSpan(t.Context(), opSelect, c.query) != nil || o.startSpan(trace.ContextWithSpanContext(ctx, trace.SpanContext{}), opSelect, c.query) != nil {
			t.Error("a statement started a trace")
		}
		o.record(&statement{span: o.startSpan(ctx, operationOf(c.query), c.query)}, nil)
		span := spans.Ended()[0]
		attributes := attribute.NewSet(span.Attributes()...)
		if text, _ := attributes.Value("db.query.text"); span.Name() != c.name || text.AsString() != c.text {
			t.Errorf("got %s %q", span.Name(), text.AsString())
		}
	}
}
