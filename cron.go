package zero

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/schedule"
)

// ErrSkipped is what a cron job's run returns if it chose to do nothing, as when
// another replica has the run. It is counted apart from success and failure.
var ErrSkipped = errors.New("the run was skipped")

// A CronJob is what a [CronOption] sees of a job that is being added.
type CronJob struct {
	Name string
	// Interval is true of an @every schedule, whose due times differ among replicas.
	Interval bool
	// Run is one run, for the time at which it fell due. An option may wrap it.
	Run func(job *Job, due time.Time) error
}

// A CronOption changes a cron job, or refuses it with an error.
type CronOption func(*CronJob) error

type cronEntry struct {
	name     string
	schedule schedule.Schedule
	run      func(job *Job, due time.Time) error
	running  sync.Mutex
}

// AddCronJob runs job on a schedule while the app runs. A schedule has five
// fields, or six with seconds first, and may start with CRON_TZ=Europe/Berlin;
// @hourly and @every 90s work too. A run that falls due while the last is still
// going is skipped. An error or a panic is logged and counted.
func (a *App) AddCronJob(spec, name string, job func(*Job) error, opts ...CronOption) error {
	entry, err := newCronEntry(spec, name, job, opts)
	if err == nil {
		err = a.lifecycle.addCronEntry(entry)
	}
	if err != nil {
		return fmt.Errorf("cron job %q: %w", name, err)
	}
	a.cronDurations.WithLabelValues(name, "failure") // present from 0, so that the first one shows as a rise
	return nil
}

func newCronEntry(spec, name string, run func(*Job) error, opts []CronOption) (*cronEntry, error) {
	parsed, err := schedule.Parse(spec)
	if err != nil {
		return nil, fmt.Errorf("its schedule: %w", err)
	}
	if !validName(name) || run == nil {
		return nil, errNoNameOrFunc
	}
	job := CronJob{Name: name, Interval: parsed.IsInterval(), Run: func(job *Job, _ time.Time) error { return run(job) }}
	for _, opt := range opts {
		if err := opt(&job); err != nil {
			return nil, err
		}
	}
	return &cronEntry{name: name, schedule: parsed, run: job.Run}, nil
}

func (l *lifecycle) addCronEntry(entry *cronEntry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case slices.ContainsFunc(l.cron, func(other *cronEntry) bool { return other.name == entry.name }):
		return errNameTaken
	case l.phase > runningHooks:
		return errAlreadyRunning
	}
	l.cron = append(l.cron, entry)
	return nil
}

// startCron gives each job a worker that keeps its schedule.
func (a *App) startCron() error {
	var errs []error
	for _, entry := range snapshot(&a.lifecycle, &a.lifecycle.cron) {
		errs = append(errs, a.AddWorker("cron "+entry.name, func(worker *Job) error {
			a.runOnSchedule(worker, entry)
			return nil
		}))
	}
	return errors.Join(errs...)
}

func (a *App) runOnSchedule(ctx context.Context, entry *cronEntry) {
	for due := entry.schedule.Next(time.Now()); !due.IsZero(); {
		// A timer misses a step of the clock and a machine's sleep, so look again now and then.
		if delay.Sleep(ctx, min(time.Until(due), time.Minute)) != nil {
			return
		}
		if time.Until(due) <= 0 {
			_ = a.runCronEntry(context.Background(), entry, due) // it is logged and counted
			// From due at the earliest, so that a clock set back during the run repeats nothing.
			due = entry.schedule.Next(due.Add(max(0, time.Since(due))))
		}
	}
}

// RunCronJob runs the named cron job once, as if it were due now, and returns
// its error. It first waits for a run that is under way. It suits a command or a test.
func (a *App) RunCronJob(ctx context.Context, name string) error {
	for _, entry := range snapshot(&a.lifecycle, &a.lifecycle.cron) {
		if entry.name == name {
			return a.runCronEntry(ctx, entry, time.Now())
		}
	}
	return fmt.Errorf("zero: there is no cron job %q", name)
}

func (a *App) runCronEntry(ctx context.Context, entry *cronEntry, due time.Time) error {
	entry.running.Lock()
	defer entry.running.Unlock()
	return a.RunAsJob(ctx, entry.name, func(job *Job) error {
		start := time.Now()
		err := <-goRun(func() error { return job.run(func(job *Job) error { return entry.run(job, due) }) })
		took, result := time.Since(start), "success"
		switch {
		case err == nil:
			job.Logger().Info("ran a cron job", zap.Duration("took", took))
		case errors.Is(err, ErrSkipped):
			result = "skipped"
			job.Logger().Debug("skipped a cron job", zap.Error(err))
		default:
			result = "failure"
			job.Logger().Error("a cron job failed", zap.Duration("took", took), zap.Error(err))
		}
		a.cronDurations.WithLabelValues(entry.name, result).Observe(took.Seconds())
		return err
	})
}
