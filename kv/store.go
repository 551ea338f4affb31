package kv

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/singleflight"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/outage"
	"github.com/zero/zero/internal/transaction"
)

const (
	maxKeySize   = 512
	maxValueSize = 4 << 20 // two of them, escaped, fit in MariaDB's default packet
)

var (
	// ErrNotFound means that a key is absent or has expired. A handler that returns it answers 404.
	ErrNotFound = errors.New("kv: no such key")
	// ErrUnavailable means that the backend is down or gave no answer in time, so
	// a write may or may not have happened. A handler that returns it answers 503.
	ErrUnavailable error = unavailableError{}

	errNotRunning = errors.New("kv: the store was used before the app started, or after it stopped")
)

type unavailableError struct{}

func (unavailableError) Error() string     { return "kv: the store is unavailable" }
func (unavailableError) Unavailable() bool { return true }

// A Store holds values of up to 4 MiB under keys of 1 to 512 bytes. Apps with the
// same APP_NAME and backend share them. A lifetime of 0 never ends, and any other
// is rounded up to a millisecond.
//
// A Store never joins a SQL transaction. It is safe for concurrent use.
type Store struct {
	app     *zero.App
	options options
	storage Storage
	backend string
	prefix  string
	timeout time.Duration
	tracer  trace.Tracer
	metrics storeMetrics
	loads   singleflight.Group

	running         atomic.Bool
	holdsClaims     atomic.Bool // OneReplica or Idempotent uses it
	evictionChecked atomic.Bool
}

// Get returns the value of key, or [ErrNotFound].
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	return s.data(key).get(ctx)
}

// Set gives key a value and a lifetime, in place of any that it had.
func (s *Store) Set(ctx context.Context, key string, value []byte, lifetime time.Duration) error {
	_, err := s.data(key).write(ctx, "set", value, lifetime, func(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
		return true, s.storage.Set(ctx, key, value, lifetime)
	})
	return err
}

// SetIfAbsent is Set for a key that has no value, and reports whether it had none.
func (s *Store) SetIfAbsent(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
	return s.data(key).setIfAbsent(ctx, value, lifetime)
}

// CompareAndSwap is Set for a key whose value is old, and reports whether it was.
// An absent key matches nothing, not even an empty value.
func (s *Store) CompareAndSwap(ctx context.Context, key string, old, value []byte, lifetime time.Duration) (bool, error) {
	return s.data(key).compareAndSwap(ctx, old, value, lifetime)
}

// Delete removes key. An absent key is no error.
func (s *Store) Delete(ctx context.Context, key string) error {
	return s.data(key).call(ctx, "delete", s.storage.Delete)
}

// CheckHealth fails while the backend is down. For an app that cannot serve
// without the store, give it to [zero.App.AddHealthCheck].
func (s *Store) CheckHealth(ctx context.Context) error {
	if !s.running.Load() {
		return errNotRunning
	}
	if checker, ok := s.storage.(interface{ CheckHealth(context.Context) error }); ok {
		return checker.CheckHealth(ctx)
	}
	if _, err := s.storage.Get(ctx, s.prefix+"health"); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// A slot is one key of a Store. Its namespace keeps the program's keys apart from zero's own.
type slot struct {
	store          *Store
	namespace, key string
}

func (s *Store) data(key string) slot { return slot{s, "data:", key} }

func (s slot) get(ctx context.Context) (value []byte, err error) {
	err = s.call(ctx, "get", func(ctx context.Context, key string) (err error) {
		value, err = s.store.storage.Get(ctx, key)
		return err
	})
	return value, err
}

func (s slot) setIfAbsent(ctx context.Context, value []byte, lifetime time.Duration) (bool, error) {
	return s.write(ctx, "set_if_absent", value, lifetime, s.store.storage.SetIfAbsent)
}

func (s slot) compareAndSwap(ctx context.Context, old, value []byte, lifetime time.Duration) (bool, error) {
	if len(old) > maxValueSize {
		return false, errValueTooLarge
	}
	return s.write(ctx, "compare_and_swap", value, lifetime, func(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
		return s.store.storage.CompareAndSwap(ctx, key, notNil(old), value, lifetime)
	})
}

// acquire stores value if the key is absent or its value is replaceable. Either
// way, it returns what the key then holds.
func (s slot) acquire(ctx context.Context, value []byte, lifetime time.Duration, replaceable func([]byte) bool) ([]byte, error) {
	const maxRaces = 16
	for range maxRaces {
		stored := false
		current, err := s.get(ctx)
		switch {
		case errors.Is(err, ErrNotFound):
			stored, err = s.setIfAbsent(ctx, value, lifetime)
		case err != nil || !replaceable(current):
			return current, err
		default:
			stored, err = s.compareAndSwap(ctx, current, value, lifetime)
		}
		if stored || err != nil {
			return value, err
		}
	}
	return nil, errors.New("kv: other writers keep changing the key")
}

var errValueTooLarge = fmt.Errorf("kv: a value must be at most %d bytes", maxValueSize)

func checkLifetime(lifetime time.Duration) error {
	if lifetime < 0 {
		return errors.New("kv: a lifetime cannot be negative")
	}
	return nil
}

type writeFunc func(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error)

func (s slot) write(ctx context.Context, method string, value []byte, lifetime time.Duration, write writeFunc) (stored bool, err error) {
	if len(value) > maxValueSize {
		return false, errValueTooLarge
	}
	if err := checkLifetime(lifetime); err != nil {
		return false, err
	}
	lifetime = max(lifetime, lifetime+time.Millisecond-1).Truncate(time.Millisecond) // the sum can overflow
	err = s.call(ctx, method, func(ctx context.Context, key string) (err error) {
		stored, err = write(ctx, key, notNil(value), lifetime)
		return err
	})
	return stored && err == nil, err
}

func notNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

// call limits, times and traces one operation of the backend.
func (s slot) call(ctx context.Context, method string, operation func(ctx context.Context, key string) error) error {
	store := s.store
	switch {
	case s.key == "" || len(s.key) > maxKeySize:
		return fmt.Errorf("kv: a key must be 1 to %d bytes", maxKeySize)
	case !store.running.Load():
		return errNotRunning
	case ctx.Err() != nil:
		return ctx.Err()
	}
	start := time.Now()
	limited, span := store.tracer.Start(transaction.Without(ctx), "kv "+method, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("db.system.name", store.backend), attribute.String("db.operation.name", method)))
	defer span.End()
	limited, cancel := context.WithTimeout(limited, store.timeout)
	defer cancel()

	err, status := operation(limited, store.prefix+s.namespace+s.key), "ok"
	if errors.Is(err, ErrNotFound) {
		status = "not_found"
	} else if err != nil {
		status, err = classify(ctx, limited, err)
		span.SetStatus(codes.Error, status)
	}
	store.metrics.latency.WithLabelValues(store.backend, method, status).Observe(time.Since(start).Seconds())
	return err
}

// classify tells an outage from the end of the caller's own context.
func classify(caller, limited context.Context, err error) (status string, _ error) {
	if ended := delay.ContextErr(caller); ended != nil {
		return "canceled", ended
	}
	if delay.ContextErr(limited) != nil {
		return "unavailable", fmt.Errorf("%w: it gave no answer within KV_TIMEOUT_MS", ErrUnavailable)
	}
	if outage.Is(err) {
		return "unavailable", fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return "error", fmt.Errorf("kv: %w", err)
}
