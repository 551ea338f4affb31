//go:build linux

package shop

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/interop/internal/collector"
)

func TestOneTraceCoversAnOrder(t *testing.T) {
	t.Parallel()
	t.Run("on SQLite and its queue", func(t *testing.T) { checkTrace(t, nil) })
	t.Run("on PostgreSQL, the outbox and NATS", func(t *testing.T) { checkTrace(t, startBackends(t).settings) })
}

func checkTrace(t *testing.T, backendSettings map[string]string) {
	receiver, ann := collector.Start(t, testport.Address(t)), newCustomer(t)
	// The payment and the parcel each name their client span.
	parents := make(chan string, 100)
	service := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { parents <- r.Header.Get("Traceparent") })
	shop := startReplica(t, backendSettings, ann.settings, startServices(t, service, service),
		map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.URL, "OTEL_BSP_SCHEDULE_DELAY": "100", "SERVICE_CATALOGUE_TIMEOUT_MS": "20000"})

	_, err := ann.order(shop, "first")
	require.NoError(t, err)

	eventually(t, func(c *assert.CollectT) { assert.Len(c, parents, 2) })
	payment, parcel := <-parents, <-parents
	eventually(t, func(c *assert.CollectT) {
		spans := receiver.Spans()
		steps := map[string]string{} // the payment's trace, by each span's traceparent
		for _, span := range spans {
			if strings.Contains(payment, span.TraceID().String()) {
				steps[fmt.Sprintf("00-%s-%s-01", span.TraceID(), span.SpanID())] = pathTo(spans, span)
			}
		}
		const (
			request = "POST /orders > kv idempotent > "
			charge  = request + "send charge > process charge > "
			ship    = charge + "send paid > process paid > "
		)
		assert.Equal(c, charge+"POST", steps[payment])
		assert.Equal(c, ship+"POST", steps[parcel])
		for _, want := range []string{request + "INSERT", charge + "filestore put", charge + "UPDATE", ship + "UPDATE"} {
			assert.Contains(c, slices.Collect(maps.Values(steps)), want)
		}
	})
}

// pathTo names span after its ancestors.
func pathTo(spans []collector.Span, span collector.Span) string {
	parent := slices.IndexFunc(spans, func(s collector.Span) bool { return s.SpanID() == span.ParentSpanID() })
	if parent < 0 {
		return span.Name()
	}
	return pathTo(spans, spans[parent]) + " > " + span.Name()
}
