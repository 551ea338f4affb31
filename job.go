package zero

import (
	"context"
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/service"
)

var (
	errNameTaken      = errors.New("the name is taken")
	errAlreadyRunning = errors.New("the app is already running")
	errNoNameOrFunc   = errors.New("it needs a name and a func")
)

// A Job is work that belongs to no request, and its context: a run of a cron
// job, a worker, a command, or a call of [App.RunAsJob].
type Job struct {
	context.Context
	app  *App
	name string
}

// CorrelationID returns the ID that is on this job's log lines and calls.
func (j *Job) CorrelationID() string { return correlation.From(j).ID }

// Logger returns a logger whose lines carry the correlation ID and the job's name.
func (j *Job) Logger() *zap.Logger {
	return j.app.log.For(j.CorrelationID()).With(zap.String("job", j.name))
}

// GetService returns a registered service's client, as [App.GetService] does.
func (j *Job) GetService(name string) *service.Client { return j.app.GetService(name) }

// RunAsJob runs one unit of work, such as the handling of a message, and returns
// its error. A panic is logged with its stack and becomes an error. The job has
// a span, made with opts.
//
// The job takes only values from ctx: its parent span, and its correlation ID if
// it has one. It does not end with ctx, so it may outlive a worker's context.
// The drain waits for it, and cancels it only on running out.
func (a *App) RunAsJob(ctx context.Context, name string, run func(*Job) error, opts ...trace.SpanStartOption) error {
	a.lifecycle.jobs.Add(1)
	defer a.lifecycle.jobs.Add(-1)
	ctx, cancel := context.WithCancel(withValues{a.lifecycle.work, context.WithoutCancel(ctx)})
	defer cancel()
	return a.runTraced(ctx, name, run, opts...)
}

// Go runs work that must finish on a goroutine of its own, as a job with this
// request's correlation ID and trace. The job outlives the request, and a
// shutdown waits for it. Its error or panic is logged.
func (c *Context) Go(name string, run func(*Job) error) {
	a := c.state.app
	a.lifecycle.jobs.Add(1) // now, so that a drain cannot slip in before the goroutine runs
	go func() {
		defer a.lifecycle.jobs.Add(-1)
		if err := a.RunAsJob(c, name, run); err != nil {
			c.Logger().Error("a job failed", zap.String("job", name), zap.Error(err))
		}
	}()
}

// withValues ends with its Context, and has the values of another.
type withValues struct {
	context.Context
	values context.Context
}

func (c withValues) Value(key any) any {
	if value := c.values.Value(key); value != nil {
		return value
	}
	return c.Context.Value(key)
}

func (a *App) runTraced(ctx context.Context, name string, run func(*Job) error, opts ...trace.SpanStartOption) error {
	if a.jobTracer == nil {
		return a.newJob(ctx, name).run(run)
	}
	ctx, span := a.jobTracer.Start(ctx, name, opts...)
	defer span.End()
	err := a.newJob(ctx, name).run(run)
	if err != nil && !errors.Is(err, ErrSkipped) {
		span.SetStatus(codes.Error, "")
	}
	return err
}

func (a *App) newJob(ctx context.Context, name string) *Job {
	if correlation.From(ctx) == nil {
		ctx = correlation.With(ctx, "")
	}
	return &Job{Context: ctx, app: a, name: name}
}

func (j *Job) run(run func(*Job) error) error {
	err := panics.Catch(func() error { return run(j) })
	if p, ok := errors.AsType[*panics.Error](err); ok {
		p.Log(j.Logger())
	}
	return err
}

// validName reports whether name can stand in a log line and a metric's label.
func validName(name string) bool {
	return name != "" && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}
