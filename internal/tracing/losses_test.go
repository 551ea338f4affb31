package tracing

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestEveryLossIsLoggedWithinAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		losses, err := newLosses(zap.New(core), prometheus.NewRegistry())
		if err != nil {
			t.Fatal(err)
		}
		defer losses.close()
		start := time.Now()
		for _, spans := range []int{1, 2, 3} {
			losses.queueFull.record(spans, errQueueFull)
		}
		time.Sleep(10 * time.Minute)
		losses.queueFull.record(4, errQueueFull)
		var got []string
		for _, entry := range logs.All() {
			got = append(got, fmt.Sprint(entry.ContextMap()["spans_lost"], " at ", entry.Time.Sub(start)))
		}
		if want := "[1 at 0s 5 at 1m0s 4 at 10m0s]"; fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	})
}
