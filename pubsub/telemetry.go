package pubsub

import (
	"context"
	"errors"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/correlation"
)

// maxTopicLabels bounds the series of a program that makes up topics as it runs.
const maxTopicLabels = 1000

type busMetrics struct {
	publishTotal, publishSuccess *prometheus.CounterVec
	total, success, dead         *prometheus.CounterVec
	backlog                      *prometheus.GaugeVec

	mu         sync.Mutex
	publishers map[string]counters
}

type counters struct{ total, success prometheus.Counter }

func newBusMetrics(registry prometheus.Registerer) (*busMetrics, error) {
	var err error
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		vec := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
		err = errors.Join(err, registry.Register(vec))
		return vec
	}
	m := &busMetrics{
		publishTotal:   counter("app_pubsub_publish_total_count", "Messages given to a backend.", "topic"),
		publishSuccess: counter("app_pubsub_publish_success_count", "Messages that a backend took.", "topic"),
		total:          counter("app_pubsub_subscriber_total_count", "Calls of a handler, retries included.", "topic", "consumer"),
		success:        counter("app_pubsub_subscriber_success_count", "Calls of a handler that succeeded.", "topic", "consumer"),
		dead:           counter("app_pubsub_dlq_total", "Messages that were dead-lettered.", "topic", "consumer"),
		backlog: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "app_pubsub_backlog", Help: "Messages that the group has not acknowledged."},
			[]string{"topic", "consumer"}),
		publishers: map[string]counters{},
	}
	return m, errors.Join(err, registry.Register(m.backlog))
}

func (m *busMetrics) forPublisher(topic string) counters {
	m.mu.Lock()
	defer m.mu.Unlock()
	found, ok := m.publishers[topic]
	if !ok {
		if len(m.publishers) >= maxTopicLabels {
			topic = "(other)"
		}
		found = counters{m.publishTotal.WithLabelValues(topic), m.publishSuccess.WithLabelValues(topic)}
		m.publishers[topic] = found
	}
	return found
}

func (b *Bus) spanOptions(kind trace.SpanKind, operation string, msg *Message) []trace.SpanStartOption {
	return []trace.SpanStartOption{trace.WithSpanKind(kind), trace.WithAttributes(
		attribute.String("messaging.system", b.backend.Name),
		attribute.String("messaging.operation.type", operation),
		attribute.String("messaging.destination.name", msg.Topic),
		attribute.String("messaging.message.id", toPlainText(msg.ID, maxShownIDLength)),
	)}
}

// addTraceHeaders continues the span that ctx is in, or else the trace that its
// request or job came with.
func addTraceHeaders(ctx context.Context, msg *Message) {
	scope := correlation.From(ctx)
	if scope == nil {
		scope = correlation.From(correlation.With(ctx, ""))
	}
	current := correlation.TraceOf(trace.SpanContextFromContext(ctx))
	if current.Parent == "" {
		current = scope.Trace()
	}
	msg.Headers[headerCorrelation], msg.Headers[headerTraceparent] = scope.ID, current.Parent
	if current.State != "" {
		msg.Headers[headerTracestate] = current.State
	}
}

// jobContext carries msg's correlation ID and trace. The remote span is what calls
// and publishes pass on if the app makes no spans of its own.
func jobContext(msg *Message) context.Context {
	ctx := propagation.TraceContext{}.Extract(context.Background(), carrier{msg})
	return correlation.With(ctx, msg.Header(headerCorrelation))
}

// A carrier lets a propagator read a message's headers.
type carrier struct{ msg *Message }

func (c carrier) Get(name string) string { return c.msg.Header(name) }
func (carrier) Set(string, string)       {}
func (carrier) Keys() []string           { return nil }
