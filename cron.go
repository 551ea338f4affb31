package zero

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/robfig/cron/v3"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/service"
)

// A Job is one run of a cron job, and its context. It is cancelled if it
// outlasts the drain at shutdown.
type Job struct {
	context.Context
	app *App
	log *zap.Logger
}

// CorrelationID returns the ID that is on this run's log lines and calls.
func (j *Job) CorrelationID() string { return correlation.From(j).ID }

// Logger returns a logger whose lines carry the correlation ID and the job's name.
func (j *Job) Logger() *zap.Logger { return j.log }

// GetService returns a registered service's client, as [App.GetService] does.
func (j *Job) GetService(name string) *service.Client { return j.app.GetService(name) }

type cronTable struct {
	jobs      []cronJob
	durations *prometheus.HistogramVec
	started   atomic.Bool
	running   atomic.Int64 // runs under way
}

type cronJob struct {
	name     string
	schedule cron.Schedule
	run      func(*Job) error
}

// AddCronJob runs job on schedule while the app runs. A schedule has five
// fields, or six with seconds first, and may start with CRON_TZ=Europe/Berlin;
// @hourly and @every 90s work too. A run that falls due while the last is still
// going is skipped. An error or a panic is logged and counted.
func (a *App) AddCronJob(schedule, name string, job func(*Job) error) error {
	parsed, err := parseSchedule(schedule)
	switch {
	case err != nil:
		return fmt.Errorf("cron job %q: its schedule: %w", name, err)
	case name == "" || !utf8.ValidString(name) || job == nil:
		return fmt.Errorf("cron job %q: it needs a name and a func", name)
	case slices.ContainsFunc(a.cron.jobs, func(other cronJob) bool { return other.name == name }):
		return fmt.Errorf("cron job %q: the name is taken", name)
	case a.cron.started.Load():
		return fmt.Errorf("cron job %q: the app is already running", name)
	}
	if a.cron.durations == nil {
		a.cron.durations = prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "app_cron_job_seconds", Help: "Seconds that runs of cron jobs took.", Buckets: []float64{.1, 1, 10, 60, 600, 3600},
		}, []string{"name", "result"})
		a.Metrics.MustRegister(a.cron.durations)
	}
	a.cron.durations.WithLabelValues(name, "failure") // present from 0, so that the first one shows as a rise
	a.cron.jobs = append(a.cron.jobs, cronJob{name, parsed, job})
	return nil
}

func parseSchedule(text string) (cron.Schedule, error) {
	fields := strings.Fields(text)
	if len(fields) == 1 && strings.Contains(text, "TZ=") { // on which the parser panics
		return nil, errors.New("it has only a time zone")
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	schedule, err := parser.Parse(strings.Join(fields, " "))
	if every, ok := schedule.(cron.ConstantDelaySchedule); ok { // which the parser rounds without a word
		if asked, _ := time.ParseDuration(fields[len(fields)-1]); asked != every.Delay {
			return nil, errors.New("@every takes whole seconds, and at least one")
		}
	}
	if err == nil && schedule.Next(time.Now()).IsZero() {
		return nil, errors.New("it never falls due")
	}
	return schedule, err
}

func (a *App) startCron() {
	a.cron.started.Store(true)
	for _, job := range a.cron.jobs {
		go a.keepSchedule(job)
	}
}

func (a *App) keepSchedule(job cronJob) {
	stopping := a.lifecycle.streams
	for due := job.schedule.Next(time.Now()); !due.IsZero(); {
		select {
		case <-time.After(time.Until(due)):
		case <-stopping.Done():
			return
		}
		a.cron.running.Add(1) // first, so that the drain sees every run that the next line lets through
		// The clock may have been set back during the wait.
		if stopping.Err() == nil && time.Until(due) <= 0 {
			a.runJob(job)
			due = job.schedule.Next(time.Now())
		}
		a.cron.running.Add(-1)
	}
}

func (a *App) runJob(job cronJob) {
	ctx, cancel := context.WithCancel(correlation.With(a.lifecycle.work, ""))
	defer cancel()
	span := trace.SpanFromContext(ctx) // does nothing
	if a.tracer != nil {
		ctx, span = a.tracer.Start(ctx, job.name)
	}
	defer span.End()
	run := &Job{Context: ctx, app: a, log: a.log.For(correlation.From(ctx).ID).With(zap.String("job", job.name))}

	start, result := time.Now(), "success"
	err := panics.CatchAndLog(run.log, func() error { return job.run(run) })
	took := time.Since(start)
	if err == nil {
		run.log.Info("ran a cron job", zap.Duration("took", took))
	} else {
		result = "failure"
		span.SetStatus(codes.Error, "")
		run.log.Error("a cron job failed", zap.Duration("took", took), zap.Error(err))
	}
	a.cron.durations.WithLabelValues(job.name, result).Observe(took.Seconds())
}
