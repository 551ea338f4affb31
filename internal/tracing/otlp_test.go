package tracing_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/zero/zero/internal/tracing"
)

// marshaller is a client of OpenTelemetry's exporter that keeps the body it would send.
type marshaller struct{ body []byte }

func (*marshaller) Start(context.Context) error { return nil }
func (*marshaller) Stop(context.Context) error  { return nil }

func (m *marshaller) UploadTraces(_ context.Context, spans []*tracepb.ResourceSpans) (err error) {
	m.body, err = proto.Marshal(&tracepb.TracesData{ResourceSpans: spans}) // the same on the wire as an export request
	return err
}

func remoteParent(t *testing.T) context.Context {
	state, err := trace.ParseTraceState("vendor=1")
	if err != nil {
		t.Fatal(err)
	}
	return trace.ContextWithRemoteSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{2}, TraceFlags: 3, TraceState: state,
	}))
}

func TestTheBytesAreThoseOfOpenTelemetrysExporter(t *testing.T) {
	bodies := make(chan []byte, 1)
	provider, _ := start(t, keys{
		endpoint:                      listen(t, func(_ http.ResponseWriter, r *http.Request) { body, _ := io.ReadAll(r.Body); bodies <- body }),
		"OTEL_SPAN_EVENT_COUNT_LIMIT": "2", "OTEL_SPAN_LINK_COUNT_LIMIT": "2", "OTEL_ATTRIBUTE_COUNT_LIMIT": "18",
		"OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT": "5", "OTEL_LINK_ATTRIBUTE_COUNT_LIMIT": "6", "OTEL_BSP_SCHEDULE_DELAY": "600000",
	})
	var want marshaller
	provider.RegisterSpanProcessor(sdktrace.NewBatchSpanProcessor(otlptrace.NewUnstarted(&want), sdktrace.WithBatchTimeout(time.Hour)))

	all := []attribute.KeyValue{
		attribute.String("empty", ""), attribute.String("not \xff UTF-8", "\xff"), attribute.Bool("false", false), attribute.Bool("true", true),
		attribute.Int("zero", 0), attribute.Int64("least", math.MinInt64), attribute.Float64("float", -1.5), attribute.ByteSlice("bytes", []byte{0}),
		attribute.StringSlice("strings", []string{"", "é", "\xff"}), attribute.BoolSlice("bools", []bool{true, false}),
		attribute.IntSlice("ints", []int{0, 300}), attribute.Float64Slice("floats", []float64{0, math.Inf(1)}), attribute.IntSlice("none", nil),
		attribute.Slice("mixed", attribute.IntValue(1), attribute.Value{}, attribute.SliceValue(attribute.StringValue("in"))),
		attribute.Map("map", attribute.Int("a", 1), attribute.Map("b")), {Key: "no value"}, attribute.String("long", strings.Repeat("x", 20000)),
		attribute.Int("last", 1), attribute.Int("dropped", 1),
	}
	tracers := []trace.Tracer{
		provider.Tracer(""),
		provider.Tracer("b", trace.WithInstrumentationVersion("1"), trace.WithSchemaURL("https://schema"), trace.WithInstrumentationAttributes(all[:4]...)),
	}
	ctx := remoteParent(t)
	for i := range 200 { // lengths on both sides of one byte
		next, span := tracers[i%2].Start(ctx, strings.Repeat("n", i)+"\xff"[:i%2], trace.WithSpanKind(trace.SpanKind(i%6)), trace.WithAttributes(all[:i%20]...))
		for range i % 4 {
			span.AddEvent("event", trace.WithAttributes(all[:i%9]...), trace.WithTimestamp(time.Unix(int64(i%3-1), 0)))
			span.AddLink(trace.LinkFromContext(ctx, all[:i%9]...))
		}
		span.SetStatus(codes.Code(i%3), "why \xff")
		span.End()
		ctx = []context.Context{next, t.Context(), remoteParent(t)}[i%7%3]
	}
	flushAndShutDown(t, provider)
	if got := <-bodies; !bytes.Equal(got, want.body) {
		t.Errorf("got %d bytes that differ from the %d wanted", len(got), len(want.body))
	}
}

func TestAnHTTPTracersSpansAreExportedAsTheSDKsAre(t *testing.T) {
	uses := map[string]func(trace.Span){
		"plain":      func(trace.Span) {},
		"attributes": func(s trace.Span) { s.SetAttributes(attribute.Int("user", 7), attribute.String("a", "replaced")) },
		"event":      func(s trace.Span) { s.AddEvent("e", trace.WithTimestamp(time.Unix(1, 0))) },
		"error":      func(s trace.Span) { s.RecordError(io.EOF, trace.WithTimestamp(time.Unix(1, 0))) },
		"link":       func(s trace.Span) { s.AddLink(trace.LinkFromContext(remoteParent(t))) },
		"status":     func(s trace.Span) { s.SetStatus(codes.Error, "why") },
		"ended":      func(s trace.Span) { s.End() },
	}
	c, url := newCollector(t)
	for _, limit := range []string{"", "OTEL_ATTRIBUTE_COUNT_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT"} {
		provider, _ := start(t, keys{endpoint: url, limit: "1", "OTEL_BSP_SCHEDULE_DELAY": "600000"})
		for name, use := range uses {
			for _, parent := range []context.Context{t.Context(), remoteParent(t)} {
				var exported []*tracepb.Span
				for _, tracer := range []trace.Tracer{provider.HTTPTracer("zero"), provider.Tracer("zero")} {
					exported = append(exported, exportOne(parent, t, tracer, use, func() batch { _ = provider.ForceFlush(t.Context()); return c.only(t) }))
				}
				if !proto.Equal(exported[0], exported[1]) {
					t.Errorf("%s %s: got\n%v, want\n%v", limit, name, exported[0], exported[1])
				}
			}
		}
		_ = provider.Shutdown(t.Context())
	}
}

// exportOne checks a span's IDs and times, and returns it without them.
func exportOne(parent context.Context, t *testing.T, tracer trace.Tracer, use func(trace.Span), flush func() batch) *tracepb.Span {
	t.Helper()
	before := uint64(time.Now().UnixNano())
	ctx, span := tracer.Start(parent, "HTTP", trace.WithSpanKind(trace.SpanKindServer))
	started, ids := uint64(time.Now().UnixNano()), span.SpanContext()
	use(trace.SpanFromContext(ctx))
	span.SetName("GET /")
	tracing.EndSpan(span, []attribute.KeyValue{attribute.String("a", "text"), attribute.Int("b", 200)})
	span.SetAttributes(attribute.Bool("late", true))
	span.End()

	spans := flush().spans
	got := spans[0]
	if len(spans) != 1 || span.IsRecording() || !ids.IsValid() || trace.TraceID(got.TraceId) != ids.TraceID() || trace.SpanID(got.SpanId) != ids.SpanID() ||
		got.StartTimeUnixNano < before || got.StartTimeUnixNano > started || got.EndTimeUnixNano < got.StartTimeUnixNano {
		t.Errorf("the span %v was exported as %v", ids, spans)
	}
	if got.ParentSpanId == nil {
		got.TraceId = nil
	}
	got.SpanId, got.StartTimeUnixNano, got.EndTimeUnixNano = nil, 0, 0
	return got
}

func TestAUsersSpanIsAChildAndItsErrorsAreRedacted(t *testing.T) {
	c, collectorURL := newCollector(t)
	provider, _ := start(t, keys{endpoint: collectorURL})
	ctx, server := provider.HTTPTracer("zero").Start(t.Context(), "HTTP", trace.WithSpanKind(trace.SpanKindServer))
	_, own := trace.SpanFromContext(ctx).TracerProvider().Tracer("orders").Start(ctx, "price")
	err := &url.Error{Op: "Get", URL: "http://b/?key=" + marker, Err: errors.New("refused")}
	own.RecordError(err)
	own.SetStatus(codes.Error, err.Error())
	own.End()
	flushAndShutDown(t, provider)
	got := c.only(t).spans[0]
	if text := fmt.Sprint(got); trace.SpanID(got.ParentSpanId) != server.SpanContext().SpanID() || strings.Contains(text, marker) || strings.Count(text, "refused") != 2 {
		t.Errorf("got %s", text)
	}
}
