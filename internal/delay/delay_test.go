package delay

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitDoublesUpToItsLimit(t *testing.T) {
	for _, c := range []struct {
		first, limit time.Duration
		failures     int
		want         time.Duration
	}{
		{100, 1000, 1, 100},
		{100, 1000, 4, 800},
		{100, 1000, 5, 1000},
		{2000, 1000, 1, 1000},
		{0, 1000, math.MaxInt, 0},
		{3, math.MaxInt64, math.MaxInt, math.MaxInt64},
	} {
		if got := Doubled(c.first, c.limit, c.failures); got != c.want {
			t.Errorf("Doubled(%d, %d, %d) = %d, want %d", c.first, c.limit, c.failures, got, c.want)
		}
		if got := Backoff(c.first, c.limit, c.failures); got > c.want || got < c.want-c.want/5 {
			t.Errorf("Backoff(%d, %d, %d) = %d, want up to a fifth less than %d", c.first, c.limit, c.failures, got, c.want)
		}
	}
}

func TestASleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		if err := Sleep(ctx, time.Second); err != nil || time.Since(start) != time.Second {
			t.Errorf("a short sleep gave %v after %s", err, time.Since(start))
		}
		if err := Sleep(ctx, time.Hour); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != time.Minute {
			t.Errorf("a long sleep gave %v after %s", err, time.Since(start))
		}
	})
}
