package service

import (
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/metrics"
)

// instruments are the metrics of a service and all its tenants.
type instruments struct {
	latency  *metrics.Latency
	inFlight atomic.Int64
	refusals *prometheus.CounterVec
	trips    prometheus.Counter

	collectors []prometheus.Collector // those that the service itself needs; fixed once registerer is set
	registerer prometheus.Registerer

	mu     sync.Mutex
	byName map[string]*prometheus.CounterVec
}

func newInstruments() *instruments {
	histogram := metrics.NewHistogram("app_http_service_response", "Seconds that attempts to call a service took.")
	m := &instruments{latency: metrics.NewLatency(histogram), collectors: []prometheus.Collector{histogram}, byName: map[string]*prometheus.CounterVec{}}
	m.refusals = m.counters("app_http_service_refusals_total", "Attempts that a policy stopped before the network.", "reason")
	m.trips = m.counter("app_circuit_open_total", "Times that the service's or its token endpoint's breaker opened.")
	m.addGauge("app_http_service_in_flight", "Attempts that are waiting for a response.", func() float64 { return float64(m.inFlight.Load()) })
	return m
}

// counters returns the same vector for the same name.
func (m *instruments) counters(name, help string, labels ...string) *prometheus.CounterVec {
	m.mu.Lock()
	defer m.mu.Unlock()
	counters := m.byName[name]
	if counters != nil {
		return counters
	}
	counters = prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	m.byName[name] = counters
	if m.registerer == nil {
		m.collectors = append(m.collectors, counters)
	} else {
		// A tenant has a policy that its service lacks. A clash with the program's own metric must not fail it.
		_ = m.registerer.Register(counters)
	}
	return counters
}

func (m *instruments) counter(name, help string) prometheus.Counter {
	return m.counters(name, help).WithLabelValues()
}

func (m *instruments) addGauge(name, help string, read func() float64) {
	m.collectors = append(m.collectors, prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read))
}

// Describe and Collect make the metrics one prometheus.Collector.
func (m *instruments) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.collectors {
		collector.Describe(out)
	}
}

func (m *instruments) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.collectors {
		collector.Collect(out)
	}
}
