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

// Increase runs work, and returns how much each metric at url grew meanwhile.
func Increase(ctx context.Context, url string, work func() error) (Metrics, error) {
	before, err := Scrape(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	after, err := Scrape(ctx, url)
	for name := range after {
		after[name] -= before[name]
	}
	return after, err
}

// CPUMicroseconds returns the process's user and system time.
func (m Metrics) CPUMicroseconds() float64 { return m["process_cpu_seconds_total"] * 1e6 }

// Requests returns how many requests the server has answered.
func (m Metrics) Requests() float64 { return m["app_http_response"] }
