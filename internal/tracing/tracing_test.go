package tracing_test

import (
	"compress/gzip"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/protobuf/proto"

	"github.com/zero/zero/internal/tracing"
)

const (
	otlp     = "OTEL_EXPORTER_OTLP_"
	endpoint = otlp + "ENDPOINT"
	marker   = "s3cr3t"
)

func TestMain(m *testing.M) {
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { panic(fmt.Errorf("would go to stderr: %w", err)) }))
	goleak.VerifyTestMain(m)
}

type keys map[string]string

func (k keys) get(key string) string { return k[key] }

func start(t testing.TB, k keys) (*tracing.Provider, *observer.ObservedLogs) {
	t.Helper()
	core, logs := observer.New(zap.DebugLevel)
	provider, err := tracing.New(k.get, "shop", "1.2", zap.New(core), prometheus.NewRegistry())
	if err != nil {
		t.Fatal(err)
	}
	return provider, logs
}

func endSpans(t *testing.T, provider *tracing.Provider, names ...string) {
	for _, name := range names {
		_, span := provider.Tracer("test").Start(t.Context(), name, trace.WithAttributes(attribute.StringSlice("names", []string{name})))
		span.End()
	}
}

// flushAndShutDown waits for the collector for as long as it takes, which Shutdown alone does not.
func flushAndShutDown(t *testing.T, provider *tracing.Provider) {
	t.Helper()
	if err := errors.Join(provider.ForceFlush(t.Context()), provider.Shutdown(t.Context())); err != nil {
		t.Error(err)
	}
}

// export sends a span of each name.
func export(t *testing.T, k keys, names ...string) {
	t.Helper()
	provider, _ := start(t, k)
	endSpans(t, provider, names...)
	flushAndShutDown(t, provider)
}

func listen(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type batch struct {
	*http.Request
	resource keys
	spans    []*tracepb.Span
}

type collector chan batch

func (c collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body io.Reader = r.Body
	if r.Header.Get("Content-Encoding") == "gzip" {
		body, _ = gzip.NewReader(body)
	}
	var data tracepb.TracesData
	if raw, err := io.ReadAll(body); err != nil || proto.Unmarshal(raw, &data) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	got := batch{r, keys{}, data.ResourceSpans[0].ScopeSpans[0].Spans}
	for _, pair := range data.ResourceSpans[0].Resource.Attributes {
		got.resource[pair.Key] = pair.Value.GetStringValue()
	}
	c <- got
}

func (c collector) only(t *testing.T) batch {
	t.Helper()
	if len(c) != 1 {
		t.Fatalf("%d batches arrived", len(c))
	}
	return <-c
}

func newCollector(t *testing.T) (collector, string) {
	c := make(collector, 16)
	return c, listen(t, c.ServeHTTP)
}

func TestExportIsOffUnlessAnEndpointIsNamed(t *testing.T) {
	_, url := newCollector(t)
	for _, k := range []keys{{}, {otlp + "PROTOCOL": "grpc"}, {endpoint: url, "OTEL_SDK_DISABLED": "TRUE"}, {endpoint: url, "OTEL_TRACES_EXPORTER": "none"}} {
		if provider, _ := start(t, k); provider != nil {
			t.Errorf("%v gave a provider", k)
		}
	}
}

func TestShutdownSendsQueuedSpansUnderTheAppsName(t *testing.T) {
	c, url := newCollector(t)
	// The bubble's clock stands still during the export, so Shutdown cannot run out of time.
	synctest.Test(t, func(t *testing.T) {
		provider, logs := start(t, keys{endpoint: url})
		endSpans(t, provider, "one", "two")
		if err := provider.Shutdown(t.Context()); err != nil || logs.Len() > 0 {
			t.Errorf("got %v, and logged %v", err, logs.All())
		}
	})
	got := c.only(t)
	if got.URL.Path != "/v1/traces" || got.Header.Get("Content-Type") != "application/x-protobuf" || len(got.spans) != 2 ||
		got.spans[1].Name != "two" || got.resource["service.name"] != "shop" || got.resource["service.version"] != "1.2" {
		t.Errorf("%s %v %v %v", got.URL, got.Header, got.resource, got.spans)
	}
	if _, set := otel.GetTracerProvider().(*sdktrace.TracerProvider); set {
		t.Error("the global provider was set")
	}
}

func TestKeysShapeTheExport(t *testing.T) {
	c, url := newCollector(t)
	export(t, keys{
		endpoint: url + "/general", otlp + "TRACES_ENDPOINT": url + "/exact",
		otlp + "HEADERS": "authorization=Basic%20a+b==, x-team = web", otlp + "TRACES_COMPRESSION": "gzip",
		"OTEL_SERVICE_NAME": "till", "OTEL_RESOURCE_ATTRIBUTES": "service.name=loses,service.version=9,zone=a%2Cb",
		"OTEL_ATTRIBUTE_COUNT_LIMIT": "0",
	}, "one")
	got := c.only(t)
	have := fmt.Sprintln(got.URL, got.Header["Authorization"], got.Header["X-Team"], got.Header["Content-Encoding"],
		got.resource["service.name"], got.resource["service.version"], got.resource["zone"], got.spans[0].DroppedAttributesCount)
	if want := "/exact [Basic a+b==] [web] [gzip] till 9 a,b 1\n"; have != want {
		t.Errorf("got %q, want %q", have, want)
	}
}

func TestBatchesGoOutAtTheirSize(t *testing.T) {
	c, url := newCollector(t)
	export(t, keys{endpoint: url + "/base/", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "2"}, "1", "2", "3", "4", "5")
	if len(c) != 3 || (<-c).URL.Path != "/base/v1/traces" {
		t.Errorf("want 3 batches at /base/v1/traces")
	}
}

func TestSamplers(t *testing.T) {
	_, url := newCollector(t)
	sampledParent := trace.ContextWithRemoteSpanContext(t.Context(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled,
	}))
	for name, want := range map[string][2]bool{ // without a parent, and with a sampled one
		"": {true, true}, "always_on": {true, true}, "always_off": {false, false}, "traceidratio": {false, false},
		"parentbased_always_off": {false, true}, "parentbased_traceidratio": {false, true},
	} {
		provider, _ := start(t, keys{endpoint: url, "OTEL_TRACES_SAMPLER": name, "OTEL_TRACES_SAMPLER_ARG": "0"})
		for _, tracer := range []trace.Tracer{provider.Tracer(""), provider.HTTPTracer("")} {
			_, root := tracer.Start(t.Context(), "root", trace.WithSpanKind(trace.SpanKindServer))
			_, child := tracer.Start(sampledParent, "child", trace.WithSpanKind(trace.SpanKindServer))
			if got := [2]bool{root.IsRecording(), child.IsRecording()}; got != want || child.SpanContext().IsSampled() != want[1] {
				t.Errorf("%q: got %v from a %T, want %v", name, got, tracer, want)
			}
		}
		_ = provider.Shutdown(t.Context())
	}
}

func TestABadValueNamesItsKeyAndIsNotQuoted(t *testing.T) {
	_, url := newCollector(t)
	bad := keys{endpoint: marker + ":4318", otlp + "TRACES_HEADERS": "a=" + marker + "%0A", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "4096"}
	for _, key := range []string{
		otlp + "TRACES_ENDPOINT", otlp + "HEADERS", otlp + "TIMEOUT", otlp + "COMPRESSION", otlp + "PROTOCOL", otlp + "CERTIFICATE",
		otlp + "CLIENT_KEY", "OTEL_SDK_DISABLED", "OTEL_TRACES_EXPORTER", "OTEL_RESOURCE_ATTRIBUTES", "OTEL_TRACES_SAMPLER",
		"OTEL_TRACES_SAMPLER_ARG", "OTEL_BSP_MAX_QUEUE_SIZE", "OTEL_BSP_SCHEDULE_DELAY", "OTEL_BSP_EXPORT_TIMEOUT",
	} {
		bad[key] = marker
	}
	for key, value := range bad {
		k := keys{endpoint: url, "OTEL_TRACES_SAMPLER": "traceidratio"}
		maps.Copy(k, keys{key: value})
		provider, err := tracing.New(k.get, "shop", "1.2", zap.NewNop(), prometheus.NewRegistry())
		if provider != nil || err == nil || !strings.Contains(err.Error(), key+" ") || strings.Contains(err.Error(), marker) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestANamedCertificateIsTrusted(t *testing.T) {
	c := make(collector, 1)
	server := httptest.NewTLSServer(c)
	defer server.Close()
	path := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	export(t, keys{endpoint: server.URL, otlp + "CERTIFICATE": path}, "one")
	c.only(t)
}

func TestTextThatIsNotUTF8CostsNoSpan(t *testing.T) {
	c, url := newCollector(t)
	export(t, keys{endpoint: url}, "GET /\xff", "fine")
	if got := c.only(t).spans; len(got) != 2 || got[0].Name != "GET /\uFFFD" {
		t.Errorf("got %v", got)
	}
}

func TestABusyCollectorIsTriedAgain(t *testing.T) {
	c := make(collector, 1)
	var calls atomic.Int32
	export(t, keys{endpoint: listen(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		c.ServeHTTP(w, r)
	})}, "one")
	c.only(t)
}

func TestLossesAreLoggedSparinglyAndWithoutSecrets(t *testing.T) {
	elsewhere := listen(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") })
	for cause, handler := range map[string]http.HandlerFunc{
		"answered 401": func(w http.ResponseWriter, r *http.Request) {
			http.Error(w, r.Header.Get("Key"), http.StatusUnauthorized)
		},
		"answered 307": http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP,
		"rejected":     func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte{0x0a, 2, 0x08, 1}) },
		// Holds the export until the shutdown gives up on it.
		"context canceled": func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		},
	} {
		provider, observed := start(t, keys{
			endpoint: listen(t, handler) + "/" + marker + "?k=" + marker, otlp + "HEADERS": "key=" + marker,
			otlp + "TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0", "OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1",
		})
		endSpans(t, provider, "1", "2", "3", "4", "5")
		if cause != "context canceled" {
			flushAndShutDown(t, provider)
		} else if err := provider.Shutdown(t.Context()); err != nil {
			t.Error(err)
		}
		logs := observed.All()
		// The first loss at once, and the other four in one line at shutdown.
		if text := fmt.Sprint(logs); len(logs) != 2 || logs[1].ContextMap()["spans_lost"] != int64(4) ||
			!strings.Contains(text, cause) || strings.Contains(text, marker) {
			t.Errorf("%s: logged %s", cause, text)
		}
	}
}

func TestAFullQueueBlocksNoSpan(t *testing.T) {
	release := make(chan struct{})
	provider, _ := start(t, keys{
		endpoint: listen(t, func(http.ResponseWriter, *http.Request) { <-release }), "OTEL_BSP_MAX_QUEUE_SIZE": "2",
		otlp + "TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0",
	})
	for range 1000 { // would never end if End waited for the collector
		_, span := provider.Tracer("").Start(t.Context(), "one")
		span.End()
	}
	close(release)
	if err := provider.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestABatchOutlastsARestartOfTheCollector(t *testing.T) {
	t.Parallel()
	c := make(collector, 1)
	var calls atomic.Int32
	provider, logs := start(t, keys{otlp + "TIMEOUT": "25000", endpoint: listen(t, func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) <= 4 {
			panic(http.ErrAbortHandler)
		}
		c.ServeHTTP(w, r)
	})})
	endSpans(t, provider, "one")
	flushAndShutDown(t, provider)
	if logs.Len() > 0 {
		t.Errorf("logged %v", logs.All())
	}
	c.only(t)
}

func TestAProxyThatTheSettingsNameIsUsed(t *testing.T) {
	proxy, url := newCollector(t)
	export(t, keys{endpoint: "http://collector.invalid", "HTTP_PROXY": url}, "one")
	if got := proxy.only(t).RequestURI; got != "http://collector.invalid/v1/traces" {
		t.Errorf("the proxy was asked for %s", got)
	}
}

func TestAPartBatchGoesOutAfterTheDelay(t *testing.T) {
	c, url := newCollector(t)
	provider, _ := start(t, keys{endpoint: url, "OTEL_BSP_SCHEDULE_DELAY": "1"})
	defer func() { _ = provider.Shutdown(t.Context()) }()
	for _, name := range []string{"one", "two"} {
		_, span := provider.Tracer(name).Start(t.Context(), name)
		span.End()
		if got := (<-c).spans; len(got) != 1 || got[0].Name != name {
			t.Errorf("got %v", got)
		}
	}
}

func TestEitherTimeoutEndsTheRetriesAndTheLossIsCounted(t *testing.T) {
	url := listen(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	for _, key := range []string{otlp + "TIMEOUT", "OTEL_BSP_EXPORT_TIMEOUT"} {
		k, metrics := keys{endpoint: url, otlp + "TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0"}, prometheus.NewRegistry()
		k[key] = "20"
		provider, err := tracing.New(k.get, "shop", "1.2", zap.NewNop(), metrics)
		if err != nil {
			t.Fatal(err)
		}
		_, span := provider.Tracer("").Start(t.Context(), "one")
		span.End()
		_ = provider.ForceFlush(t.Context())
		families, _ := metrics.Gather()
		if got := families[0].Metric[0]; got.Label[0].GetValue() != "export_failed" || got.Counter.GetValue() != 1 {
			t.Errorf("%s: got %v", key, families)
		}
		_ = provider.Shutdown(t.Context())
	}
}
