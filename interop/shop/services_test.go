//go:build linux

package shop

import (
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
)

// A ledger is a service that honours Idempotency-Key, and counts what it does for each order.
type ledger struct {
	// failShare of calls fail: a third with a 503 before the work, a third with
	// a 500 after it, and a third by a cut connection after it.
	failShare float64

	mu      sync.Mutex
	keys    map[string]bool
	done    map[string]int
	repeats int
}

func newLedger(failShare float64) *ledger {
	return &ledger{failShare: failShare, keys: map[string]bool{}, done: map[string]int{}}
}

func (l *ledger) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call struct{ Order string }
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	random := rand.Float64()
	if random < l.failShare/3 {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	l.record(r.Header.Get("Idempotency-Key"), call.Order)
	switch {
	case random < l.failShare*2/3:
		w.WriteHeader(http.StatusInternalServerError)
	case random < l.failShare:
		panic(http.ErrAbortHandler)
	}
}

func (l *ledger) record(key, order string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if key != "" && l.keys[key] {
		l.repeats++
		return
	}
	l.keys[key] = true
	l.done[order]++
}

func (l *ledger) totals() (done map[string]int, repeats int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.done), l.repeats
}

// startServices serves the three that the shop calls, and returns its settings for them.
func startServices(t *testing.T, payments, shipping http.Handler) map[string]string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/health", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /products", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `[{"sku":"tea","cents":450}]`) })
	mux.Handle("POST /charges", payments)
	mux.Handle("POST /parcels", shipping)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return map[string]string{
		"SERVICE_CATALOGUE_URL": server.URL, "SERVICE_PAYMENTS_URL": server.URL, "SERVICE_SHIPPING_URL": server.URL, "WEBHOOK_SECRET": "secret",
	}
}
