package zero

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/panics"
)

const (
	// unwindTime is how long cancelled handlers and jobs get to return and be logged.
	unwindTime = time.Second
	// leastHookTime is what the shutdown hooks get however short the drain is.
	leastHookTime = 5 * time.Second
)

var errShuttingDown = errors.New("the app is shutting down")

type lifecycle struct {
	mu                    sync.Mutex
	onStartup, onShutdown []func(context.Context) error
	used, over            bool

	// closing asks each client to take its next request elsewhere.
	closing atomic.Bool
	// streams ends WebSockets, event streams and the cron schedule as the drain begins.
	streams    context.Context
	endStreams context.CancelFunc
	// work cancels the requests and jobs that outlast the drain.
	work       context.Context
	cancelWork context.CancelCauseFunc
}

func (l *lifecycle) init() {
	l.streams, l.endStreams = context.WithCancel(context.Background())
	l.work, l.cancelWork = context.WithCancelCause(context.Background())
}

// whenStreamsEnd runs end as the drain begins. The func that it returns undoes
// that or, if it is too late, waits for end and reports that it ran.
func (l *lifecycle) whenStreamsEnd(end func()) (undo func() (ran bool)) {
	ended := make(chan struct{})
	stop := context.AfterFunc(l.streams, func() {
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

// OnStartup adds a hook that runs, in order, before the port opens. Its error
// stops the app, and the shutdown hooks run.
func (a *App) OnStartup(hook func(context.Context) error) {
	a.lifecycle.mu.Lock()
	defer a.lifecycle.mu.Unlock()
	a.lifecycle.onStartup = append(a.lifecycle.onStartup, hook)
}

// OnShutdown adds a hook that runs after the drain, the last added first, while
// services can still be called. Each runs even if another fails.
func (a *App) OnShutdown(hook func(context.Context) error) {
	a.lifecycle.mu.Lock()
	defer a.lifecycle.mu.Unlock()
	a.lifecycle.onShutdown = append(a.lifecycle.onShutdown, hook)
}

// Run is [App.RunContext] until SIGINT or SIGTERM. A second signal ends the
// process at once.
func (a *App) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return a.RunContext(ctx)
}

// RunContext serves until ctx ends. It then turns health DOWN, lets requests
// and jobs finish, runs the shutdown hooks, closes the clients, and flushes logs
// and traces. If the drain runs out, it cancels the rest and returns an error
// with their count. An App runs once.
func (a *App) RunContext(ctx context.Context) error {
	if !a.lifecycle.begin() {
		return errors.New("zero: the app has already been run or closed")
	}
	a.Logger.Info(fmt.Sprintf("starting %s %s", a.settings.name, a.settings.version), zap.Int("pid", os.Getpid()))
	defer runtime.KeepAlive(reserveHeap())
	servers, err := a.start(ctx)
	if err == nil {
		select {
		case <-ctx.Done():
			a.Logger.Info("shutting down")
			a.health.Drain()
			time.Sleep(a.settings.shutdownDelay)
		case err = <-servers.failed:
		}
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.settings.drainTimeout)
	defer cancel()
	if err = errors.Join(err, a.stop(drain, servers)); err != nil {
		return fmt.Errorf("zero: %w", err)
	}
	return nil
}

// Close releases an App that was never run, such as one used as an
// http.Handler, as [App.RunContext] does when it stops; ctx limits the drain.
// It does nothing to an App that has stopped.
func (a *App) Close(ctx context.Context) error {
	l := &a.lifecycle
	if l.begin() {
		return a.stop(ctx, nil)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.over {
		return errors.New("zero: the app is running; end the context of RunContext to stop it")
	}
	return nil
}

func (l *lifecycle) begin() (first bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, l.used = !l.used, true
	return first
}

func (l *lifecycle) hooks(list *[]func(context.Context) error) []func(context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(*list)
}

func (a *App) start(ctx context.Context) (*servers, error) {
	for i, hook := range a.lifecycle.hooks(&a.lifecycle.onStartup) {
		if err := panics.CatchAndLog(a.Logger, func() error { return hook(ctx) }); err != nil {
			return nil, fmt.Errorf("start-up hook %d: %w", i+1, err)
		}
	}
	a.services.WarnOfStrayKeys()
	if err := panics.CatchAndLog(a.Logger, func() error { a.routes.chain(); return nil }); err != nil {
		return nil, fmt.Errorf("setting up middleware: %w", err)
	}
	servers, err := a.listen()
	if err == nil {
		a.startCron()
	}
	return servers, err
}

// stop may be given no servers.
func (a *App) stop(drain context.Context, servers *servers) error {
	l := &a.lifecycle
	errs := []error{a.drain(drain, servers)}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(drain), max(a.settings.drainTimeout, leastHookTime))
	defer cancel()
	for i, hook := range slices.Backward(l.hooks(&l.onShutdown)) {
		if err := panics.CatchAndLog(a.Logger, func() error { return hook(ctx) }); err != nil {
			errs = append(errs, fmt.Errorf("shutdown hook %d: %w", i+1, err))
		}
	}
	if servers != nil {
		a.Logger.Info("stopped")
	}
	errs = append(errs, a.release(ctx))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.over = true
	return errors.Join(errs...)
}

func (a *App) drain(ctx context.Context, servers *servers) (err error) {
	l := &a.lifecycle
	a.health.Drain()
	l.closing.Store(true)
	l.endStreams()
	if servers != nil {
		defer servers.close()
		servers.main.Shutdown(ctx)
	}
	busy := func() int64 { return a.inFlight.Load() + a.cron.running.Load() }
	waitFor(ctx, func() bool { return busy() == 0 })
	if left := busy(); left > 0 {
		err = fmt.Errorf("the drain ran out; requests or jobs cancelled: %d", left)
	}
	l.cancelWork(errShuttingDown)
	unwind, cancel := context.WithTimeout(context.WithoutCancel(ctx), unwindTime)
	defer cancel()
	waitFor(unwind, func() bool { return busy() == 0 && (servers == nil || servers.main.OpenConns() == 0) })
	return err
}

// waitFor polls, so that serving a request costs no more than a counter.
func waitFor(ctx context.Context, done func() bool) {
	for !done() && ctx.Err() == nil {
		time.Sleep(2 * time.Millisecond)
	}
}
