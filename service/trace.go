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
	"github.com/zero/zero/internal/semconv"
	"github.com/zero/zero/internal/tracing"
	"github.com/zero/zero/internal/wire"
)

// continueTrace continues the span that the context is in, or else the trace of
// its request. It starts none, which would decide for the service whether to sample.
func (c *call) continueTrace() {
	if _, given := c.Get("Traceparent"); given || c.crossOrigin {
		return
	}
	headers := correlation.TraceOf(trace.SpanContextFromContext(c.Context))
	if headers.Parent == "" {
		headers = c.scope.Trace()
	}
	if headers.Parent != "" {
		c.setTrace(headers)
	}
}

func (c *call) setTrace(headers correlation.Trace) {
	if _, given := c.Get("Traceparent"); !given && headers.State != "" {
		c.setDefault("Tracestate", headers.State)
	}
	c.set("Traceparent", headers.Parent)
}

func (c *call) addBaggage() {
	if c.client.forwardBaggage && c.scope.Trace().Baggage != "" {
		c.setDefault("Baggage", c.scope.Trace().Baggage)
	}
}

var clientSpan = []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindClient)}

// startSpan begins the attempt's span and makes it the service's parent.
func (c *call) startSpan(tracer trace.Tracer) trace.Span {
	name, _ := semconv.Method(c.Method)
	_, span := tracer.Start(c.Context, name, clientSpan...)
	if own := span.SpanContext(); own.IsValid() && !c.crossOrigin {
		c.setTrace(correlation.TraceOf(own))
	}
	return span
}

func (c *call) endSpan(span trace.Span, r response, err error) {
	if !span.IsRecording() {
		return
	}
	origin, path := c.redactedURL()
	port, _ := strconv.Atoi(wire.Port(c.Origin))
	_, method := semconv.Method(c.Method)
	attributes := append(make([]attribute.KeyValue, 0, 6), method,
		attribute.String("url.full", origin+path),
		attribute.String("server.address", c.Origin.Hostname()),
		attribute.Int("server.port", port),
		attribute.String("service.peer.name", c.client.name),
	)
	if c.attempts > 1 {
		attributes = append(attributes, attribute.Int("http.request.resend_count", c.attempts-1))
	}
	if err == nil {
		semconv.EndSpan(span, attributes, r.StatusCode, r.StatusCode >= 400)
		return
	}
	if !errors.Is(err, context.Canceled) { // the caller's choice is no error
		attributes = append(attributes, attribute.String("error.type", either(errors.Is(err, context.DeadlineExceeded), "timeout", "_OTHER")))
		span.SetStatus(codes.Error, redact.Error(err))
	}
	tracing.EndSpan(span, attributes)
}
