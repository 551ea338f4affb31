package redisstore_test

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/internal/window"
	"github.com/zero/zero/redisstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A backend is a Redis that a test can kill and start again at one address.
type backend struct {
	address     string
	kill, start func()
	pass        func(time.Duration)
}

// onEachBackend runs test on miniredis, and on the redis-server that ZERO_TEST_REDIS_SERVER names.
func onEachBackend(t *testing.T, test func(*testing.T, backend)) {
	t.Run("miniredis", func(t *testing.T) {
		fake := restartableFake(t)
		test(t, backend{fake.Addr(), fake.Close, func() { must(t, fake.Restart()) }, fake.FastForward})
	})
	t.Run("redis-server", func(t *testing.T) { test(t, realRedis(t)) })
}

func reservePort(t *testing.T) string {
	_, port, _ := net.SplitHostPort(testport.Address(t))
	return port
}

// restartableFake keeps its port while it is closed.
func restartableFake(t *testing.T) *miniredis.Miniredis {
	fake := miniredis.NewMiniRedis()
	must(t, fake.StartAddr(testport.Address(t)))
	t.Cleanup(fake.Close)
	return fake
}

// newStore returns a Store that does not take a pause of a busy machine for an outage.
func newStore() *redisstore.Store { return redisstore.NewWithTimeout(time.Minute) }

func realRedis(t *testing.T, flags ...string) backend {
	binary := os.Getenv("ZERO_TEST_REDIS_SERVER")
	if binary == "" {
		t.Skip("ZERO_TEST_REDIS_SERVER is not set")
	}
	port := reservePort(t)
	b := backend{address: "127.0.0.1:" + port, pass: time.Sleep}
	var process *exec.Cmd
	b.kill = func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	}
	b.start = func() {
		process = exec.Command(binary, append([]string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, flags...)...)
		must(t, process.Start())
		t.Cleanup(b.kill)
		eventually(t, "redis-server listens", func() bool {
			conn, err := net.Dial("tcp", b.address)
			return err == nil && conn.Close() == nil
		})
	}
	b.start()
	return b
}

type replica struct {
	*redisstore.Store
	logs    *observer.ObservedLogs
	metrics *prometheus.Registry
}

func tryOpen(t *testing.T, store *redisstore.Store, address string, settings map[string]string) (replica, error) {
	host, port, _ := net.SplitHostPort(address)
	values := map[string]string{"REDIS_HOST": host, "REDIS_PORT": port}
	maps.Copy(values, settings)
	core, logs := observer.New(zap.DebugLevel)
	r := replica{store, logs, prometheus.NewRegistry()}
	t.Cleanup(func() { must(t, r.Close()) })
	return r, r.Open(config.FromMap(values), zap.New(core), r.metrics)
}

func open(t *testing.T, address string, settings map[string]string) replica {
	t.Helper()
	r, err := tryOpen(t, newStore(), address, settings)
	must(t, err)
	return r
}

func (r replica) outages() int { return r.logs.FilterMessageSnippet("unreachable").Len() }

func (r replica) metric(t *testing.T, name string) float64 {
	t.Helper()
	families, err := r.metrics.Gather()
	must(t, err)
	for _, family := range families {
		if family.GetName() == name {
			return family.Metric[0].GetCounter().GetValue() + family.Metric[0].GetGauge().GetValue()
		}
	}
	t.Fatalf("no metric %s", name)
	return 0
}

func (r replica) take(ctx context.Context) error {
	_, _, err := r.Take(ctx, "key", 1, time.Minute)
	return err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func TestReplicasShareOneQuota(t *testing.T) {
	onEachBackend(t, func(t *testing.T, redis backend) {
		var admitted atomic.Int64
		var callers sync.WaitGroup
		for range 3 {
			limiter := window.New("billing", 100, time.Minute, open(t, redis.address, nil))
			for range 2 {
				callers.Go(func() {
					for range 30 {
						if ok, _ := limiter.Take(t.Context(), ""); ok {
							admitted.Add(1)
						}
					}
				})
			}
		}
		callers.Wait()
		if admitted.Load() != 100 {
			t.Errorf("admitted %d of 180 calls, want 100", admitted.Load())
		}
	})
}

func TestAWindowBeginsAtItsFirstCallAndIsNotExtended(t *testing.T) {
	onEachBackend(t, func(t *testing.T, redis backend) {
		const length, pause = time.Hour, 50 * time.Millisecond
		store := open(t, redis.address, nil)
		if ok, left, err := store.Take(t.Context(), "k", 1, length); !ok || left != length || err != nil {
			t.Fatalf("first call: %v, %v, %v", ok, left, err)
		}
		redis.pass(pause)
		for range 2 { // the second shows that a refusal does not extend it
			if ok, left, err := store.Take(t.Context(), "k", 1, length); ok || left > length-pause || err != nil {
				t.Fatalf("later call: %v, %v, %v", ok, left, err)
			}
		}
	})
}

func TestTheNextWindowHasANewQuota(t *testing.T) {
	onEachBackend(t, func(t *testing.T, redis backend) {
		const length = 50 * time.Millisecond
		store := open(t, redis.address, nil)
		for i := range 2 {
			if ok, _, err := store.Take(t.Context(), "k", 1, length); !ok || err != nil {
				t.Fatalf("window %d: %v, %v", i, ok, err)
			}
			redis.pass(2 * length)
		}
	})
}

func TestKillingRedisUnderLoadFailsNoCall(t *testing.T) {
	onEachBackend(t, func(t *testing.T, redis backend) {
		store := open(t, redis.address, nil)
		limiter := window.New("billing", 1<<30, time.Minute, store)
		var calls, refused atomic.Int64
		ctx, stop := context.WithCancel(t.Context())
		var callers sync.WaitGroup
		defer callers.Wait()
		defer stop()
		for range 8 {
			callers.Go(func() {
				for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
					if ok, _ := limiter.Take(ctx, ""); !ok {
						refused.Add(1)
					}
					calls.Add(1)
				}
			})
		}
		eventually(t, "the load is on", func() bool { return calls.Load() > 100 })
		redis.kill()
		eventually(t, "calls fall back", func() bool { return store.metric(t, "app_redis_fallbacks_total") > 200 })
		if store.metric(t, "app_redis_up") != 0 {
			t.Error("app_redis_up is not 0 in the outage")
		}
		redis.start()
		eventually(t, "the store recovers", func() bool { return store.logs.FilterMessageSnippet("again").Len() == 1 })
		must(t, store.take(ctx))
		if refused.Load() != 0 || store.outages() != 1 || store.metric(t, "app_redis_up") != 1 {
			t.Errorf("%d calls refused; log: %v", refused.Load(), store.logs.All())
		}
	})
}

func TestRedisMayBeDownAtStart(t *testing.T) {
	onEachBackend(t, func(t *testing.T, redis backend) {
		redis.kill()
		store := open(t, redis.address, nil)
		if store.take(t.Context()) == nil || store.outages() != 1 {
			t.Errorf("want an error and one line about the outage; log: %v", store.logs.All())
		}
		redis.start()
		eventually(t, "the store connects", func() bool { return store.take(t.Context()) == nil })
	})
}

func TestNoCallWaitsOnARedisKnownToHang(t *testing.T) {
	for name, timeout := range map[string]time.Duration{"long deadlines": time.Minute, "short deadlines": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			fake := miniredis.RunT(t)
			store, err := tryOpen(t, redisstore.New(), fake.Addr(), nil)
			must(t, err)
			var earlier int // with the real timeout, a pause of the machine is an outage too
			eventually(t, "the store is connected", func() bool {
				earlier = store.outages()
				return store.take(t.Context()) == nil
			})
			fake.Server().SetPreHook(func(*server.Peer, string, ...string) bool {
				<-t.Context().Done()
				return true
			})
			eventually(t, "the hang is noticed", func() bool {
				ctx, cancel := context.WithTimeout(t.Context(), timeout)
				defer cancel()
				return store.take(ctx) != nil && store.outages() > earlier
			})
			before := fake.Server().TotalConnections()
			for range 1000 {
				if store.take(t.Context()) == nil {
					t.Fatal("a call succeeded")
				}
			}
			if dialled := fake.Server().TotalConnections() - before; dialled > 5 || store.outages() != earlier+1 {
				t.Errorf("1000 calls dialled %d times; log: %v", dialled, store.logs.All())
			}
		})
	}
}

func TestACancelledCallIsNoOutage(t *testing.T) {
	store := open(t, miniredis.RunT(t).Addr(), nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if store.take(ctx) == nil {
		t.Error("the cancelled call succeeded")
	}
	must(t, store.take(t.Context()))
}

func TestKeysAreHashedAndKeptApartByApp(t *testing.T) {
	fake := miniredis.RunT(t)
	fake.RequireUserAuth("ann", "hunter2")
	for _, app := range []string{"orders", "billing"} {
		store := open(t, fake.Addr(), map[string]string{"APP_NAME": app, "REDIS_DB": "3", "REDIS_USER": "ann", "REDIS_PASSWORD": "hunter2"})
		if ok, _, err := store.Take(t.Context(), "marker", 1, time.Minute); !ok || err != nil {
			t.Errorf("%s: %v, %v", app, ok, err)
		}
		if keys := strings.Join(fake.DB(3).Keys(), " "); !strings.Contains(keys, app+":limit:") || strings.Contains(keys, "marker") {
			t.Errorf("keys: %s", keys)
		}
	}
}

// Replicas of two releases share their counts during a deployment.
func TestACountOfVersion1IsContinued(t *testing.T) {
	const key = "orders:limit:49915e0d7d4b402e3017d010bc1c0e83"
	fake := miniredis.RunT(t)
	must(t, fake.Set(key, "2"))
	fake.SetTTL(key, 30*time.Second)
	store := open(t, fake.Addr(), map[string]string{"APP_NAME": "orders"})
	if ok, left, err := store.Take(t.Context(), "ann", 2, time.Minute); ok || left != 30*time.Second || err != nil {
		t.Errorf("got %v, %v, %v", ok, left, err)
	}
	fake.CheckGet(t, key, "3")
}

func TestTLSChecksTheServersCertificate(t *testing.T) {
	fake := miniredis.NewMiniRedis()
	must(t, fake.StartTLS(&tls.Config{Certificates: []tls.Certificate{certtest.NewCA(t).Issue(t, "redis").Pair}}))
	t.Cleanup(fake.Close)
	wantRefusal(t, fake.Addr(), map[string]string{"REDIS_TLS_ENABLED": "true"}, "certificate that is not trusted for REDIS_HOST")
}

func TestABadSettingIsAnErrorThatNamesItsKey(t *testing.T) {
	fake := miniredis.RunT(t)
	fake.RequireAuth("right")
	for _, c := range []struct{ key, value string }{
		{"REDIS_HOST", "redis://:marker@127.0.0.1"},
		{"REDIS_HOST", "127.0.0.1:1"},
		{"REDIS_PORT", "65536"},
		{"REDIS_DB", "-1"},
		{"REDIS_TLS_ENABLED", "marker"},
		{"REDIS_USER", "marker"},
		{"REDIS_PASSWORD", "marker"},
		{"REDIS_PASSWORD", ""},
	} {
		_, err := tryOpen(t, newStore(), fake.Addr(), map[string]string{c.key: c.value})
		if err == nil || !strings.Contains(err.Error(), c.key) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s=%s: %v", c.key, c.value, err)
		}
	}
}

// go-redis keeps the stderr that it started with, so only another process can watch it.
func TestAnOutageWritesNothingToStderr(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestRedisMayBeDownAtStart$/^miniredis$")
	var stdout, stderr strings.Builder
	child.Stdout, child.Stderr = &stdout, &stderr
	if err := child.Run(); err != nil || !strings.Contains(stdout.String(), "PASS: TestRedisMayBeDownAtStart/miniredis") {
		t.Fatalf("the child did not pass its test: %v\n%s", err, &stdout)
	}
	if strings.Contains(stderr.String(), "redis") {
		t.Errorf("stderr: %s", &stderr)
	}
}
