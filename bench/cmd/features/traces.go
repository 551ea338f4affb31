package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/zero/zero/bench/internal/harness"
)

// A sink is an OTLP collector that decodes nothing until asked, so as to take
// little of the load's core.
type sink struct {
	mu      sync.Mutex
	batches [][]byte
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	batch, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = append(s.batches, batch)
	w.Header().Set("Content-Type", "application/x-protobuf")
}

// drain counts the spans received since it was last called.
func (s *sink) drain() (spans float64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, batch := range s.batches {
		var traces tracepb.TracesData // has an export request's wire form, and needs no gRPC
		if err := proto.Unmarshal(batch, &traces); err != nil {
			return 0, fmt.Errorf("decode a batch of spans: %w", err)
		}
		for _, resource := range traces.GetResourceSpans() {
			for _, scope := range resource.GetScopeSpans() {
				spans += float64(len(scope.GetSpans()))
			}
		}
	}
	s.batches = nil
	return spans, nil
}

// measureExport counts a span as made for each request and attempt in the app's metrics.
func measureExport(path string) func(context.Context, *trial) ([]reading, error) {
	return func(ctx context.Context, t *trial) ([]reading, error) {
		saturate := func(d time.Duration) (float64, error) {
			results, err := t.harness.Saturate(ctx, d, harness.Load{Server: t.app, URL: t.app.URL(path), Connections: connections})
			if err != nil {
				return 0, err
			}
			return results[0].PerSecond, nil
		}
		if _, err := saturate(time.Second); err != nil {
			return nil, fmt.Errorf("warming up: %w", err)
		}
		readings, err := t.throughput(ctx, func() (float64, error) { return saturate(t.duration) })
		if err != nil {
			return nil, err
		}
		final, scrapeErr := t.metricsOnceIdle(ctx)
		_, peak, residentErr := t.app.Resident()
		_, exitErr := t.app.Terminate() // which sends the last batch
		received, err := t.sink.drain()
		if err := errors.Join(scrapeErr, residentErr, exitErr, err); err != nil {
			return nil, err
		}
		if t.on != (received > 0) {
			return nil, fmt.Errorf("%.0f spans were received", received)
		}
		readings = append(readings, peakMemory(peak))
		if t.on {
			made := final.Requests() + final["app_http_service_response"]
			readings = append(readings, reading{"spans made", 0, made}, reading{"spans received", 0, received}, reading{"spans received, %", 2, 100 * received / made})
		}
		return readings, nil
	}
}

// metricsOnceIdle waits out the requests that wrk left unfinished.
func (t *trial) metricsOnceIdle(ctx context.Context) (harness.Metrics, error) {
	ctx, cancel := context.WithTimeout(ctx, responseTimeout)
	defer cancel()
	for served := -1.0; ; time.Sleep(50 * time.Millisecond) {
		now, err := harness.Scrape(ctx, t.metricsURL)
		if err != nil || now["app_http_in_flight"] == 0 && now.Requests() == served {
			return now, err
		}
		served = now.Requests()
	}
}
