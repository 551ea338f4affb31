//go:build linux

package shop

import (
	"context"
	"flag"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testserver"
)

var soakTime = flag.Duration("soak", 10*time.Minute, "how long the soak places orders; at least a minute")

const (
	ordersPerSecond = 20
	outage          = 3 * time.Second
	betweenFaults   = 7 * time.Second
)

// allowedGrowth is for each gauge of the replica that is never stopped. The
// heap's goal follows the live heap, without the collector's sawtooth.
var allowedGrowth = map[string]float64{
	"go_memstats_next_gc_bytes":     6 << 20,
	"process_resident_memory_bytes": 12 << 20,
	"go_goroutines":                 50,
	"process_open_fds":              30,
}

func TestSoak(t *testing.T) {
	if os.Getenv("ZERO_SOAK") != "1" {
		t.Skip("set ZERO_SOAK=1 to run the soak")
	}
	require.GreaterOrEqual(t, *soakTime, time.Minute, "a shorter soak has no time for every fault")
	servers, ann, payments, shipping := startBackends(t), newCustomer(t), newLedger(0.2), newLedger(0)
	services := startServices(t, payments, shipping)
	var replicas []replica
	for range 3 {
		replicas = append(replicas, startReplica(t, servers.settings, ann.settings, services))
	}
	steady := replicas[0]

	load, stop := context.WithTimeout(t.Context(), *soakTime)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	var accepted map[string]int
	var samples map[string][]float64
	background.Go(func() { accepted = placeOrders(load, t, ann, replicas) })
	background.Go(func() { samples = sampleGauges(load, t, steady) })
	causeFaults(load, t, servers, replicas[1:])
	background.Wait()

	require.Greater(t, len(accepted), int(soakTime.Seconds())*ordersPerSecond/2, "orders accepted")
	result := outcome{accepted: accepted, statuses: awaitShipping(t, servers.postgres)}
	for id := range accepted {
		response, err := ann.send(steady, http.MethodGet, "/orders/"+id+"/invoice", "", "")
		require.NoError(t, err)
		response.Body.Close()
		require.Equal(t, http.StatusOK, response.StatusCode, "the invoice of %s", id)
	}
	for _, r := range replicas {
		r.Stop(syscall.SIGTERM) // so that a late repeat is counted too
	}
	var repeatedCharges, repeatedParcels int
	result.charges, repeatedCharges = payments.totals()
	result.parcels, repeatedParcels = shipping.totals()
	t.Logf("%d orders accepted, %d stored, %d charged and %d shipped. Keys stopped %d repeated charges and %d repeated parcels",
		len(accepted), len(result.statuses), len(result.charges), len(result.parcels), repeatedCharges, repeatedParcels)
	faults := result.faults()
	assert.Empty(t, faults[:min(len(faults), 20)], "%d faults", len(faults))
	assert.Positive(t, repeatedCharges, "the flaky service caused no repeat")

	for name, allowed := range allowedGrowth {
		before, after := growth(samples[name])
		t.Logf("%s: %.0f, then %.0f", name, before, after)
		assert.LessOrEqual(t, after, before+allowed, name)
	}
}

// placeOrders orders at a steady rate until load ends. As a client should, it
// repeats a request that fails, with the same key, on any replica.
func placeOrders(load context.Context, t *testing.T, ann customer, replicas []replica) map[string]int {
	var mu sync.Mutex
	var requests sync.WaitGroup
	accepted := map[string]int{}
	for n := 0; sleep(load, time.Second/ordersPerSecond); n++ {
		requests.Go(func() {
			for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(500 * time.Millisecond) {
				id, err := ann.order(replicas[rand.N(len(replicas))], strconv.Itoa(n))
				if err == nil {
					mu.Lock()
					defer mu.Unlock()
					accepted[id]++
					return
				}
				if t.Failed() {
					return
				}
				if time.Now().After(deadline) {
					t.Errorf("request %d was never accepted: %v", n, err)
				}
			}
		})
	}
	requests.Wait()
	return accepted
}

// causeFaults takes each kind in turn until load ends, and each at least once.
func causeFaults(load context.Context, t *testing.T, servers backends, replicas []replica) {
	faults := []struct {
		name  string
		cause func()
	}{
		{"SIGKILLs", func() {
			for _, r := range replicas {
				r.Kill()
				require.NoError(t, r.Start())
			}
		}},
		{"a database crash", func() {
			servers.postgres.Stop(syscall.SIGQUIT) // no checkpoint, so it must recover from its log
			time.Sleep(outage)
			require.NoError(t, servers.postgres.Start())
		}},
		{"a rolling restart", func() {
			for _, r := range replicas {
				r.Stop(syscall.SIGTERM)
				require.NoError(t, r.Start())
			}
		}},
		{"a broker restart", func() {
			servers.broker.Stop()
			time.Sleep(outage)
			servers.broker.Start()
		}},
	}
	caused := map[string]int{}
	for n := 0; sleep(load, betweenFaults); n++ {
		fault := faults[n%len(faults)]
		fault.cause()
		caused[fault.name]++
	}
	t.Log("faults:", caused)
	assert.Len(t, caused, len(faults), "kinds of fault")
}

func sampleGauges(load context.Context, t *testing.T, r replica) map[string][]float64 {
	samples := map[string][]float64{}
	for sleep(load, time.Second) {
		response, err := client.Get("http://" + r.metricsAddress + "/metrics")
		if !assert.NoError(t, err, "the steady replica") {
			continue
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		response.Body.Close()
		assert.NoError(t, err)
		for name := range allowedGrowth {
			for _, metric := range families[name].GetMetric() {
				samples[name] = append(samples[name], metric.GetGauge().GetValue())
			}
		}
	}
	return samples
}

// awaitShipping returns each order's status, once all are shipped or it is too late for that.
func awaitShipping(t *testing.T, postgres *testserver.Process) map[string]string {
	conn, err := pgx.Connect(t.Context(), testserver.PostgresURL(postgres, "postgres"))
	require.NoError(t, err)
	defer conn.Close(t.Context())
	began := time.Now()
	for unfinished := 1; unfinished > 0 && time.Since(began) < 2*time.Minute; time.Sleep(500 * time.Millisecond) {
		require.NoError(t, conn.QueryRow(t.Context(), "select count(*) from orders where status <> 'shipped'").Scan(&unfinished))
	}
	t.Logf("waited %s for the last orders", time.Since(began).Round(time.Second))

	rows, err := conn.Query(t.Context(), "select id, status from orders")
	require.NoError(t, err)
	var id, status string
	statuses := map[string]string{}
	_, err = pgx.ForEachRow(rows, []any{&id, &status}, func() error {
		statuses[id] = status
		return nil
	})
	require.NoError(t, err)
	return statuses
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
