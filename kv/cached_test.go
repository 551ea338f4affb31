package kv_test

import (
	"context"
	"errors"
	"io/fs"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
)

// A counter loads the number of its load, in a second.
type counter struct{ loads atomic.Int64 }

func (c *counter) load(ctx context.Context) ([]int64, error) {
	n := c.loads.Add(1)
	time.Sleep(time.Second)
	return []int64{n}, ctx.Err()
}

func (c *counter) want(t *testing.T, r kvtest.Replica, want int64) {
	t.Helper()
	got, err := kv.Cached(t.Context(), r.Store, "k", time.Hour, c.load)
	if err != nil || got[0] != want {
		t.Errorf("got %v, %v; want %d", got, err, want)
		return
	}
	got[0] = -1 // which no other caller may see
}

func cacheTest(t *testing.T, test func(*testing.T, *server, kvtest.Replica, *counter)) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		r := s.replica(t, nil)
		r.Start()
		test(t, s, r, new(counter))
	})
}

func TestMissesShareOneLoadThatOutlivesItsFirstCaller(t *testing.T) {
	cacheTest(t, func(t *testing.T, _ *server, r kvtest.Replica, c *counter) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := kv.Cached(ctx, r.Store, "k", time.Hour, c.load); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("the first caller got %v", err)
		}
		kvtest.Together(20, func(int) { c.want(t, r, 1) })
		c.want(t, r, 1)
		wantMetric(t, r, `app_kv_cache_total{result="hit"} 1`)
		time.Sleep(time.Hour)
		c.want(t, r, 2)
	})
}

func TestALoadThatBeganBeforeADeleteIsNeitherSharedNorKept(t *testing.T) {
	cacheTest(t, func(t *testing.T, s *server, r kvtest.Replica, c *counter) {
		other := s.replica(t, nil)
		other.Start()
		go c.want(t, r, 1)
		time.Sleep(time.Second / 2)
		must(t, other.Store.Delete(t.Context(), "k"))
		go c.want(t, r, 2)
		time.Sleep(time.Second * 3 / 4)
		c.want(t, r, 2)
		c.want(t, other, 2)
	})
}

func TestAnOutageStillSharesLoads(t *testing.T) {
	cacheTest(t, func(t *testing.T, s *server, r kvtest.Replica, c *counter) {
		s.down.Store(true)
		kvtest.Together(20, func(int) { c.want(t, r, 1) })
		c.want(t, r, 2)
	})
}

func TestNoFailureOrOtherShapeIsServedFromTheCache(t *testing.T) {
	cacheTest(t, func(t *testing.T, _ *server, r kvtest.Replica, c *counter) {
		cached := func(load func(context.Context) (string, error)) error {
			_, err := kv.Cached(t.Context(), r.Store, "k", time.Hour, load)
			return err
		}
		if err := cached(func(context.Context) (string, error) { return "", fs.ErrNotExist }); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
		wantError(t, cached(func(context.Context) (string, error) { panic("boom") }), "boom")
		wantError(t, cached(func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }), "deadline")
		must(t, cached(func(context.Context) (string, error) { return "an older shape", nil }))
		c.want(t, r, 1)
		c.want(t, r, 1)
	})
}
