package filestore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zero/zero/filestore/internal/driver"
)

var errNotRunning = &driver.UnavailableError{Cause: "the app has not started, or has stopped"}

// A component lets operations reach the driver only between Start and Stop.
type component struct {
	driver driver.Driver

	mu         sync.Mutex
	running    bool
	operations sync.WaitGroup
}

func (c *component) whileRunning(run func() error) error {
	c.mu.Lock()
	if !c.running {
		c.mu.Unlock()
		return errNotRunning
	}
	c.operations.Add(1)
	c.mu.Unlock()
	defer c.operations.Done()
	return run()
}

func (c *component) setRunning(running bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = running
}

// A lifecycle has the methods that are for the App, and so not on Store.
type lifecycle struct{ *component }

func (l lifecycle) Start(ctx context.Context) error {
	if err := l.driver.Start(ctx); err != nil {
		return err
	}
	l.setRunning(true)
	return nil
}

func (l lifecycle) Stop(ctx context.Context) (err error) {
	l.setRunning(false)
	finished := make(chan struct{})
	go func() { l.operations.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-ctx.Done():
		err = fmt.Errorf("operations are still running: %w", ctx.Err())
	}
	return errors.Join(err, l.driver.Stop(ctx))
}

func (l lifecycle) CheckHealth(ctx context.Context) error {
	return l.whileRunning(func() error { return l.driver.CheckHealth(ctx) })
}
