package service

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/logger"
)

// statusCancelled labels an attempt that its caller cancelled, as nginx does, so
// that it does not count as an error of the service.
const statusCancelled = 499

// telemetry is where one client's policies log and count.
type telemetry struct {
	*instruments
	name   string
	access *logger.Logger // nil if nothing is logged
	log    *zap.Logger
	tracer trace.Tracer // nil if no span is exported
	tenant bool
}

func newTelemetry(name string, host *Host) *telemetry {
	return &telemetry{instruments: newInstruments(), name: name, access: host.Logger, log: host.log().With(zap.String("service", name)), tracer: host.Tracer}
}

// forTenant returns telemetry that counts in t's series.
func (t *telemetry) forTenant(id string) *telemetry {
	own := *t
	own.log, own.tenant = t.log.WithLazy(zap.String("tenant", id)), true
	return &own
}

// gauge shows the state of the service's own client, so a tenant has none.
func (t *telemetry) gauge(name, help string, read func() float64) {
	if !t.tenant {
		t.addGauge(name, help, read)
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
	}
	c.continueTrace()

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
	if span != nil && t.access != nil && t.access.PrintsTraceID(line.Level) {
		line.TraceID = span.SpanContext().TraceID().String()
	}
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
