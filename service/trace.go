package service

import (
	"context"
	"errors"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/spans"
	"github.com/zero/zero/internal/wire"
)

// addTraceHeaders continues the span that the context is in, or else the trace
// of its request.
func (c *call) addTraceHeaders() {
	inherited := c.scope.Trace()
	headers := correlation.TraceOf(trace.SpanContextFromContext(c.Context))
	if headers.Parent == "" {
		headers = inherited
	}
	if c.setDefault("Traceparent", headers.Parent) && headers.State != "" {
		c.setDefault("Tracestate", headers.State)
	}
	if c.client.forwardBaggage && inherited.Baggage != "" {
		c.setDefault("Baggage", inherited.Baggage)
	}
}

// startSpan begins the attempt's span and makes it the service's parent.
func (c *call) startSpan(tracer trace.Tracer) trace.Span {
	origin, path := c.shownURL()
	port, _ := strconv.Atoi(wire.Port(c.Origin))
	name, method := spans.Method(c.Method)
	attributes := append(make([]attribute.KeyValue, 0, 6), method,
		attribute.String("url.full", origin+path),
		attribute.String("server.address", c.Origin.Hostname()),
		attribute.Int("server.port", port),
		attribute.String("service.peer.name", c.client.name),
	)
	if c.attempts > 1 {
		attributes = append(attributes, attribute.Int("http.request.resend_count", c.attempts-1))
	}
	_, span := tracer.Start(c.Context, name, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
	if headers := correlation.TraceOf(span.SpanContext()); headers.Parent != "" && !c.abroad {
		c.set("Traceparent", headers.Parent)
	}
	return span
}

func endSpan(span trace.Span, r reply, err error) {
	defer span.End()
	if err == nil {
		spans.SetStatus(span, r.StatusCode, r.StatusCode >= 400)
		return
	}
	kind := "_OTHER"
	switch {
	case errors.Is(err, context.Canceled):
		return // the caller's choice, not an error
	case errors.Is(err, context.DeadlineExceeded):
		kind = "timeout"
	}
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, redact.Error(err))
}
