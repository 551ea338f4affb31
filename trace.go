package zero

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/spans"
)

func startServerSpan(tracer trace.Tracer, r *http.Request) (context.Context, trace.Span) {
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	name, method := spans.Method(r.Method)
	parent := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	return tracer.Start(parent, name, trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(
		method, attribute.String("url.scheme", scheme), attribute.String("url.path", r.URL.EscapedPath()),
	))
}

func endServerSpan(span trace.Span, method, pattern string, status int) {
	if pattern != unmatchedPattern {
		name, _ := spans.Method(method)
		span.SetName(name + " " + pattern)
		span.SetAttributes(attribute.String("http.route", pattern))
	}
	spans.SetStatus(span, status, status >= http.StatusInternalServerError)
	span.End()
}
