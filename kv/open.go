// Package kv is a key-value store in memory, Redis or a SQL database, and what
// is built on one: a cache, cron jobs that run on one replica, and routes that
// are safe to call twice.
//
//	store, err := kv.Open(app, sqlkv.Backend(db), rediskv.Backend())
//
//	app.Post("/orders", placeOrder, kv.Idempotent(store))
//	err = app.AddCronJob("@daily", "invoices", sendInvoices, kv.OneReplica(store))
package kv

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/backend"
)

// Storage is what a backend implements. Each method is atomic among all who
// share it, and ends with its context. A lifetime is whole milliseconds, or 0 for
// no expiry, and an expired key is absent. A value is never nil, and belongs to
// whoever is given it last: Storage copies what it keeps. An error that means an
// outage has the method Unavailable() bool, and no error quotes a key or a value.
//
// Storage may also be a [zero.Component], which the Store starts and stops, and
// have either of these methods:
//
//	CheckHealth(context.Context) error
//	Evicts(context.Context) (bool, error) // whether it drops live keys when full
type Storage interface {
	// Get returns [ErrNotFound] for an absent key.
	Get(ctx context.Context, key string) ([]byte, error)
	Set(ctx context.Context, key string, value []byte, lifetime time.Duration) error
	SetIfAbsent(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error)
	CompareAndSwap(ctx context.Context, key string, old, value []byte, lifetime time.Duration) (bool, error)
	Delete(ctx context.Context, key string) error
}

// A Backend is one place where a Store can keep its keys.
type Backend struct {
	// Name is the value of KV_BACKEND that picks it, and its label in metrics.
	Name string
	// EnvVars are the environment variables that show an intent to use it.
	EnvVars []string
	// Open checks its settings, and does no I/O that can wait.
	Open func(*zero.App) (Storage, error)
}

// An Option is a [Backend], [AllowMemory] or [AllowEviction].
type Option interface{ apply(*options) }

type options struct {
	backends                   []Backend
	allowMemory, allowEviction bool
}

type optionFunc func(*options)

func (f optionFunc) apply(o *options) { f(o) }
func (b Backend) apply(o *options)    { o.backends = append(o.backends, b) }

// AllowMemory lets [OneReplica] and [Idempotent] use the memory backend, where
// they hold only within one process, until it restarts or evicts their keys.
func AllowMemory() Option { return optionFunc(func(o *options) { o.allowMemory = true }) }

// AllowEviction lets [OneReplica] and [Idempotent] use a Redis that evicts keys
// when it is full. Work whose key is evicted can run twice.
func AllowEviction() Option { return optionFunc(func(o *options) { o.allowEviction = true }) }

// maxAppName leaves room in a SQL index for the longest key.
const maxAppName = 200

// Open returns the app's Store, on the backend that KV_BACKEND names or else the
// first listed. It can be used once the app has started. While the backend is
// down the app is DEGRADED.
func Open(app *zero.App, opts ...Option) (*Store, error) {
	store, err := open(app, opts)
	if err != nil {
		return nil, fmt.Errorf("kv: %w", err)
	}
	return store, nil
}

func open(app *zero.App, opts []Option) (*Store, error) {
	s := &Store{app: app, tracer: app.TracerProvider().Tracer("github.com/zero/zero/kv")}
	for _, opt := range opts {
		opt.apply(&s.options)
	}
	picked, err := pick(app, s.options.backends)
	if err != nil {
		return nil, err
	}
	r := app.Config.Reader()
	appName := r.String("APP_NAME", "zero")
	if len(appName) > maxAppName {
		r.Fail("APP_NAME", fmt.Sprintf("must be at most %d bytes, since it begins every key", maxAppName))
	}
	s.backend, s.prefix, s.timeout = picked.Name, appName+":kv:", r.Millis("KV_TIMEOUT_MS", 5*time.Second, time.Millisecond)
	s.storage, err = picked.Open(app)
	if err := errors.Join(r.Err(), err); err != nil {
		return nil, err
	}
	if err := app.AddComponent("kv", component{s}, zero.NonCritical()); err != nil {
		return nil, err
	}
	if err := s.metrics.register(app.Metrics); err != nil {
		return nil, err
	}
	app.OnStartup(s.checkUses)
	app.MapError(mapError)
	return s, nil
}

func pick(app *zero.App, backends []Backend) (Backend, error) {
	choices := make([]backend.Choice, len(backends))
	for i, b := range backends {
		if b.Name == "" || b.Open == nil {
			return Backend{}, errors.New("a backend needs a Name and an Open")
		}
		choices[i] = backend.Choice{Names: []string{b.Name}, EnvVars: b.EnvVars}
	}
	i, err := backend.Pick(app.Config, "KV_BACKEND", choices)
	if err != nil {
		return Backend{}, err
	}
	return backends[i], nil
}

func mapError(err error) *zero.Error {
	switch {
	case errors.Is(err, ErrNotFound):
		return zero.NewError(http.StatusNotFound, "")
	case errors.Is(err, ErrUnavailable):
		return zero.NewError(http.StatusServiceUnavailable, "")
	}
	return nil
}

// component keeps Start and Stop out of Store's methods.
type component struct{ *Store }

func (c component) Start(ctx context.Context) error {
	if storage, ok := c.storage.(zero.Component); ok {
		if err := storage.Start(ctx); err != nil {
			return err
		}
	}
	c.running.Store(true)
	return nil
}

func (c component) Stop(ctx context.Context) error {
	c.running.Store(false)
	if storage, ok := c.storage.(zero.Component); ok {
		return storage.Stop(ctx)
	}
	return nil
}
