package interop

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/interop/internal/collector"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// outline draws the spans below parent, one to a line.
func outline(spans []collector.Span, parent string, depth int) (lines []string) {
	for _, s := range spans {
		if s.ParentSpanID().String() != parent {
			continue
		}
		attributes := s.Attributes().AsRaw()
		line := fmt.Sprint(strings.Repeat("  ", depth), s.App, " ", s.Kind(), " ", s.Name(), " ", attributes["http.response.status_code"], " ", s.Status().Code())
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
	receiver := collector.Start(t, testport.Address(t))

	stock := zerotest.NewApp(t, map[string]string{
		"APP_NAME": "stock", "LOG_FORMAT": "json", "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.URL, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
		"OTEL_BSP_SCHEDULE_DELAY": "10",
	})
	var calls atomic.Int64
	stock.Get("/items/{id}", func(ctx *zero.Context) error {
		if calls.Add(1) == 1 {
			return zero.NewError(http.StatusServiceUnavailable, "warming up")
		}
		return ctx.JSON(3)
	})
	shop := zerotest.NewApp(t, map[string]string{"APP_NAME": "shop", "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.URL, "OTEL_BSP_SCHEDULE_DELAY": "10"})
	toStock := addPeer(t, shop, serve(t, stock), service.WithMaxRetries(1))
	shop.Get("/cart", func(ctx *zero.Context) error {
		return toStock.Get(ctx, "/items/7", nil, service.Query("coupon", "hush"))
	})

	request := httptest.NewRequest(http.MethodGet, "/cart?session=hush", nil)
	request.Header.Set("Traceparent", "00-"+traceID+"-"+callerSpanID+"-01")
	require.Equal(t, http.StatusOK, shop.Do(request).Status)
	// A server's span can end after its response, and Close waits only briefly for the collector.
	eventually(t, func(c *assert.CollectT) {
		assert.Len(c, receiver.Spans(), 5)
		assert.Contains(c, stock.Logs(), traceID)
	})
	require.NoError(t, shop.Close(t.Context()))
	require.NoError(t, stock.Close(t.Context()))

	spans := receiver.Spans()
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
}
