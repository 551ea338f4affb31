package filestore

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/zero/zero/filestore/internal/driver"
)

var errNotRunning = &driver.UnavailableError{Cause: "the app has not started, or has stopped"}

// A runState lets operations reach the driver only between Start and Stop.
type runState struct {
	driver driver.Driver

	mu         sync.Mutex
	running    bool
	operations sync.WaitGroup
}

func (s *runState) whileRunning(run func() error) error {
	s.mu.Lock()
	if !s.running {
		s.mu.Unlock()
		return errNotRunning
	}
	s.operations.Add(1)
	s.mu.Unlock()
	defer s.operations.Done()
	return run()
}

func (s *runState) setRunning(running bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = running
}

// component keeps Start and Stop out of Store's methods.
type component struct{ *runState }

func (c component) Start(ctx context.Context) error {
	if err := c.driver.Start(ctx); err != nil {
		return err
	}
	c.setRunning(true)
	return nil
}

func (c component) Stop(ctx context.Context) (err error) {
	c.setRunning(false)
	finished := make(chan struct{})
	go func() { c.operations.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-ctx.Done():
		err = fmt.Errorf("operations are still running: %w", ctx.Err())
	}
	return errors.Join(err, c.driver.Stop(ctx))
}

func (c component) CheckHealth(ctx context.Context) error {
	return c.whileRunning(func() error { return c.driver.CheckHealth(ctx) })
}
