package harness

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/valyala/fasthttp"
)

// Metrics holds each metric's sum over its labels; for a histogram, that of its counts.
type Metrics map[string]float64

// Scrape reads the Prometheus metrics at url.
func Scrape(ctx context.Context, url string) (Metrics, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	status, text, err := fasthttp.GetTimeout(nil, url, 30*time.Second)
	if err != nil {
		return nil, fmt.Errorf("scrape %s: %w", url, err)
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("scrape %s: status %d", url, status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	sums := Metrics{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			sums[name] += m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
		}
	}
	return sums, err
}
