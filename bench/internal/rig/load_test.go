package rig_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/bench/internal/rig"
)

// loadOn starts a server that calls onTenth for its tenth request.
func loadOn(t *testing.T, onTenth func(http.ResponseWriter)) rig.Load {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 10 {
			onTenth(w)
		}
	}))
	t.Cleanup(server.Close)
	return rig.Load{URL: server.URL, Connections: 1, Duration: time.Second}
}

func refuse(w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) }

func TestPaceChargesAStallToTheRequestsBehindIt(t *testing.T) {
	t.Parallel()
	latencies, err := rig.Pace(t.Context(), loadOn(t, func(http.ResponseWriter) { time.Sleep(time.Second) }), 100)
	if err != nil {
		t.Fatal(err)
	}
	if len(latencies) != 100 || latencies[50] < 400*time.Millisecond {
		t.Errorf("the stall is missing from the median: %v", latencies)
	}
}

func TestPaceFailsOnOneBadReply(t *testing.T) {
	t.Parallel()
	if _, err := rig.Pace(t.Context(), loadOn(t, refuse), 100); err == nil {
		t.Error("no error")
	}
}

func TestSaturateFailsOnOneBadReply(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("wrk"); err != nil {
		t.Skip(err)
	}
	r, err := rig.New()
	if err != nil {
		t.Skip(err)
	}
	defer r.Close()
	if rate, err := r.Saturate(t.Context(), loadOn(t, func(http.ResponseWriter) {})); err != nil || rate <= 0 {
		t.Errorf("a sound server: got %v, %v", rate, err)
	}
	if _, err := r.Saturate(t.Context(), loadOn(t, refuse)); err == nil {
		t.Error("a failing server: no error")
	}
}
