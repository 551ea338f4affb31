package zero_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// worksForAnHour returns early if it is cancelled.
func worksForAnHour(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Hour):
		return nil
	}
}

func TestAJobOfAStartUpHookCannotHoldTheAppPastTheDrainsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, took, err := runFor(t, time.Second, env{"SHUTDOWN_DRAIN_TIMEOUT_MS": "5000"}, func(app *zero.App) {
			must(t, app.AddCronJob("@daily", "warm", func(job *zero.Job) error { return worksForAnHour(job) }))
			app.OnStartup(func(ctx context.Context) error { return app.RunCronJob(ctx, "warm") })
		})
		if took != 5*time.Second || !errors.Is(err, context.Canceled) {
			t.Errorf("the app stopped after %s with %v", took, err)
		}
	})
}

func TestCloseInterruptsStartAndStopsWhatHadStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, log, result := zerotest.NewApp(t, nil), new(eventLog), make(chan error)
		addComponents(t, app.App, recordedComponent{name: "a", log: log}, recordedComponent{name: "b", log: log, start: worksForAnHour})
		must(t, app.AddWorker("worker", func(job *zero.Job) error { return log.hook("worker")(job) }))
		go func() { result <- app.App.Start(context.Background()) }()
		synctest.Wait()
		if err := app.Close(t.Context()); err != nil {
			t.Error(err)
		}
		wantError(t, <-result, "starting b")
		log.want(t, "start a", "start b", "stop a")
	})
}

func TestUsePanicsOnceItWouldBeIgnored(t *testing.T) {
	t.Parallel()
	app := zerotest.NewApp(t, nil)
	app.Start()
	defer func() {
		if recover() == nil {
			t.Error("Use took middleware that would never run")
		}
	}()
	app.Use(marks("late"))
}
