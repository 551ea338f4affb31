package zero

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// cancelGrace is how long cancelled work gets to return and be logged.
	cancelGrace = time.Second
	// minCleanupTime is what hooks and components get, however short the drain is.
	minCleanupTime = 5 * time.Second
)

var errShuttingDown = errors.New("the app is shutting down")

// OnShutdown adds a hook that runs after the drain, the last added first, while
// components and services can still be used. Each runs even if another fails.
func (a *App) OnShutdown(hook func(context.Context) error) {
	a.lifecycle.mu.Lock()
	defer a.lifecycle.mu.Unlock()
	a.lifecycle.onShutdown = append(a.lifecycle.onShutdown, hook)
}

func (l *lifecycle) dropShutdownHooks() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onShutdown = nil
}

// Close stops an App that was never run, such as one used as an http.Handler, as
// [App.RunContext] would; ctx limits the drain. It interrupts an [App.Start] that
// is under way, and does nothing to an App that has stopped.
func (a *App) Close(ctx context.Context) error {
	l := &a.lifecycle
	l.mu.Lock()
	if l.closable && !l.startReturned.Load() {
		l.mu.Unlock()
		l.endServing()
		waitFor(ctx, l.startReturned.Load)
		if !l.startReturned.Load() {
			return fmt.Errorf("zero: waiting for Start to return: %w", ctx.Err())
		}
		l.mu.Lock()
	}
	was, mayStop := l.phase, l.phase == notStarted || l.closable
	if mayStop {
		l.phase, l.closable = stopping, false
	}
	l.mu.Unlock()
	switch {
	case mayStop:
		return a.stop(ctx, nil)
	case was != stopped:
		return errors.New("zero: the app is running; end the context of RunContext to stop it")
	}
	return nil
}

func (a *App) stopWithinLimit(ctx context.Context, servers *servers) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.settings.drainTimeout)
	defer cancel()
	return a.stop(ctx, servers)
}

// stop may be given no servers. Its context limits the drain.
func (a *App) stop(ctx context.Context, servers *servers) error {
	l := &a.lifecycle
	l.enter(stopping)
	defer l.enter(stopped)
	errs := []error{a.drain(ctx, servers)}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), max(a.settings.drainTimeout, minCleanupTime))
	defer cancel()
	for i, hook := range slices.Backward(snapshot(l, &l.onShutdown)) {
		if err := a.cleanUp(ctx, hook); err != nil {
			errs = append(errs, fmt.Errorf("shutdown hook %d: %w", i+1, err))
		}
	}
	a.health.Close() // so that no check meets a component that has stopped
	errs = append(errs, a.stopComponents(ctx))
	if servers != nil {
		a.Logger.Info("stopped")
	}
	return errors.Join(append(errs, a.release(ctx))...)
}

func (a *App) drain(ctx context.Context, servers *servers) error {
	l := &a.lifecycle
	a.health.Drain()
	l.closing.Store(true)
	l.endServing()
	began := time.Now()
	if servers != nil {
		defer servers.close()
		servers.main.Shutdown(ctx)
	}
	busy := func() int64 { return a.inFlight.Load() + l.jobs.Load() }
	finished := func() bool { return l.runningWorkers() == nil && busy() == 0 } // in this order: workers start jobs
	waitFor(ctx, finished)
	cancelled := busy()
	l.cancelWork(errShuttingDown)

	grace := cancelGrace
	if cancelled == 0 {
		grace -= time.Since(began) // a worker's ran from the start of the drain
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	waitFor(ctx, func() bool { return finished() && (servers == nil || servers.main.OpenConns() == 0) })

	var errs []error
	if stuck := l.runningWorkers(); stuck != nil {
		errs = append(errs, fmt.Errorf("the drain ran out; workers that did not stop: %s", strings.Join(stuck, ", ")))
	}
	if cancelled > 0 {
		errs = append(errs, fmt.Errorf("the drain ran out; requests or jobs cancelled: %d", cancelled))
	}
	return errors.Join(errs...)
}

// limitJobsAfter cancels jobs once ctx has been over for the drain's limit. The
// drain itself cannot, while a start-up step or a command waits for such a job.
func (a *App) limitJobsAfter(ctx context.Context) (stop func()) {
	waiting, stop := context.WithCancel(context.Background())
	go func() {
		select {
		case <-ctx.Done():
		case <-waiting.Done():
			return
		}
		select {
		case <-time.After(a.settings.drainTimeout):
			a.lifecycle.cancelWork(errShuttingDown)
		case <-waiting.Done():
		}
	}()
	return stop
}

const pollInterval = 2 * time.Millisecond

// waitFor polls, so that serving a request costs no more than a counter.
func waitFor(ctx context.Context, done func() bool) {
	for !done() && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
}

func (a *App) stopComponents(ctx context.Context) error {
	var errs []error
	for _, c := range slices.Backward(snapshot(&a.lifecycle, &a.lifecycle.components)) {
		if !c.started.Swap(false) {
			continue
		}
		if err := a.cleanUp(ctx, c.Stop); err != nil {
			errs = append(errs, fmt.Errorf("stopping %s: %w", c.name, err))
		}
	}
	return errors.Join(errs...)
}

// cleanUp gives up on a step that ignores the end of ctx, so that the later
// ones, and the log's flush, still happen.
func (a *App) cleanUp(ctx context.Context, step func(context.Context) error) error {
	result := a.goStep(ctx, step)
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-result:
		return err
	case <-time.After(cancelGrace):
		return errors.New("it did not return in time")
	}
}

// onDrain runs end as the drain begins. The func that it returns undoes that
// or, if it is too late, waits for end and reports that it ran.
func (l *lifecycle) onDrain(end func()) (undo func() (ran bool)) {
	ended := make(chan struct{})
	stop := context.AfterFunc(l.serving, func() {
		defer close(ended)
		end()
	})
	return func() bool {
		if stop() {
			return false
		}
		<-ended
		return true
	}
}
