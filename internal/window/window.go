// Package window limits calls to so many in a fixed window of time. A window
// begins at its first call.
package window

import (
	"context"
	"time"
)

// A Store counts calls for all replicas of an app. Take counts one call of key
// and reports whether it is within limit, and how long its window still lasts.
// It must be safe for concurrent use, and fail promptly if it cannot answer.
type Store interface {
	Take(ctx context.Context, key string, limit int, length time.Duration) (ok bool, left time.Duration, err error)
}

// A Limiter gives each key its own window, in bounded memory. It is safe for
// concurrent use.
type Limiter struct {
	prefix string
	limit  int
	length time.Duration
	shared Store
	origin time.Time // times are kept as offsets from it, on the monotonic clock
	local  *table
}

// New returns a Limiter of limit calls in each window of the given length. If
// shared is not nil, all Limiters of this name that use it have one quota.
func New(name string, limit int, length time.Duration, shared Store) *Limiter {
	return &Limiter{prefix: name + ":", limit: limit, length: length, shared: shared, origin: time.Now(), local: newTable()}
}

// Take counts one call of key. It reports whether the call is within the
// limit, and how long the window still lasts. While the Store fails, this
// replica keeps the limit alone, counting what it has already admitted.
func (l *Limiter) Take(ctx context.Context, key string) (ok bool, left time.Duration) {
	if l.shared != nil {
		asked := time.Since(l.origin)
		if ok, left, err := l.shared.Take(ctx, l.prefix+key, l.limit, l.length); err == nil {
			if ok {
				l.local.count(key, asked, left)
			}
			return ok, left
		}
	}
	calls, left := l.local.count(key, time.Since(l.origin), l.length)
	return calls <= l.limit, min(left, l.length)
}
