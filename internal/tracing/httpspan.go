package tracing

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/embedded"
	"go.opentelemetry.io/otel/trace/noop"
)

// HTTPTracer returns a tracer whose server and client spans cost a fraction of
// the SDK's and export the same bytes, if their kind is their only option and
// [EndSpan] ends them. Other spans are the SDK's.
func (p *Provider) HTTPTracer(name string) trace.Tracer {
	return &httpTracer{Tracer: p.Tracer(name), provider: p, scope: instrumentation.Scope{Name: name}}
}

type httpTracer struct {
	trace.Tracer // the SDK's
	provider     *Provider
	scope        instrumentation.Scope
}

func (t *httpTracer) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	config := trace.NewSpanStartConfig(options...)
	kind := config.SpanKind()
	if len(options) != 1 || kind != trace.SpanKindServer && kind != trace.SpanKindClient {
		return t.Tracer.Start(ctx, name, options...)
	}
	parent := trace.SpanContextFromContext(ctx)
	traceID := parent.TraceID()
	if !traceID.IsValid() {
		traceID = newTraceID()
	}
	sampling := t.provider.sampler.ShouldSample(sdktrace.SamplingParameters{ParentContext: ctx, TraceID: traceID, Name: name, Kind: kind})
	s := &httpSpan{tracer: t, header: spanHeader{parent: parent, name: name, kind: kind}}
	s.header.context = trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: traceID, SpanID: newSpanID(), TraceState: sampling.Tracestate,
		TraceFlags: parent.TraceFlags().WithSampled(sampling.Decision == sdktrace.RecordAndSample),
	})
	if s.header.context.IsSampled() {
		s.header.start = time.Now()
	} else {
		s.delegate = noop.Span{}
	}
	return trace.ContextWithSpan(ctx, s), s
}

// An httpSpan holds only IDs, a name and a start time. The first call that adds
// more starts an SDK span with those, which then does all the work.
type httpSpan struct {
	embedded.Span
	tracer *httpTracer

	mu       sync.Mutex
	header   spanHeader
	delegate trace.Span // the SDK's span, or a no-op once nothing is left to record
}

// EndSpan sets attributes, whose keys must differ, and ends span. It keeps no
// reference to the slice, which can therefore stay on the caller's stack.
func EndSpan(span trace.Span, attributes []attribute.KeyValue) {
	if s, ok := span.(*httpSpan); ok && s.tracer.provider.withinLimits(len(attributes)) && s.endWithoutSDK() {
		s.tracer.provider.processor.enqueue(&s.tracer.scope, &s.header, attributes, &spanDetails{})
		return
	}
	span.SetAttributes(slices.Clone(attributes)...)
	span.End()
}

func (p *Provider) withinLimits(attributes int) bool {
	return p.limits.AttributeValueLengthLimit < 0 && (p.limits.AttributeCountLimit < 0 || attributes <= p.limits.AttributeCountLimit)
}

func (s *httpSpan) endWithoutSDK() (ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.delegate != nil {
		return false
	}
	s.header.end, s.delegate = s.header.start.Add(time.Since(s.header.start)), noop.Span{}
	return true
}

func (s *httpSpan) sdk() trace.Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := &s.header; s.delegate == nil {
		// Each sampler decides by the parent and the trace ID, so it decides the same again.
		ctx := trace.ContextWithSpanContext(context.WithValue(context.Background(), presetIDs{}, h.context), h.parent)
		_, s.delegate = s.tracer.Tracer.Start(ctx, h.name, trace.WithSpanKind(h.kind), trace.WithTimestamp(h.start))
	}
	return s.delegate
}

func (s *httpSpan) IsRecording() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.delegate == nil || s.delegate.IsRecording()
}

func (s *httpSpan) SetName(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.delegate == nil {
		s.header.name = name
	} else {
		s.delegate.SetName(name)
	}
}

func (s *httpSpan) SpanContext() trace.SpanContext       { return s.header.context }
func (s *httpSpan) TracerProvider() trace.TracerProvider { return s.tracer.provider.TracerProvider }

func (s *httpSpan) End(options ...trace.SpanEndOption)     { s.sdk().End(options...) }
func (s *httpSpan) AddLink(link trace.Link)                { s.sdk().AddLink(link) }
func (s *httpSpan) SetStatus(code codes.Code, text string) { s.sdk().SetStatus(code, text) }
func (s *httpSpan) SetAttributes(kv ...attribute.KeyValue) { s.sdk().SetAttributes(kv...) }

func (s *httpSpan) AddEvent(name string, options ...trace.EventOption) {
	s.sdk().AddEvent(name, options...)
}

func (s *httpSpan) RecordError(err error, options ...trace.EventOption) {
	s.sdk().RecordError(err, options...)
}

// presetIDs is the SDK's IDGenerator, and the context key under which an
// httpSpan gives it the IDs that are already in use.
type presetIDs struct{}

func (g presetIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	if preset, ok := ctx.Value(g).(trace.SpanContext); ok {
		return preset.TraceID(), preset.SpanID()
	}
	return newTraceID(), newSpanID()
}

func (g presetIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}

func newTraceID() (id trace.TraceID) {
	high := newSpanID()
	binary.BigEndian.PutUint64(id[copy(id[:], high[:]):], rand.Uint64())
	return id
}

func newSpanID() (id trace.SpanID) {
	binary.BigEndian.PutUint64(id[:], max(rand.Uint64(), 1)) // all zeros is not valid
	return id
}
