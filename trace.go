package zero

import (
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/semconv"
	"github.com/zero/zero/logger"
)

// startSpan leaves the name and the attributes to the end, when the route is
// known, and so is whether the span is sampled.
func (s *requestState) startSpan() {
	if tracer := s.app.tracer; tracer != nil {
		if s.request.Header["Traceparent"] != nil {
			s.Context = propagation.TraceContext{}.Extract(s.Context, propagation.HeaderCarrier(s.request.Header))
		}
		s.Context, s.span = tracer.Start(s.Context, "HTTP", serverSpan...)
	}
}

var serverSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}

func endServerSpan(span trace.Span, line *logger.Access, pattern string, secure bool) {
	if !span.IsRecording() {
		return
	}
	scheme := "http"
	if secure {
		scheme = "https"
	}
	name, method := semconv.Method(line.Method)
	attributes := append(make([]attribute.KeyValue, 0, 5), method, attribute.String("url.scheme", scheme), attribute.String("url.path", line.Path))
	if pattern != unmatchedPattern {
		name, attributes = name+" "+pattern, append(attributes, attribute.String("http.route", pattern))
	}
	span.SetName(name)
	semconv.EndSpan(span, attributes, line.Status, line.Status >= http.StatusInternalServerError)
}
