package kv

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/transaction"
)

const (
	loadTimeout = 30 * time.Second

	// A cached key holds valuePrefix and JSON or, while it loads, markerPrefix and
	// random text. A load replaces only the marker that it began under, so what it
	// read before a Delete, on any replica, is not stored after it.
	valuePrefix    = "zero-cache/1 value\n"
	markerPrefix   = "zero-cache/1 loading\n"
	markerLifetime = 2 * loadTimeout
)

// Cached returns the value of key, and on a miss calls load and keeps its result,
// as JSON, for lifetime. [Store.Delete] invalidates it. An error of load is
// returned and not kept. While the store is down, every call is a miss.
//
// Concurrent misses in one process share one load, which has the values of the
// first caller's context, ends with no caller, and gets 30 seconds. Each caller
// gets its own copy of the result.
//
// In a SQL transaction, a miss calls load with ctx itself, and neither shares nor
// keeps the result, which may never be committed.
func Cached[T any](ctx context.Context, store *Store, key string, lifetime time.Duration, load func(context.Context) (T, error)) (T, error) {
	var none T
	if err := checkLifetime(lifetime); err != nil {
		return none, err
	}
	c := cacheCall[T]{store.data(key), lifetime, load}
	stored, err := c.slot.get(ctx)
	if value, err := c.decode(stored); err == nil {
		store.metrics.cache.WithLabelValues("hit").Inc()
		return value, nil
	}
	down := errors.Is(err, ErrUnavailable)
	if err != nil && !down && !errors.Is(err, ErrNotFound) {
		return none, err
	}
	store.metrics.cache.WithLabelValues("miss").Inc()
	switch {
	case transaction.In(ctx):
		return load(ctx)
	case down:
		return c.share(ctx, nil)
	}
	stored, err = c.slot.acquire(ctx, []byte(markerPrefix+rand.Text()), markerLifetime, func(current []byte) bool {
		_, err := c.decode(current)
		return err != nil && !bytes.HasPrefix(current, []byte(markerPrefix))
	})
	if err != nil {
		return c.share(ctx, nil)
	}
	if value, err := c.decode(stored); err == nil {
		return value, nil
	}
	return c.share(ctx, stored)
}

type cacheCall[T any] struct {
	slot     slot
	lifetime time.Duration
	load     func(context.Context) (T, error)
}

var errNotCached = errors.New("kv: the key holds no cached value")

func (cacheCall[T]) decode(stored []byte) (value T, err error) {
	text, ok := bytes.CutPrefix(stored, []byte(valuePrefix))
	if !ok {
		return value, errNotCached
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("kv: a %s does not decode from its own JSON", reflect.TypeFor[T]()) // err can quote the value
	}
	return value, nil
}

// share waits for the one load under marker, which is nil if the store failed.
func (c cacheCall[T]) share(ctx context.Context, marker []byte) (none T, _ error) {
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	store := c.slot.store
	loaded := store.loads.DoChan(fmt.Sprintf("%q %s", marker, c.slot.key), func() (any, error) {
		var stored []byte
		err := store.app.RunAsJob(ctx, "kv load", func(job *zero.Job) (err error) {
			stored, err = c.fill(job, marker)
			return err
		})
		return stored, err
	})
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case result := <-loaded:
		if result.Err != nil {
			return none, result.Err
		}
		return c.decode(result.Val.([]byte))
	}
}

func (c cacheCall[T]) fill(job *zero.Job, marker []byte) ([]byte, error) {
	if marker != nil { // a load under it may have ended since the caller looked
		stored, _ := c.slot.get(job)
		if _, err := c.decode(stored); err == nil {
			return stored, nil
		}
	}
	ctx, cancel := context.WithTimeout(job, loadTimeout)
	defer cancel()
	value, err := c.load(ctx)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("kv: encoding a %s: %w", reflect.TypeFor[T](), err)
	}
	stored := append([]byte(valuePrefix), text...)
	if marker != nil {
		if _, err := c.slot.compareAndSwap(job, marker, stored, c.lifetime); err != nil {
			job.Logger().Warn("a loaded value was not cached", zap.Error(err))
		}
	}
	return stored, nil
}
