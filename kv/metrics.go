package kv

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/metrics"
)

type storeMetrics struct {
	latency                         *prometheus.HistogramVec
	cache, idempotency, cronOutages *prometheus.CounterVec
}

func (m *storeMetrics) register(registry prometheus.Registerer) error {
	counter := func(name, help, label string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m.latency = metrics.NewHistogram("app_kv_response", "Seconds that calls to the key-value store took.", "backend")
	m.cache = counter("app_kv_cache_total", "Calls of kv.Cached.", "result")
	m.idempotency = counter("app_kv_idempotency_total", "Requests with an Idempotency-Key.", "result")
	m.cronOutages = counter("app_kv_cron_outages_total", "Cron runs skipped because the key-value store failed.", "name")
	return errors.Join(registry.Register(m.latency), registry.Register(m.cache), registry.Register(m.idempotency), registry.Register(m.cronOutages))
}
