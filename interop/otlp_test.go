package interop

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// startCollector runs the OpenTelemetry collector's OTLP receiver, over HTTP.
func startCollector(t *testing.T) (url string, received *consumertest.TracesSink) {
	address, factory := freeAddress(t), otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address}).Unmarshal(config))
	received = new(consumertest.TracesSink)
	receiver, err := factory.CreateTraces(t.Context(), receivertest.NewNopSettings(factory.Type()), config, received)
	require.NoError(t, err)
	require.NoError(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { assert.NoError(t, receiver.Shutdown(context.Background())) })
	return "http://" + address, received
}

type span struct {
	ptrace.Span
	app string
}

func spansOf(received *consumertest.TracesSink) (spans []span) {
	for _, traces := range received.AllTraces() {
		for _, resource := range traces.ResourceSpans().All() {
			name := resource.Resource().Attributes().AsRaw()["service.name"]
			for _, scope := range resource.ScopeSpans().All() {
				for _, one := range scope.Spans().All() {
					spans = append(spans, span{one, fmt.Sprint(name)})
				}
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.StartTimestamp().AsTime().Compare(b.StartTimestamp().AsTime()) })
	return spans
}

// outline draws the spans below parent, one to a line.
func outline(spans []span, parent string, depth int) (lines []string) {
	for _, s := range spans {
		if s.ParentSpanID().String() != parent {
			continue
		}
		attributes := s.Attributes().AsRaw()
		line := fmt.Sprint(strings.Repeat("  ", depth), s.app, " ", s.Kind(), " ", s.Name(), " ", attributes["http.response.status_code"], " ", s.Status().Code())
		if resends, ok := attributes["http.request.resend_count"]; ok {
			line += fmt.Sprint(" resend ", resends)
		}
		lines = slices.Concat(lines, []string{line}, outline(spans, s.SpanID().String(), depth+1))
	}
	return lines
}

func TestCollectorGetsOneTraceAcrossTwoApps(t *testing.T) {
	t.Parallel()
	const traceID, callerSpanID = "0123456789abcdef0123456789abcdef", "0123456789abcdef"
	collector, received := startCollector(t)

	stock := zerotest.NewApp(t, map[string]string{
		"APP_NAME": "stock", "LOG_FORMAT": "json", "OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
	})
	var calls atomic.Int64
	stock.Get("/items/{id}", func(ctx *zero.Context) error {
		if calls.Add(1) == 1 {
			return zero.NewError(http.StatusServiceUnavailable, "warming up")
		}
		return ctx.JSON(3)
	})
	shop := zerotest.NewApp(t, map[string]string{"APP_NAME": "shop", "OTEL_EXPORTER_OTLP_ENDPOINT": collector})
	toStock := addPeer(t, shop, serve(t, stock), service.WithMaxRetries(1))
	shop.Get("/cart", func(ctx *zero.Context) error {
		return toStock.Get(ctx, "/items/7", nil, service.Query("coupon", "hush"))
	})

	request := httptest.NewRequest(http.MethodGet, "/cart?session=hush", nil)
	request.Header.Set("Traceparent", "00-"+traceID+"-"+callerSpanID+"-01")
	require.Equal(t, http.StatusOK, shop.Do(request).Status)
	require.NoError(t, shop.Close(t.Context()))
	require.NoError(t, stock.Close(t.Context()))

	spans := spansOf(received)
	assert.Equal(t, []string{
		"shop Server GET /cart 200 Unset",
		"  shop Client GET 503 Error",
		"    stock Server GET /items/{id} 503 Error",
		"  shop Client GET 200 Unset resend 1",
		"    stock Server GET /items/{id} 200 Unset",
	}, outline(spans, callerSpanID, 0))
	assert.Len(t, spans, 5)
	for _, s := range spans {
		assert.Equal(t, traceID, s.TraceID().String())
		assert.NotContains(t, fmt.Sprint(s.Attributes().AsRaw(), s.Status().Message()), "hush", "a query's values stay out of spans")
	}
	assert.Contains(t, stock.Logs(), traceID)
}
