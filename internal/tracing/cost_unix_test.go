//go:build unix

package tracing_test

import (
	"io"
	"net/http"
	"runtime"
	"syscall"
	"testing"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/semconv"
	"github.com/zero/zero/internal/tracing"
)

// BenchmarkSpansOfOneCall makes the server span and the client span of a request
// that calls a service. Its CPU time includes the export, the garbage collector
// and a collector that discards what it reads.
func BenchmarkSpansOfOneCall(b *testing.B) {
	b.Run("HTTPTracer", func(b *testing.B) { benchmarkSpans(b, (*tracing.Provider).HTTPTracer) })
	b.Run("SDK", func(b *testing.B) {
		benchmarkSpans(b, func(p *tracing.Provider, name string) trace.Tracer { return p.Tracer(name) })
	})
}

func benchmarkSpans(b *testing.B, newTracer func(*tracing.Provider, string) trace.Tracer) {
	defer runtime.KeepAlive(make([]byte, 8<<20)) // an app's heap reserve
	provider, logs := start(b, keys{endpoint: listen(b, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })})
	tracer := newTracer(provider, "zero")
	_, method := semconv.Method(http.MethodGet)
	b.ReportAllocs()
	before := cpuTime(b)
	for i := 1; b.Loop(); i++ {
		ctx, server := tracer.Start(b.Context(), "HTTP", trace.WithSpanKind(trace.SpanKindServer))
		_, client := tracer.Start(ctx, "GET", trace.WithSpanKind(trace.SpanKindClient))
		semconv.EndSpan(client, append(make([]attribute.KeyValue, 0, 6), method, attribute.String("url.full", "http://127.0.0.1:9000/keys"),
			attribute.String("server.address", "127.0.0.1"), attribute.Int("server.port", 9000), attribute.String("service.peer.name", "keys")), 200, false)
		server.SetName("GET /users/{id}")
		semconv.EndSpan(server, append(make([]attribute.KeyValue, 0, 5), method, attribute.String("url.scheme", "http"),
			attribute.String("url.path", "/users/7"), attribute.String("http.route", "/users/{id}")), 200, false)
		if i%512 == 0 { // a dropped span would cost too little
			_ = provider.ForceFlush(b.Context())
		}
	}
	b.ReportMetric(float64(cpuTime(b)-before)/float64(b.N), "cpu-ns/op")
	if err := provider.Shutdown(b.Context()); err != nil || logs.Len() > 0 {
		b.Errorf("got %v, and logged %v", err, logs.All())
	}
}

func cpuTime(b *testing.B) int64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return usage.Utime.Nano() + usage.Stime.Nano()
}
