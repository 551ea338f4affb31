package zero_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/zap"
	"google.golang.org/protobuf/proto"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

const (
	traceID, parentID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	traceparent       = "00-" + traceID + "-" + parentID + "-01"
)

// relay serves /users/{id}, which logs a line and calls a fake service.
func relay(t *testing.T, settings env) (*running, *zerotest.Service) {
	t.Parallel()
	fake := zerotest.NewService(t)
	fake.On("/", zerotest.Reply{Body: 1})
	return serve(t, settings, func(app *zero.App) {
		must(t, app.AddHTTPService("keys", fake.URL))
		app.Get("/users/{id}", func(ctx *zero.Context) error {
			ctx.Logger().Info("looking up " + ctx.Param("id"))
			return calls("keys", "/keys")(ctx)
		})
	}), fake
}

func TestAValidCorrelationIDIsKeptAndAnyOtherReplaced(t *testing.T) {
	app, fake := relay(t, nil)
	for given, kept := range map[string]bool{"order-7": true, "": false, strings.Repeat("x", 129): false, "é": false, "a\tb": false} {
		id := app.ask("GET /users/7", "X-Correlation-ID", given).has(200).header.Get("X-Correlation-ID")
		if kept && id != given || !kept && uuid.Validate(id) != nil {
			t.Errorf("%q became %q", given, id)
		}
		if sent := fake.Requests(); sent[len(sent)-1].Header.Get("X-Correlation-ID") != id {
			t.Errorf("%q was not forwarded", id)
		}
		app.logged(id, "GET /users/7")
		want := `^ INFO \[\d\d:\d\d:\d\d\] ID\t looking up 7\n INFO \S+ ID\t 200 \d+ms GET ` + fake.URL + `/keys\n INFO \S+ ID\t 200 \d+ms GET /users/7\n$`
		if lines := app.logged(id); !regexp.MustCompile(strings.ReplaceAll(want, "ID", id)).MatchString(lines) {
			t.Errorf("the request's lines are:\n%s", lines)
		}
	}
	app.ask("GET /missing", "X-Correlation-ID", "lost").has(404).with("X-Correlation-ID", "lost")
}

func TestATraceIsContinuedButNotStarted(t *testing.T) {
	app, fake := relay(t, nil)
	app.ask("GET /users/7", "Traceparent", traceparent, "Tracestate", "a=b", "Baggage", "user=private")
	app.ask("GET /users/7", "Traceparent", "junk", "Tracestate", "a=b")
	app.ask("GET /users/7")
	sent := fake.Requests()
	if h := sent[0].Header; h.Get("Traceparent") != traceparent || h.Get("Tracestate") != "a=b" || h.Get("Baggage") != "" {
		t.Errorf("the call carried %v", h)
	}
	for _, request := range sent[1:] {
		if h := request.Header; h["Traceparent"] != nil || h.Get("Tracestate") != "" {
			t.Errorf("the call carried %v", h)
		}
	}
}

func TestEveryLineOfAJSONLogIsAnObject(t *testing.T) {
	app, _ := relay(t, env{"LOG_FORMAT": "JSON"})
	app.ask("GET /users/a%0A%22b", "X-Correlation-ID", `"id"`).has(200)
	var got []string
	for line := range strings.Lines(app.wholeLog()) {
		var fields map[string]any
		must(t, json.Unmarshal([]byte(line), &fields))
		if fields["correlation_id"] == `"id"` {
			got = append(got, fmt.Sprint(fields["message"], "|", fields["status"], "|", fields["path"], "|", fields["service"]))
		}
	}
	if want := "[looking up a\n\"b|<nil>|<nil>|<nil> call|200|<nil>|keys request|200|/users/a%0A%22b|<nil>]"; fmt.Sprint(got) != want {
		t.Errorf("got %q", got)
	}
}

func TestANewlineOrEscapeCodeStaysWithinItsLogLine(t *testing.T) {
	app, _ := relay(t, nil)
	app.ask("GET /users/a%0Aforged%1B%5B2J%C2%85").has(200)
	app.dial("GET /users/\xc2\x9bforged HTTP/1.1\r\nHost: a\r\nX-Correlation-ID: a\r\n forged\xc2\x9b\r\nConnection: close\r\n\r\n").answer().has(200)
	log := app.wholeLog()
	if !regexp.MustCompile(`^( INFO \[[\t -~]*\n)+$`).MatchString(log) || !strings.Contains(log, `a\nforged\x1b[2J\u0085`) {
		t.Errorf("the log is %q", log)
	}
}

func TestEveryRequestGetsItsLogLineAndNoneGrowsTheSeries(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, nil)
	inParallel(1000, func(i int) { app.ask(fmt.Sprintf("GET /unknown/%d%%FF", i)).has(404) })
	inParallel(100, func(i int) { app.ask(fmt.Sprintf("INVENTED%d /", i)).has(404) })
	app.counted(`app_http_response_count{method="OTHER",path="unmatched",status="404"} 100`)
	if series := linesWith(app.ask("GET /metrics").body, "app_http_response_count"); len(series) > 3 {
		t.Errorf("the series are %q", series)
	}
	if lines := linesWith(app.wholeLog(), "GET /unknown/"); len(lines) != 1000 {
		t.Errorf("%d lines were logged", len(lines))
	}
}

func TestMetricsCoverRequestsCallsTheProcessAndTheUsersOwn(t *testing.T) {
	app, _ := relay(t, env{"APP_NAME": "shop", "APP_VERSION": "1.2"})
	orders := prometheus.NewCounter(prometheus.CounterOpts{Name: "orders_total", Help: "Orders."})
	app.Metrics.MustRegister(orders)
	orders.Add(3)
	app.ask("GET /users/7").has(200)
	app.counted(`app_http_response_count{method="GET",path="/users/{id}",status="200"} 1`)
	app.counted("app_http_in_flight 1") // the scrape itself
	page := app.ask("GET /metrics").has(200, "orders_total 3", `app_info{app_name="shop",app_version="1.2"`, "go_goroutines", "process_cpu_seconds_total",
		`app_http_service_response_count{method="GET",name="keys",status="200"} 1`, `app_circuit_open_total{name="keys"} 0`)
	if problems, err := promlint.New(strings.NewReader(page.body)).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("promlint: %v (%v)", problems, err)
	}
}

func TestWithAMetricsPortMetricsAreOnlyThere(t *testing.T) {
	app, _ := relay(t, env{"APP_NAME": "two-ports", "HTTP_HOST": "127.0.0.1", "METRICS_PORT": "0"})
	app.ask("GET /metrics").has(404)
	app.url = app.announced("serving metrics on")
	app.counted(`app_http_response_count{method="GET",path="unmatched",status="404"} 1`)
	app.ask("GET /metrics").has(200, "two-ports")
	app.ask("GET /users/7").has(404)
	must(t, app.stop())
	if strings.Contains(app.ask("GET /metrics").body, "two-ports") { // the port may have a new owner
		t.Error("the metrics port outlived the app")
	}
}

// collector returns an OTLP endpoint, and a func for the spans that it has received.
func collector(t *testing.T) (url string, received func() []*tracepb.Span) {
	var mu sync.Mutex
	var spans []*tracepb.Span
	url = downstream(t, func(_ http.ResponseWriter, r *http.Request) {
		var batch tracepb.TracesData // the same on the wire as an export request
		if body, _ := io.ReadAll(r.Body); proto.Unmarshal(body, &batch) != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector cannot read the request to %s", r.URL)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, resource := range batch.ResourceSpans {
			for _, scope := range resource.ScopeSpans {
				spans = append(spans, scope.Spans...)
			}
		}
	})
	return url, func() []*tracepb.Span { mu.Lock(); defer mu.Unlock(); return spans }
}

// flushSpansOnShutdown exports them from a hook, since the app's own last export
// gives up after 2 s, which a stall can use up.
func flushSpansOnShutdown(app *zero.App) {
	app.OnShutdown(app.TracerProvider().(interface{ ForceFlush(context.Context) error }).ForceFlush)
}

func attributesOf(span *tracepb.Span) (text string) {
	for _, attribute := range span.Attributes {
		value := attribute.Value.GetStringValue()
		if value == "" {
			value = fmt.Sprint(attribute.Value.GetIntValue())
		}
		text += attribute.Key + "=" + value + " "
	}
	return text
}

func TestARequestExportsAServerSpanAndAClientSpanPerAttempt(t *testing.T) {
	url, received := collector(t)
	app, fake := relay(t, env{"OTEL_EXPORTER_OTLP_ENDPOINT": url, "SERVICE_KEYS_MAX_RETRIES": "1", "SERVICE_KEYS_RETRY_BASE_MS": "1", "LOG_FORMAT": "json"})
	flushSpansOnShutdown(app.App)
	fake.On("/", zerotest.Reply{Status: 503}, zerotest.Reply{Body: 1})
	app.ask("GET /users/7", "Traceparent", traceparent).has(200)
	app.ask("GET /.well-known/live").has(200)
	if lines := linesWith(app.wholeLog(), `"trace_id":"`+traceID); len(lines) != 3 || len(received()) != 3 {
		t.Fatalf("%d lines carry the trace's ID, and the spans are %v", len(lines), received())
	}
	server := received()[2]
	if server.Kind != tracepb.Span_SPAN_KIND_SERVER || server.Name != "GET /users/{id}" || hex.EncodeToString(server.ParentSpanId) != parentID ||
		!holdsAll(attributesOf(server), []string{"http.request.method=GET ", "http.route=/users/{id} ", "url.path=/users/7 ", "url.scheme=http ", "http.response.status_code=200 "}) {
		t.Errorf("the server span is %v", server)
	}
	for i, attribute := range []string{"error.type=503", "http.request.resend_count=1"} {
		client := received()[i]
		if client.Kind != tracepb.Span_SPAN_KIND_CLIENT || string(client.ParentSpanId) != string(server.SpanId) || !strings.Contains(attributesOf(client), attribute) ||
			fake.Requests()[i].Header.Get("Traceparent") != fmt.Sprintf("00-%s-%x-01", traceID, client.SpanId) {
			t.Errorf("the span of attempt %d is %v", i+1, client)
		}
	}
}

func TestAHungCollectorHoldsUpNeitherRequestsNorTheShutdown(t *testing.T) {
	exporting := make(chan struct{}, 100)
	url := downstream(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		exporting <- struct{}{}
		<-r.Context().Done()
	})
	app, _ := relay(t, env{"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_MAX_QUEUE_SIZE": "2", "OTEL_EXPORTER_OTLP_TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0"})
	app.client.Timeout = longWait
	app.ask("GET /users/7").has(200)
	receive(t, exporting)
	inParallel(50, func(int) { app.ask("GET /users/7").has(200) })
	must(t, app.stop())
}

func TestNoQueryHeaderOrBodyReachesALogSpanOrLabel(t *testing.T) {
	t.Parallel()
	const marker = "hush"
	for _, format := range []string{"text", "json"} {
		url, received := collector(t)
		fake := zerotest.NewService(t)
		fake.On("/", zerotest.Reply{Fault: zerotest.HangUp})
		app := serve(t, env{"OTEL_EXPORTER_OTLP_ENDPOINT": url, "LOG_LEVEL": "debug", "LOG_FORMAT": format}, func(app *zero.App) {
			flushSpansOnShutdown(app)
			must(t, app.AddHTTPService("hook", fake.URL+"/"+marker))
			viaSDK := func(ctx *zero.Context) error {
				_, err := ctx.GetService("hook").HTTPClient().Get(fake.URL + "/" + marker + "/x?key=" + marker)
				ctx.Logger().With(zap.Error(err)).Warn("failed", zap.NamedError("again", err))
				return fmt.Errorf("the SDK: %w", err)
			}
			app.Post("/sdk", viaSDK)
			app.Post("/panic", func(ctx *zero.Context) error { panic(viaSDK(ctx)) })
			app.Post("/verb", func(ctx *zero.Context) error {
				return ctx.GetService("hook").Post(ctx, "/x", marker, nil, service.Query("key", marker), service.Header("Cookie", marker))
			})
			app.Post("/bind", echoesOrder)
		})
		for target, status := range map[string]int{"/sdk": 502, "/panic": 500, "/verb": 502, "/bind": 400, "/missing": 404} {
			app.do(app.request("POST "+target+"?key="+marker, strings.NewReader(`{"count":"`+marker+`"}`), "Authorization", marker, "User-Agent", marker)).has(status)
		}
		seen := app.ask("GET /metrics").body + app.wholeLog()
		for _, span := range received() {
			seen += span.String() + "\n"
		}
		if leaks := linesWith(seen, marker); len(leaks) > 0 || len(received()) < 8 {
			t.Errorf("with %d spans, the marker is in %q", len(received()), leaks)
		}
	}
}

func TestSpansThatAFullQueueDropsAreCountedAndLogged(t *testing.T) {
	exporting, release := make(chan struct{}, 10), make(chan struct{})
	url := downstream(t, func(http.ResponseWriter, *http.Request) { exporting <- struct{}{}; <-release })
	defer close(release)
	app, _ := relay(t, env{
		"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_MAX_QUEUE_SIZE": "2", "HTTP_HOST": "127.0.0.1", "METRICS_PORT": "0",
		"OTEL_BSP_SCHEDULE_DELAY": "3600000", "OTEL_EXPORTER_OTLP_TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0", // no timer empties the queue
	})
	app.ask("GET /users/7").has(200) // its two spans are being exported
	receive(t, exporting)
	inParallel(4, func(int) { app.ask("GET /users/7").has(200) })
	app.url = app.announced("serving metrics on")
	app.counted(`app_trace_spans_dropped_total{reason="queue_full"} 6`)
	app.logged("spans_lost", "queue")
}

func TestAPathParameterThatIsNamedAsASecretReachesNoLogOrSpan(t *testing.T) {
	t.Parallel()
	url, received := collector(t)
	app := serve(t, env{"OTEL_EXPORTER_OTLP_ENDPOINT": url}, func(app *zero.App) { app.Get("/reset/{resetToken}", echoesParam("resetToken")) })
	flushSpansOnShutdown(app.App)
	app.ask("GET /reset/hush").is(200, "hush")
	if seen := app.wholeLog() + fmt.Sprint(received()); len(received()) != 1 || strings.Contains(seen, "hush") || !strings.Contains(seen, "ms GET /reset/{resetToken}\n") {
		t.Errorf("got %s", seen)
	}
}
