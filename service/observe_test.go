package service_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/service"
)

// marker stands for every secret.
const marker = "s3cr3t-marker"

func wantNoMarker(t testing.TB, values ...any) {
	t.Helper()
	basic := base64.StdEncoding.EncodeToString([]byte("svc:" + marker))
	for _, value := range values {
		if text := fmt.Sprintf("%v %+[1]v %#[1]v", value); strings.Contains(text, marker) || strings.Contains(text, basic) {
			t.Errorf("a secret shows in %s", text)
		}
	}
}

func newTracer() (trace.Tracer, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	return sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder)).Tracer("test"), recorder
}

// echoRaw answers with the request's own target, which is no HTTP response.
func echoRaw(w http.ResponseWriter, r *http.Request) {
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		fmt.Fprintf(conn, "%s\r\n\r\n", r.RequestURI)
		conn.Close()
	}
}

func TestNoSecretReachesALogErrorSpanOrLabel(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		issuer := newServer(t, issueTokens("3600"))
		for _, auth := range []service.Option{{}, service.WithBasicAuth("svc", marker), service.WithAPIKey(marker), service.WithBearerToken(marker), service.WithBearerTokenFile(tokenFile(t, marker)), service.WithForwardedAuth(), service.WithHeaders(map[string]string{"X-Key": marker}), service.WithSigner(signWith(marker)), service.WithOAuth(issuer.URL+"/"+marker+"?k="+marker, "svc", marker)} {
			for _, handler := range []http.HandlerFunc{hangUp, echoRaw, answer(500, marker, "X-Why", marker), redirect(307, "/"+marker+"?k="+marker)} {
				s := newServer(t, handler)
				tracer, recorder := newTracer()
				base := service.Host{Tracer: tracer, Config: keys{"HEALTH_PATH": "/ping?k=" + marker, "MAX_RETRIES": "1", "RETRY_BASE_MS": "0", "CB_FAILURE_THRESHOLD": "2", "API_KYE": marker, "OAUTH_PARAMS": "k=" + marker, "AUTH_MODE": "basic"}.config()}
				c := newHost(t, base).client(t, "api", "http://svc:"+marker+"@"+s.address()+"/hooks/"+marker, auth)
				c.WarnOfStrayKeys()
				for range 2 { // the breaker refuses the second
					if err := send(asUser(t, marker), c, request{method: http.MethodPut, path: "/x?k=" + marker, body: `"` + marker + `"`, header: http.Header{"X-Own": {marker}}}).err; err != nil {
						wantNoMarker(t, redact.Error(err)) // as a log has it: net/http adds the URL to HTTPClient's errors
					}
				}
				families, err := c.metrics.Gather()
				must(t, err)
				wantNoMarker(t, c.logs(), fmt.Sprint(families), auth, base, c.Client, c.Registry, c.probe(t), c.Get(t.Context(), "/x?k="+marker, nil))
				for _, span := range recorder.Ended() {
					wantNoMarker(t, span.Name(), span.Attributes(), span.Status(), span.Events())
				}
				wantEqual(t, "the URL logged", c.lines(t, "call")[0]["url"], any(s.URL+"/…/x"))
			}
		}
	})
}

func TestEachAttemptAndRefusalHasALineAndAMetric(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(hangUp, answer503, answerOK))
		c := newClient(t, s.URL, retrying().with("RATE_LIMIT", "3"))
		ctx := service.WithCorrelationID(t.Context(), "job-7")
		send(ctx, c, request{path: "/keys?a=1"}).wantStatus(t, 200)
		send(ctx, c, request{path: "/keys"}).wantError(t, service.ErrRateLimited)

		var lines []string
		for _, line := range c.lines(t, "call") {
			wantEqual(t, "the call", fmt.Sprintln(line["correlation_id"], line["service"], line["method"], line["url"]), "job-7 api GET "+s.URL+"/keys\n")
			lines = append(lines, fmt.Sprint(line["level"], " ", line["attempt"], line["status"], line["error"] != nil))
		}
		wantEqual(t, "the lines", strings.Join(lines, ", "), "warn 1 0 true, warn 2 503 false, info 3 200 false, warn 1 0 true")
		for _, status := range []string{"error", "503", "200"} {
			wantEqual(t, "attempts with "+status, c.metric(t, "app_http_service_response", "name=api", "method=GET", "status="+status), 1)
		}
		wantEqual(t, "attempts", c.metric(t, "app_http_service_response"), 3)
		for _, r := range s.requests() {
			wantEqual(t, "the ID sent", r.Header.Get("X-Correlation-ID"), "job-7")
		}
		problems, err := testutil.GatherAndLint(c.metrics)
		must(t, err)
		wantEqual(t, "lint problems", fmt.Sprint(problems), "[]")
	})
}

func TestGaugesShowCallsInFlightAndTheBreaker(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	s := newServer(t, after(gate, answer503))
	c := newClient(t, s.URL, keys{"CB_MODE": "strict"})
	gauges := func() string {
		return fmt.Sprint(c.metric(t, "app_http_service_in_flight"), c.metric(t, "app_circuit_state"))
	}
	wait := holdCalls(t, s, c, viaVerbs, 5, 503)
	wantEqual(t, "in flight and state", gauges(), "5 0")
	close(gate)
	wait()
	wantEqual(t, "in flight and state", gauges(), "0 2")
}

func TestInventedMethodsAndStatusesShareSeries(t *testing.T) {
	t.Parallel()
	var turns []http.HandlerFunc
	for i := range 30 {
		turns = append(turns, answer(460+i, ""))
	}
	c := newClient(t, newServer(t, inTurn(turns...)).URL, nil)
	for i := range 30 {
		viaDo(t.Context(), c, request{method: fmt.Sprint("M", i), path: fmt.Sprint("/", i)}).wantStatus(t, 460+i)
	}
	wantEqual(t, "series", testutil.CollectAndCount(c.metrics, "app_http_service_response"), 1)
}

func TestACallWithNoRequestStartsAnIDButNoTrace(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(answer503, answerOK))
		c := newClient(t, s.URL, retrying())
		send(t.Context(), c, request{})
		send(service.WithCorrelationID(t.Context(), "not\nfit"), c, request{})
		var sent []string
		for _, r := range s.requests() {
			sent = append(sent, fmt.Sprint(r.Header.Get("X-Correlation-ID"), r.Header["Traceparent"]))
		}
		valid := regexp.MustCompile(`^[0-9a-f-]{36}\[\]$`)
		if len(sent) != 3 || sent[0] != sent[1] || sent[0] == sent[2] || !valid.MatchString(sent[0]) || !valid.MatchString(sent[2]) {
			t.Errorf("a call, its retry and another call sent %q", sent)
		}
	})
}

func TestTheTraceIsForwardedAndBaggageOnlyIfAsked(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		const parent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-00"
		scope := new(correlation.Scope)
		scope.Adopt(http.Header{"Traceparent": {parent}, "Tracestate": {"a=1"}, "Baggage": {"user=7"}})
		ctx, s := context.WithValue(t.Context(), correlation.Key{}, scope), newServer(t, answerOK)
		for forward, baggage := range map[string]string{"": "", "true": "user=7"} {
			send(ctx, newClient(t, s.URL, keys{"FORWARD_BAGGAGE": forward}), request{})
			got := s.last(t).Header
			wantEqual(t, "the headers", got.Get("Traceparent")+got.Get("Tracestate")+got.Get("Baggage"), parent+"a=1"+baggage)
		}
	})
}

func attributesOf(span sdktrace.ReadOnlySpan) map[string]string {
	attributes := map[string]string{}
	for _, attribute := range span.Attributes() {
		attributes[string(attribute.Key)] = fmt.Sprint(attribute.Value.AsInterface())
	}
	return attributes
}

func TestASpanNamesATimeout(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		tracer, recorder := newTracer()
		c := newHost(t, service.Host{Tracer: tracer}).client(t, "api", newServer(t, stall).URL, service.WithTimeout(20*time.Millisecond))
		ctx, _ := tracer.Start(t.Context(), "root")
		send(ctx, c, request{}).wantError(t, service.ErrTimeout)
		span := recorder.Ended()[0]
		wantEqual(t, "the status", span.Status().Code, codes.Error)
		wantEqual(t, "error.type", attributesOf(span)["error.type"], "timeout")
	})
}

func TestEachAttemptIsASpanAndTheServicesParent(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		tracer, recorder := newTracer()
		s := newServer(t, inTurn(hangUp, answer503, answerOK))
		c := newHost(t, service.Host{Tracer: tracer, Config: retrying().config()}).client(t, "api", s.URL)
		ctx, root := tracer.Start(t.Context(), "root")
		send(ctx, c, request{path: "/keys?a=1"}).wantStatus(t, 200)

		s.wantCount(t, 3)
		for i, want := range []struct {
			code       codes.Code
			attributes string
		}{{codes.Error, "_OTHER//"}, {codes.Error, "503/503/1"}, {codes.Unset, "/200/2"}} {
			span := recorder.Ended()[i]
			has := attributesOf(span)
			wantEqual(t, "the span", fmt.Sprintln(span.Name(), span.SpanKind(), span.Status().Code, has["url.full"]), fmt.Sprintln("GET client", want.code, s.URL+"/keys"))
			wantEqual(t, "its attributes", has["error.type"]+"/"+has["http.response.status_code"]+"/"+has["http.request.resend_count"], want.attributes)
			wantEqual(t, "its parent", span.Parent().SpanID(), root.SpanContext().SpanID())
			wantEqual(t, "traceparent", s.requests()[i].Header.Get("Traceparent"), correlation.TraceOf(span.SpanContext()).Parent)
			wantEqual(t, "the trace logged", c.lines(t, "call")[i]["trace_id"], any(root.SpanContext().TraceID().String()))
		}
	})
}

func (c client) probe(t testing.TB) error {
	check, _ := c.HealthCheck()
	return check(t.Context())
}

func TestTheDefaultProbeIsBareAndLenientAndAConfiguredOneIsNot(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		path, sent string
		up         map[int]bool
	}{
		{"", "/.well-known/health 1 ", map[int]bool{200: true, 302: true, 404: true, 500: false}},
		{"ping?deep=1", "/v1/ping?deep=1 1 key", map[int]bool{204: true, 302: false, 404: false, 500: false}},
	} {
		for status, up := range tc.up {
			s := newServer(t, redirect(status, "/elsewhere"))
			c := newClient(t, s.URL+"/v1", retrying().with("HEALTH_PATH", tc.path), service.WithAPIKey("key"))
			s.wantCount(t, 0)
			wantEqual(t, fmt.Sprintf("%q is up at %d", tc.path, status), c.probe(t) == nil, up)
			s.wantCount(t, 1)
			got := s.last(t)
			wantEqual(t, "the probe", got.Target+" "+got.Header.Get("X-Zero-Probe")+" "+got.Header.Get("X-Api-Key"), tc.sent)
		}
	}
}

func TestProbesNeitherObeyNorMoveTheBreaker(t *testing.T) {
	t.Parallel()
	c := newClient(t, newServer(t, inTurn(answer503, answer503, answerOK)).URL, keys{"CB_FAILURE_THRESHOLD": "1"})
	wantText(t, c.probe(t), "status 503")
	c.wantBreaker(t, "closed", 0)
	wantText(t, c.Get(t.Context(), "/", nil), "status 503")
	must(t, c.probe(t))
	c.wantBreaker(t, "open", 1)
}

func TestAProbeEndsWithItsContextAndCanBeOffOrCritical(t *testing.T) {
	t.Parallel()
	s := newServer(t, stall)
	check, critical := newClient(t, s.URL, keys{"CRITICAL": "true"}).HealthCheck()
	wantEqual(t, "critical", critical, true)
	outcome{err: check(within(t, 30*time.Millisecond))}.wantError(t, context.DeadlineExceeded)
	check, _ = newClient(t, s.URL, keys{"HEALTH_PATH": "OFF"}).HealthCheck()
	wantEqual(t, "a check that is off is nil", check == nil, true)
}
