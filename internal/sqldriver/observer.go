package sqldriver

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/sqltext"
)

// An Observer times and traces the statements of one database. A nil one does nothing.
type Observer struct {
	tracer     trace.Tracer
	system     string
	firstQuote *regexp.Regexp
	histogram  prometheus.ObserverVec
	succeeded  [len(operationNames)]prometheus.Observer
}

var (
	number     = regexp.MustCompile(`(^|[^\w$?])\d[\w.]*`)
	quote      = regexp.MustCompile(`'|\$([\pL_][\pL\w]*)?\$`)
	mysqlQuote = regexp.MustCompile(`['"]`)
)

// NewObserver records into histogram, whose open labels are operation and status.
func NewObserver(dialect string, tracer trace.Tracer, histogram prometheus.ObserverVec) *Observer {
	o := &Observer{tracer: tracer, system: dialect, firstQuote: mysqlQuote, histogram: histogram}
	if dialect == sqltext.Postgres {
		o.system, o.firstQuote = "postgresql", quote
	}
	for op, name := range operationNames {
		o.succeeded[op] = histogram.WithLabelValues(name, "ok")
	}
	return o
}

// startSpan returns nil outside a sampled trace, so a statement never starts one.
func (o *Observer) startSpan(ctx context.Context, op operation, query string) trace.Span {
	if o == nil || !trace.SpanContextFromContext(ctx).IsSampled() {
		return nil
	}
	name := strings.ToUpper(operationNames[op])
	_, span := o.tracer.Start(ctx, name, trace.WithSpanKind(trace.SpanKindClient))
	if span.IsRecording() {
		span.SetAttributes(attribute.String("db.system.name", o.system), attribute.String("db.operation.name", name),
			attribute.String("db.query.text", o.withoutLiterals(query)))
	}
	return span
}

// withoutLiterals cuts a statement at its first string, since where a string ends
// depends on the server's settings, and masks its numbers.
func (o *Observer) withoutLiterals(query string) string {
	const longest = 1024
	query = query[:min(len(query), longest)]
	if at := o.firstQuote.FindStringIndex(query); at != nil {
		query = query[:at[0]] + "…"
	}
	return strings.ToValidUTF8(number.ReplaceAllString(query, "$1?"), "")
}

// recordFailedConnect makes an outage visible, as no statement starts during one.
func (o *Observer) recordFailedConnect(started time.Time) {
	if o != nil {
		o.histogram.WithLabelValues("connect", "error").Observe(time.Since(started).Seconds())
	}
}

func (o *Observer) record(s *statement, err error) {
	if o == nil {
		return
	}
	series := o.succeeded[s.operation]
	if err != nil {
		series = o.histogram.WithLabelValues(operationNames[s.operation], "error")
	}
	series.Observe(time.Since(s.started).Seconds())
	if s.span != nil {
		if err != nil {
			s.span.SetStatus(codes.Error, err.Error())
		}
		s.span.End()
	}
}
