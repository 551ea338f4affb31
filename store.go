package zero

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
)

// A Store holds the rate limits that replicas share. It is the app's first
// component, and the only one that [New] starts, since limits must hold even in
// an App that is never run. If it has a CheckHealth method, its outage degrades
// the app.
type Store interface {
	// Take counts one call of key, and reports whether it is within limit and
	// how long its window still lasts. While it fails, which it must do
	// promptly, each replica keeps the limit on its own.
	Take(ctx context.Context, key string, limit int, window time.Duration) (ok bool, left time.Duration, err error)
	Open(cfg *config.Config, log *zap.Logger, metrics prometheus.Registerer) error
	Close() error
}

// WithStore lets rate limits whose RATE_LIMIT_STORE is redis be shared by all
// replicas of the app. Pass it redisstore.New().
func WithStore(store Store) Option { return func(o *options) { o.store = store } }

const storeName = "rate-limit-store"

type storeComponent struct {
	Store
	app *App
}

func (s storeComponent) Start(context.Context) error {
	return s.Open(s.app.Config, s.app.Logger, s.app.Metrics)
}

func (s storeComponent) Stop(context.Context) error { return s.Close() }

func (a *App) startStore() error {
	store := a.options.store
	if store == nil {
		return nil
	}
	c := &component{Component: storeComponent{store, a}, name: storeName}
	if checker, ok := store.(healthChecker); ok {
		a.AddHealthCheck(storeName, checker.CheckHealth, NonCritical())
	}
	a.lifecycle.components = append(a.lifecycle.components, c)
	return a.startComponent(context.Background(), c)
}
