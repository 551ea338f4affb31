package zero

import (
	"context"
	"fmt"
)

// A HealthOption changes how a check counts in readiness.
type HealthOption func(*healthOptions)

type healthOptions struct{ optional bool }

// NonCritical makes a failing check turn the app DEGRADED, not DOWN, so that it
// stays in service. It suits what most requests do without, such as a broker.
func NonCritical() HealthOption { return func(o *healthOptions) { o.optional = true } }

// AddHealthCheck adds something that the app cannot work without, such as its
// database: while check fails, the app is not ready. It panics if name is taken.
func (a *App) AddHealthCheck(name string, check func(context.Context) error, opts ...HealthOption) {
	if err := a.addHealthCheck(name, check, opts); err != nil {
		panic(fmt.Errorf("zero: %w", err))
	}
}

func (a *App) addHealthCheck(name string, check func(context.Context) error, opts []HealthOption) error {
	var o healthOptions
	for _, opt := range opts {
		opt(&o)
	}
	if o.optional {
		return a.health.AddOptionalCheck(name, check)
	}
	return a.health.AddCheck(name, check)
}
