package metrics_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/zero/zero/metrics"
)

func scrape(t *testing.T, registry *prometheus.Registry, wanted ...string) (logged string) {
	t.Helper()
	var errors strings.Builder
	page := httptest.NewRecorder()
	metrics.Handler(registry, log.New(&errors, "", 0)).ServeHTTP(page, httptest.NewRequest(http.MethodGet, metrics.Path, nil))
	for _, want := range wanted {
		if !strings.Contains(page.Body.String(), want) {
			t.Errorf("the page lacks %s", want)
		}
	}
	return errors.String()
}

func TestEveryDurationIsCountedInSecondsUnderABoundedSetOfLabels(t *testing.T) {
	registry, histogram := prometheus.NewRegistry(), metrics.NewHistogram("took", "Seconds.")
	registry.MustRegister(histogram)
	latency := metrics.NewLatency(histogram)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for status := 600; status < 700; status++ {
				latency.Observe(fmt.Sprint("\xffINVENTED", status), status, time.Second)
				latency.Observe("GET", 200, 250*time.Millisecond)
				latency.Observe("GET", 499, 0)
				latency.Observe("PUT", 0, 0)
			}
		})
	}
	callers.Wait()
	scrape(t, registry, `took_count{method="OTHER",status="6xx"} 400`, `took_sum{method="GET",status="200"} 100`,
		`took_count{method="GET",status="499"} 400`, `took_count{method="PUT",status="error"} 400`)
	if series := testutil.CollectAndCount(histogram); series != 4 {
		t.Errorf("there are %d series", series)
	}
}

func TestAKnownSeriesCostsNoAllocation(t *testing.T) {
	latency := metrics.NewLatency(metrics.NewHistogram("took", "Seconds."))
	if allocations := testing.AllocsPerRun(100, func() { latency.Observe("GET", 200, time.Millisecond) }); allocations > 0 {
		t.Errorf("got %v", allocations)
	}
}

func TestNeitherABadNameNorAFaultyCollectorHidesTheRest(t *testing.T) {
	registry := metrics.NewRegistry("sh\xffop", "1.2")
	faulty := prometheus.NewDesc("faulty", "Fails.", nil, nil)
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		out <- prometheus.NewInvalidMetric(faulty, fmt.Errorf("no database"))
	}))
	if logged := scrape(t, registry, `app_info{app_name="sh?op",app_version="1.2"`, "go_goroutines"); !strings.Contains(logged, "no database") {
		t.Errorf("the log has %q", logged)
	}
}
