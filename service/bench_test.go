package service_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

// healthyCalls returns a call with every policy off, and the same call with a
// key, the breaker, the limiter and retries on.
func healthyCalls(b *testing.B) (off, on func()) {
	s := httptest.NewServer(answer(http.StatusOK, `{"name":"Ada"}`))
	b.Cleanup(s.Close)
	ctx := service.WithCorrelationID(b.Context(), "bench")
	call := func(options ...service.Option) func() {
		c := quietClient(b, s.URL, options...)
		return func() {
			if err := c.Get(ctx, "/users/1", new(user)); err != nil {
				b.Fatal(err)
			}
		}
	}
	return call(service.WithBreakerThreshold(0)), call(service.WithAPIKey("caf208fb"), service.WithRateLimit(1<<30), service.WithMaxRetries(3))
}

func BenchmarkHealthyCall(b *testing.B) {
	off, on := healthyCalls(b)
	for i, call := range []func(){off, on} {
		b.Run([]string{"off", "on"}[i], func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				call()
			}
		})
	}
}

// BenchmarkPolicyOverhead takes the two calls in turn, so that the machine's
// drift falls on both, and compares their medians.
func BenchmarkPolicyOverhead(b *testing.B) {
	off, on := healthyCalls(b)
	var took [2][]time.Duration
	for b.Loop() {
		for i, call := range []func(){off, on} {
			start := time.Now()
			call()
			took[i] = append(took[i], time.Since(start))
		}
	}
	median := func(i int) float64 { return float64(slices.Sorted(slices.Values(took[i]))[len(took[i])/2]) }
	b.ReportMetric(median(0), "ns/off")
	b.ReportMetric(median(1), "ns/on")
	b.ReportMetric(100*(median(1)/median(0)-1), "%more")
}
