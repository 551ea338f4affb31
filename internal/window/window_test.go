package window_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/window"
)

// A model is the plainest fixed-window limiter. It also serves as a Store.
type model struct {
	ends  map[string]time.Time
	calls map[string]int
	down  bool
}

func newModel() *model { return &model{ends: map[string]time.Time{}, calls: map[string]int{}} }

func (m *model) Take(_ context.Context, key string, limit int, length time.Duration) (bool, time.Duration, error) {
	if m.down {
		return false, 0, errors.New("down")
	}
	if !time.Now().Before(m.ends[key]) {
		m.ends[key], m.calls[key] = time.Now().Add(length), 0
	}
	m.calls[key]++
	return m.calls[key] <= limit, time.Until(m.ends[key]), nil
}

func admitted(limiter *window.Limiter, key string, calls int) (n int) {
	for range calls {
		if ok, _ := limiter.Take(context.Background(), key); ok {
			n++
		}
	}
	return n
}

func TestRandomCallsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			limit, length := 1+random.IntN(5), time.Duration(1+random.IntN(50))*time.Second
			// With odd seeds, a lone replica loses its store half-way and must carry on unchanged.
			store := newModel()
			limiter := window.New("test", limit, length, []window.Store{nil, store}[seed%2])
			want := newModel()
			for step := range 1000 {
				store.down = step >= 500
				if random.IntN(8) == 0 {
					time.Sleep(time.Duration(random.IntN(6)) * time.Second)
				}
				key := strings.Repeat("k", random.IntN(5))
				wantOK, wantLeft, _ := want.Take(t.Context(), key, limit, length)
				if ok, left := limiter.Take(t.Context(), key); ok != wantOK || left != wantLeft {
					t.Fatalf("seed %d, step %d: got %v, %v; want %v, %v", seed, step, ok, left, wantOK, wantLeft)
				}
			}
		})
	}
}

func TestCallersAtOnceGetExactlyTheLimit(t *testing.T) {
	for _, key := range []string{"", "client"} {
		limiter := window.New("test", 10, time.Hour, nil)
		var total atomic.Int64
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() { total.Add(int64(admitted(limiter, key, 10))) })
		}
		callers.Wait()
		if total.Load() != 10 {
			t.Errorf("key %q: admitted %d, want 10", key, total.Load())
		}
	}
}

func TestAReplicaFallsBackOnItsOwnCountAndTheSharedWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := newModel()
		first, second := window.New("a", 10, time.Minute, store), window.New("a", 10, time.Minute, store)
		admitted(first, "", 7)
		time.Sleep(20 * time.Second)
		if shared, apart := admitted(second, "", 20), admitted(window.New("b", 10, time.Minute, store), "", 20); shared != 3 || apart != 10 {
			t.Fatalf("admitted %d under the same name and %d under another, want 3 and 10", shared, apart)
		}
		store.down = true
		if n := admitted(second, "", 20); n != 7 {
			t.Errorf("admitted %d in the outage, want 7", n)
		}
		if _, left := second.Take(t.Context(), ""); left != 40*time.Second {
			t.Errorf("%v left, want 40s", left)
		}
	})
}

func heapInUse() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFloodOfKeysIsBoundedAndNeitherLocksOutNorResets(t *testing.T) {
	before := heapInUse()
	limiter := window.New("test", 1, time.Hour, nil)
	admitted(limiter, "throttled", 2)
	long := strings.Repeat("x", 100_000)
	for i := range 1_000_000 {
		key := strconv.Itoa(i)
		if i%2000 == 0 {
			key += long
		}
		if admitted(limiter, key, 1) != 1 {
			t.Fatalf("new client %d was refused", i)
		}
	}
	if grown := heapInUse() - before; grown > 7<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	if admitted(limiter, "throttled", 1) != 0 {
		t.Error("the flood reset a throttled client")
	}
	if n := admitted(limiter, "newcomer", 5); n != 1 {
		t.Errorf("a client after the flood was admitted %d times, want 1", n)
	}
}

func TestTheEmptyKeyAllocatesNothing(t *testing.T) {
	for _, store := range []window.Store{nil, newModel()} {
		limiter := window.New("test", 10, time.Hour, store)
		if allocations := testing.AllocsPerRun(100, func() { admitted(limiter, "", 1) }); allocations != 0 {
			t.Errorf("%v allocations with store %T", allocations, store)
		}
	}
}

func BenchmarkEmptyKey(b *testing.B) {
	limiter := window.New("test", 1<<30, time.Hour, nil)
	for b.Loop() {
		limiter.Take(b.Context(), "")
	}
}
