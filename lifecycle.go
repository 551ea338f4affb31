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

var (
	errAlreadyUsed = errors.New("zero: the app has already been run or closed")
	errInterrupted = errors.New("the app was told to stop during start-up")
)

// A phase is how far an App is through its life. It only rises.
type phase int

const (
	notStarted phase = iota
	startingComponents
	runningHooks
	running
	stopping
	stopped
)

type lifecycle struct {
	mu                    sync.Mutex
	phase                 phase
	closable              bool   // Start began the app, so Close is what stops it
	command               string // that is running
	components            []*component
	onStartup, onShutdown []func(context.Context) error
	workers               []*worker
	cron                  []*cronEntry
	commands              []command

	startReturned atomic.Bool
	jobs          atomic.Int64 // that are under way
	// closing asks each client to take its next request elsewhere.
	closing atomic.Bool
	// serving ends workers, WebSockets and event streams as the drain begins.
	serving    context.Context
	endServing context.CancelFunc
	// work cancels the requests and jobs that outlast the drain.
	work       context.Context
	cancelWork context.CancelCauseFunc
}

func (l *lifecycle) init() {
	l.serving, l.endServing = context.WithCancel(context.Background())
	l.work, l.cancelWork = context.WithCancelCause(context.Background())
}

// begin reports whether the app had yet to be started or closed.
func (l *lifecycle) begin(command string, closable bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.phase != notStarted {
		return false
	}
	l.phase, l.command, l.closable = startingComponents, command, closable
	return true
}

func (l *lifecycle) enter(next phase) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase = next
}

// snapshot copies one of l's lists.
func snapshot[T any](l *lifecycle, list *[]T) []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(*list)
}

// OnStartup adds a hook that runs, in order, after the components have started
// and before the port opens. Its error stops the app, and the shutdown hooks run.
func (a *App) OnStartup(hook func(context.Context) error) {
	a.lifecycle.mu.Lock()
	defer a.lifecycle.mu.Unlock()
	a.lifecycle.onStartup = append(a.lifecycle.onStartup, hook)
}

// Run is [App.RunContext] until SIGINT or SIGTERM. A second signal ends the
// process at once.
//
// If the app has commands and the program's first argument is no flag, Run runs
// the command of that name instead; see [App.AddCommand].
func (a *App) Run() error {
	catchSIGPIPE() // the log's writer may wrap standard output
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if args := os.Args[min(1, len(os.Args)):]; a.namesCommand(args) {
		return a.runCommand(ctx, args[0], args[1:])
	}
	return a.RunContext(ctx)
}

// RunContext starts the components, runs the start-up hooks, opens the port,
// starts workers and cron jobs, and serves until ctx ends.
//
// It then turns health DOWN, lets requests, jobs and workers finish, runs the
// shutdown hooks, stops the components, closes the clients, and flushes logs and
// traces. If the drain runs out, it cancels the rest and returns an error with
// their count. An App runs once.
func (a *App) RunContext(ctx context.Context) error {
	if !a.lifecycle.begin("", false) {
		return errAlreadyUsed
	}
	a.Logger.Info(fmt.Sprintf("starting %s %s", a.settings.name, a.settings.version), zap.Int("pid", os.Getpid()))
	defer runtime.KeepAlive(reserveHeap())
	servers, err := a.serve(ctx)
	if errors.Is(err, errInterrupted) {
		a.Logger.Info("shutting down before start-up has finished")
		err = nil
	}
	if err = errors.Join(err, a.stopWithinLimit(ctx, servers)); err != nil {
		return fmt.Errorf("zero: %w", err)
	}
	return nil
}

// serve returns when it is time to drain. Its servers are nil if the port never opened.
func (a *App) serve(ctx context.Context) (*servers, error) {
	if err := a.prepare(ctx); err != nil {
		return nil, err
	}
	servers, err := a.listen()
	if err != nil {
		return nil, err
	}
	a.startWorkers()
	if err := a.startCron(); err != nil {
		return servers, err
	}
	select {
	case err := <-servers.failed:
		return servers, err
	case <-ctx.Done():
	}
	a.Logger.Info("shutting down")
	a.health.Drain()
	time.Sleep(a.settings.shutdownDelay)
	return servers, nil
}

// Start is for an App that is used as an http.Handler. It starts the components,
// runs the start-up hooks and starts the workers, but opens no port and runs no
// cron job. Follow it with [App.Close], even if it fails.
func (a *App) Start(ctx context.Context) error {
	l := &a.lifecycle
	if !l.begin("", true) {
		return errAlreadyUsed
	}
	defer l.startReturned.Store(true)
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(l.serving, cancel)
	if err := a.prepare(ctx); err != nil {
		return fmt.Errorf("zero: %w", err)
	}
	a.startWorkers()
	return nil
}

// prepare does all that comes before the port opens.
func (a *App) prepare(ctx context.Context) error {
	defer a.limitJobsAfter(ctx)()
	if err := a.startComponents(ctx); err != nil {
		return err
	}
	for i, hook := range snapshot(&a.lifecycle, &a.lifecycle.onStartup) {
		if err := <-a.goStep(ctx, hook); err != nil {
			return fmt.Errorf("start-up hook %d: %w", i+1, err)
		}
		if ctx.Err() != nil {
			return errInterrupted
		}
	}
	a.services.WarnOfStrayKeys()
	if err := panics.CatchAndLog(a.Logger, func() error { a.routes.chain(); return nil }); err != nil {
		return fmt.Errorf("setting up middleware: %w", err)
	}
	return errors.Join(a.validateRoutePermissions(), a.checkOpenAPI())
}

func (a *App) startComponents(ctx context.Context) error {
	for c := a.lifecycle.nextComponent(); c != nil; c = a.lifecycle.nextComponent() {
		if err := a.startComponent(ctx, c); err != nil {
			return fmt.Errorf("starting %s: %w", c.name, err)
		}
		if ctx.Err() != nil {
			return errInterrupted
		}
	}
	return nil
}

func (a *App) startComponent(ctx context.Context, c *component) error {
	err := <-a.goStep(ctx, c.Start)
	c.started.Store(err == nil)
	return err
}
