package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/internal/semconv"
)

// NewHistogram returns a histogram in seconds with the labels given, and then
// method and status.
func NewHistogram(name, help string, labels ...string) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    name,
		Help:    help,
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30},
	}, append(slices.Clip(labels), "method", "status"))
}

// Latency records the durations of one route or service. Once a series exists
// it is found without a lock or a hash, and no input can add more than a fixed
// number of series. It is safe for concurrent use.
type Latency struct {
	histogram prometheus.ObserverVec
	series    atomic.Pointer[[]series]
}

type series struct {
	method   string
	status   int
	observer prometheus.Observer
}

// NewLatency records into histogram, whose only uncurried labels must be method
// and status.
func NewLatency(histogram prometheus.ObserverVec) *Latency {
	l := &Latency{histogram: histogram}
	l.series.Store(new([]series))
	return l
}

// Observe records one duration. Status 0, for no response, has the label "error".
func (l *Latency) Observe(method string, status int, duration time.Duration) {
	if !semconv.KnownMethod(method) {
		method = "OTHER"
	}
	known := l.series.Load()
	for i := range *known {
		if s := &(*known)[i]; s.status == status && s.method == method {
			s.observer.Observe(duration.Seconds())
			return
		}
	}
	observer := l.histogram.WithLabelValues(method, statusLabel(status))
	observer.Observe(duration.Seconds())
	// A lost race costs one more slow look-up and nothing else.
	grown := append(slices.Clip(*known), series{method, status, observer})
	l.series.CompareAndSwap(known, &grown)
}

func statusLabel(status int) string {
	const clientClosedRequest = 499
	switch {
	case status == 0:
		return "error"
	case status == clientClosedRequest || http.StatusText(status) != "":
		return strconv.Itoa(status)
	}
	return strconv.Itoa(status/100) + "xx"
}
