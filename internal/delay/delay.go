// Package delay works out the waits between attempts, and sleeps through them.
package delay

import (
	"context"
	"math/rand/v2"
	"time"
)

// Sleep waits for d, or until ctx ends, and returns ctx's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Doubled returns first after one failure, and twice as much after each further one, up to limit.
func Doubled(first, limit time.Duration, failures int) time.Duration {
	for ; failures > 1 && 0 < first && first < limit; failures-- {
		first += min(first, limit-first)
	}
	return min(first, limit)
}

// Backoff is [Doubled], less up to a fifth so that replicas do not retry in step.
func Backoff(first, limit time.Duration, failures int) time.Duration {
	d := Doubled(first, limit, failures)
	return d - rand.N(d/5+1)
}

// ContextErr is ctx.Err, but does not wait for ctx's timer. A socket with the same
// deadline can time out a moment before that fires.
func ContextErr(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil && time.Until(deadline) <= 0 {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
