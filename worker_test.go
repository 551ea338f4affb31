package zero_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// runFor runs an App with no socket on synctest's clock, and returns how long it took to stop.
func runFor(t *testing.T, d time.Duration, settings env, add func(*zero.App)) (app *zerotest.App, stopTime time.Duration, err error) {
	app = zerotest.NewApp(t, settings, zero.WithListener(newMemoryListener()))
	add(app.App)
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	end := time.Now().Add(d)
	err = app.RunContext(ctx)
	return app, time.Since(end).Round(100 * time.Millisecond), err
}

func TestAFailingWorkerIsLoggedCountedAndRestartedWithBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var waits []time.Duration
		ended, finished := time.Now(), 0
		app, _, err := runFor(t, time.Hour, nil, func(app *zero.App) {
			must(t, app.AddWorker("once", func(*zero.Job) error { finished++; return nil }))
			must(t, app.AddWorker("indexer", func(job *zero.Job) error {
				waits = append(waits, time.Since(ended))
				defer func() { ended = time.Now() }()
				switch len(waits) {
				case 1:
					panic("oops")
				case 12:
					time.Sleep(time.Minute) // a long run starts the backoff over
				case 13:
					<-job.Done()
					return job.Err()
				}
				return errors.New("broken")
			}))
		})
		must(t, err)
		for i, limit := range []time.Duration{0, 100, 200, 400, 800, 1600, 3200, 6400, 12800, 25600, 30000, 30000, 100} {
			if limit *= time.Millisecond; waits[i] > limit || waits[i] < limit*4/5 {
				t.Errorf("run %d began after %s, want up to %s", i+1, waits[i], limit)
			}
		}
		if logs := app.Logs(); finished != 1 || linesWith(logs, "panic: oops", "stack", `"job":"indexer"`) == nil || len(linesWith(logs, "a worker failed")) != 12 {
			t.Errorf("the worker that finished ran %d times, or the log is wrong", finished)
		}
		want := []string{`app_worker_failures_total{name="indexer"} 12`, `app_worker_failures_total{name="once"} 0`}
		if page := app.Call("GET", "/metrics", nil).Body; !holdsAll(page, want) {
			t.Errorf("the metrics are %q", linesWith(page, "app_worker"))
		}
	})
}

func TestTheDrainWaitsForAWorkerAndItsJobOutlivesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log := new(eventLog)
		_, took, err := runFor(t, time.Minute, nil, func(app *zero.App) {
			addComponents(t, app, recordedComponent{name: "db", log: log})
			must(t, app.AddWorker("consumer", func(worker *zero.Job) error {
				defer log.add("worker")
				return app.RunAsJob(worker, "message", func(job *zero.Job) error {
					<-worker.Done()
					time.Sleep(7 * time.Second)
					log.add("job")
					return job.Err()
				})
			}))
		})
		if log.want(t, "start db", "job", "worker", "stop db"); err != nil || took != 7*time.Second {
			t.Errorf("the app stopped after %s with %v", took, err)
		}
	})
}

func TestAStuckWorkerCannotHoldTheAppPastTheDrainsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never, log := make(chan struct{}), new(eventLog)
		defer close(never)
		app, took, err := runFor(t, time.Minute, env{"SHUTDOWN_DRAIN_TIMEOUT_MS": "4000"}, func(app *zero.App) {
			addComponents(t, app, recordedComponent{name: "db", log: log})
			must(t, app.AddWorker("stuck", func(*zero.Job) error { <-never; return nil }))
			must(t, app.AddWorker("prompt", func(job *zero.Job) error { <-job.Done(); return job.Err() }))
		})
		if wantError(t, err, "workers that did not stop: stuck"); took != 4*time.Second || strings.Contains(err.Error(), "prompt") {
			t.Errorf("the app stopped after %s with %v", took, err)
		}
		log.want(t, "start db", "stop db")
		wantError(t, app.AddWorker("late", func(*zero.Job) error { return nil }), "shutting down")
	})
}

func TestAWorkerAddedToARunningAppStartsAtOnce(t *testing.T) {
	t.Parallel()
	app, ids := zerotest.NewApp(t, nil), make(chan string, 1)
	app.Start()
	run := func(job *zero.Job) error { ids <- job.CorrelationID(); return nil }
	must(t, app.AddWorker("late", run))
	if receive(t, ids) == "" {
		t.Error("the worker has no correlation ID")
	}
	wantError(t, app.AddWorker("late", run), "taken")
	wantError(t, app.AddWorker("", run), "name")
	wantError(t, app.AddWorker("idle", nil), "func")
}

func TestAJobHasItsCorrelationIDItsSpanAndItsPanicRecovered(t *testing.T) {
	t.Parallel()
	url, received := collector(t)
	// The shutdown's own export is under test. Its time limit stands still while it waits for the network.
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, env{"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_BSP_SCHEDULE_DELAY": "3600000"}, nil)
		ctx, parent := app.TracerProvider().Tracer("test").Start(service.WithCorrelationID(t.Context(), "order-7"), "publish")
		err := app.RunAsJob(ctx, "handle", func(job *zero.Job) error { panic(job.CorrelationID()) }, trace.WithSpanKind(trace.SpanKindConsumer))
		parent.End()
		wantError(t, err, "panic: order-7")
		app.logged("order-7", `"job":"handle"`, "worker_test.go")
		must(t, app.stop())
		spans := received()
		if len(spans) != 2 || spans[0].Name != "handle" || spans[0].Kind != tracepb.Span_SPAN_KIND_CONSUMER ||
			spans[0].Status.Code != tracepb.Status_STATUS_CODE_ERROR || string(spans[0].ParentSpanId) != string(spans[1].SpanId) {
			t.Errorf("the spans are %v", spans)
		}
		if _, span := zerotest.NewApp(t, nil).TracerProvider().Tracer("test").Start(t.Context(), "unseen"); span.IsRecording() {
			t.Error("an app that exports nothing records a span")
		}
	})
}

func TestAShutdownWaitsForWorkThatAHandlerLeftRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, id := zerotest.NewApp(t, nil), ""
		app.Post("/", func(ctx *zero.Context) error {
			ctx.Go("receipt", func(job *zero.Job) error {
				time.Sleep(time.Minute)
				id = job.CorrelationID()
				return errors.Join(job.Err(), errors.New("no printer"))
			})
			return nil
		})
		app.Call("POST", "/", nil, zerotest.Header("X-Correlation-ID", "order-7"))
		must(t, app.Close(t.Context()))
		if id != "order-7" || linesWith(app.Logs(), "order-7", "a job failed", `"error":"no printer"`) == nil {
			t.Errorf("the job had the ID %q, or its error is not in the log", id)
		}
	})
}
