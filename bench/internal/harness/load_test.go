package harness_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/bench/internal/harness"
)

// loadOn starts a server that calls onTenth for its tenth request.
func loadOn(t *testing.T, onTenth func(http.ResponseWriter)) harness.Load {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 10 {
			onTenth(w)
		}
	}))
	t.Cleanup(server.Close)
	return harness.Load{URL: server.URL, Connections: 1}
}

func refuse(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }

func TestPaceChargesAStallToTheRequestsBehindIt(t *testing.T) {
	t.Parallel()
	latencies, err := harness.Pace(t.Context(), time.Second, 100, loadOn(t, func(http.ResponseWriter) { time.Sleep(time.Second) }))
	if err != nil {
		t.Fatal(err)
	}
	if len(latencies[0]) != 100 || latencies[0][50] < 400*time.Millisecond {
		t.Errorf("the stall is missing from the median: %v", latencies)
	}
}

func TestPaceFailsOnOneBadResponse(t *testing.T) {
	t.Parallel()
	if _, err := harness.Pace(t.Context(), time.Second, 100, loadOn(t, refuse)); err == nil {
		t.Error("no error")
	}
}

func TestSaturateFailsOnOneBadResponse(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("wrk"); err != nil {
		t.Skip(err)
	}
	h, err := harness.New()
	if err != nil {
		t.Skip(err)
	}
	defer h.Close()
	if rate, err := h.Saturate(t.Context(), time.Second, loadOn(t, func(http.ResponseWriter) {})); err != nil || rate[0].PerSecond <= 0 {
		t.Errorf("a sound server: got %v, %v", rate, err)
	}
	if _, err := h.Saturate(t.Context(), time.Second, loadOn(t, refuse)); err == nil {
		t.Error("a failing server: no error")
	}
}
