package correlation_test

import (
	"context"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/correlation"
)

const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-00"

var sampledParent = regexp.MustCompile(`^00-[0-9a-f]{32}-[0-9a-f]{16}-01$`)

func adopt(header http.Header) *correlation.Scope {
	scope := new(correlation.Scope)
	scope.Adopt(header)
	return scope
}

func TestOnlyAShortPrintableIDIsKept(t *testing.T) {
	for id, kept := range map[string]bool{
		"order-7": true, strings.Repeat("x", 128): true,
		"": false, strings.Repeat("x", 129): false, "a b": false, "a\nb": false, "\x1b[31m": false, "\x7f": false, "é": false,
	} {
		header := http.Header{}
		header.Set("X-Correlation-ID", id)
		for _, got := range []string{adopt(header).ID, correlation.From(correlation.With(t.Context(), id)).ID} {
			if kept && got != id || !kept && uuid.Validate(got) != nil {
				t.Errorf("%q became %q", id, got)
			}
		}
	}
}

func TestAValidTraceGoesOnEvenIfTheHandlerChangesItsHeaders(t *testing.T) {
	header := http.Header{"Traceparent": {parent}, "Tracestate": {"vendor=1"}, "Baggage": {"a=1", "b=2"}}
	scope := adopt(header)
	clear(header)
	if got, want := scope.Trace(), (correlation.Trace{Parent: parent, State: "vendor=1", Baggage: "a=1,b=2"}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAMissingOrInvalidParentStartsASampledTrace(t *testing.T) {
	seen := map[string]bool{}
	for _, values := range [][]string{nil, {"junk"}, {"00-" + strings.Repeat("0", 32) + "-0123456789abcdef-01"}} {
		got := adopt(http.Header{"Traceparent": values, "Tracestate": {"vendor=1"}}).Trace()
		if !sampledParent.MatchString(got.Parent) || strings.Contains(got.Parent, "0123456789abcdef") || got.State != "" || seen[got.Parent] {
			t.Errorf("%q: got %v", values, got)
		}
		seen[got.Parent] = true
	}
}

func TestConcurrentCallsShareOneTrace(t *testing.T) {
	scope := adopt(nil)
	var calls sync.WaitGroup
	var traces [16]correlation.Trace
	for i := range traces {
		calls.Go(func() { traces[i] = scope.Trace() })
	}
	calls.Wait()
	for _, got := range traces {
		if got != scope.Trace() {
			t.Errorf("got %v and %v", got, scope.Trace())
		}
	}
}

func TestANewIDStaysInTheTrace(t *testing.T) {
	outer := context.WithValue(t.Context(), correlation.Key{}, adopt(http.Header{"Traceparent": {parent}}))
	if inner := correlation.From(correlation.With(outer, "job-1")); inner.ID != "job-1" || inner.Trace().Parent != parent {
		t.Errorf("got %s in %v", inner.ID, inner.Trace())
	}
}

func TestNothingComesOfNothing(t *testing.T) {
	if scope := correlation.From(t.Context()); scope != nil {
		t.Errorf("got the scope %s", scope.ID)
	}
	if got := correlation.TraceOf(trace.SpanContext{}); got != (correlation.Trace{}) {
		t.Errorf("got %v", got)
	}
}
