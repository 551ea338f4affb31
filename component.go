package zero

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
)

// A Component is something with a lifetime, such as a database client. If it
// also has the method CheckHealth(context.Context) error, it appears in readiness.
type Component interface {
	// Start is called before the port opens, in the order added. Its context
	// ends if the app is told to stop, so work that goes on needs one of its own.
	// An error stops the app.
	Start(context.Context) error
	// Stop is called after the drain and the shutdown hooks, in reverse order,
	// and only if Start returned nil.
	Stop(context.Context) error
}

type healthChecker interface {
	CheckHealth(context.Context) error
}

type component struct {
	Component
	name    string
	started atomic.Bool
}

// AddComponent gives c the app's lifetime. It refuses a name that is taken, and
// an app whose components have already started.
func (a *App) AddComponent(name string, c Component, opts ...HealthOption) error {
	if err := a.addComponent(&component{Component: c, name: name}, opts); err != nil {
		return fmt.Errorf("component %q: %w", name, err)
	}
	return nil
}

func (a *App) addComponent(c *component, opts []HealthOption) error {
	l := &a.lifecycle
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !validName(c.name) || c.Component == nil:
		return errors.New("it needs a name and a value")
	case slices.ContainsFunc(l.components, func(other *component) bool { return other.name == c.name }):
		return errNameTaken
	case l.phase > startingComponents:
		return errAlreadyRunning
	}
	if checker, ok := c.Component.(healthChecker); ok {
		err := a.addHealthCheck(c.name, func(ctx context.Context) error {
			if !c.started.Load() {
				return errors.New("it has not been started")
			}
			return checker.CheckHealth(ctx)
		}, opts)
		if err != nil {
			return err
		}
	}
	l.components = append(l.components, c)
	return nil
}

// nextComponent returns the first that has not started. With none left, it
// returns nil and no more can be added.
func (l *lifecycle) nextComponent() *component {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.components {
		if !c.started.Load() {
			return c
		}
	}
	l.phase = runningHooks
	return nil
}
