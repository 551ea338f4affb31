package correlation_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero/internal/correlation"
)

const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-00"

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

func TestAMissingOrInvalidParentStartsNoTrace(t *testing.T) {
	for _, values := range [][]string{nil, {"junk"}, {"00-" + strings.Repeat("0", 32) + "-0123456789abcdef-01"}} {
		if got := adopt(http.Header{"Traceparent": values, "Tracestate": {"vendor=1"}}).Trace(); got != (correlation.Trace{}) {
			t.Errorf("%q: got %v", values, got)
		}
	}
}

func TestConcurrentCallsShareOneTrace(t *testing.T) {
	scope := adopt(http.Header{"Traceparent": {parent}})
	var calls sync.WaitGroup
	var traces [16]correlation.Trace
	for i := range traces {
		calls.Go(func() { traces[i] = scope.Trace() })
	}
	calls.Wait()
	for _, got := range traces {
		if got.Parent != parent {
			t.Errorf("got %v", got)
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
