package zero

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
)

const (
	minRestartWait = 100 * time.Millisecond
	// maxRestartWait is also how long a worker must run for its backoff to start over.
	maxRestartWait = 30 * time.Second
)

type worker struct {
	name     string
	run      func(*Job) error
	failures prometheus.Counter
	running  atomic.Bool
}

// AddWorker runs run on a goroutine of its own while the app serves. Its job
// ends when the drain begins, and the drain waits for it to return. After an
// error or a panic it is logged, counted and restarted, with a wait that doubles
// from 0.1 to 30 s. A worker that returns nil has finished.
//
// A worker has no span. Give each unit of its work to [App.RunAsJob].
//
// AddWorker refuses a name that is taken, and an app that is shutting down.
func (a *App) AddWorker(name string, run func(*Job) error) error {
	l := &a.lifecycle
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	switch {
	case !validName(name) || run == nil:
		err = errNoNameOrFunc
	case slices.ContainsFunc(l.workers, func(other *worker) bool { return other.name == name }):
		err = errNameTaken
	case l.phase >= stopping:
		err = errShuttingDown
	}
	if err != nil {
		return fmt.Errorf("worker %q: %w", name, err)
	}
	w := &worker{name: name, run: run, failures: a.workerFailures.WithLabelValues(name)}
	l.workers = append(l.workers, w)
	if l.phase == running {
		a.startWorker(w)
	}
	return nil
}

func (a *App) startWorkers() {
	l := &a.lifecycle
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase = running
	for _, w := range l.workers {
		a.startWorker(w)
	}
}

func (a *App) startWorker(w *worker) {
	w.running.Store(true)
	go func() {
		defer w.running.Store(false)
		a.supervise(a.lifecycle.serving, w)
	}()
}

func (a *App) supervise(ctx context.Context, w *worker) {
	for failures := 1; ; failures++ {
		attempt, cancel := context.WithCancel(ctx)
		job, start := a.newJob(attempt, w.name), time.Now()
		err := <-goRun(func() error { return job.run(w.run) })
		cancel() // so that what this run started ends before the next begins
		if err == nil || ctx.Err() != nil && errors.Is(err, context.Canceled) {
			return
		}
		w.failures.Inc()
		if ctx.Err() != nil {
			job.Logger().Error("a worker failed as it stopped", zap.Error(err))
			return
		}
		if time.Since(start) >= maxRestartWait {
			failures = 1
		}
		wait := delay.Backoff(minRestartWait, maxRestartWait, failures)
		job.Logger().Error("a worker failed", zap.Error(err), zap.Duration("restart_in", wait.Round(time.Millisecond)))
		if delay.Sleep(ctx, wait) != nil {
			return
		}
	}
}

func (l *lifecycle) runningWorkers() (names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.workers {
		if w.running.Load() {
			names = append(names, w.name)
		}
	}
	return names
}
