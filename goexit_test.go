package zero_test

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// exits does what t.Fatal does.
func exits(context.Context) error { runtime.Goexit(); return nil }

func TestAWorkerOrCronJobThatEndsItsGoroutineRunsAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		workerRuns, cronRuns := 0, 0
		app, _, err := runFor(t, 3500*time.Millisecond, nil, func(app *zero.App) {
			must(t, app.AddWorker("indexer", func(job *zero.Job) error {
				if workerRuns++; workerRuns > 1 {
					return nil
				}
				return exits(job)
			}))
			must(t, app.AddCronJob("@every 1s", "sweep", func(job *zero.Job) error { cronRuns++; return exits(job) }))
		})
		must(t, err)
		if logs := app.Logs(); workerRuns != 2 || cronRuns != 3 || linesWith(logs, "a worker failed", "Goexit") == nil || len(linesWith(logs, "a cron job failed", "Goexit")) != 3 {
			t.Errorf("the worker ran %d times and the cron job %d, or the log is wrong", workerRuns, cronRuns)
		}
	})
}

func TestAStartUpStepThatEndsItsGoroutineFailsStartUp(t *testing.T) {
	t.Parallel()
	for name, add := range map[string]func(*zero.App){
		"start-up hook 1": func(app *zero.App) { app.OnStartup(exits) },
		"starting b": func(app *zero.App) {
			addComponents(t, app, recordedComponent{name: "b", log: new(eventLog), start: exits})
		},
	} {
		app, log, result := zerotest.NewApp(t, nil), new(eventLog), make(chan error, 1)
		addComponents(t, app.App, recordedComponent{name: "a", log: log})
		add(app.App)
		go func() {
			defer close(result)
			result <- app.App.Start(t.Context())
		}()
		wantError(t, receive(t, result), name, "Goexit")
		must(t, app.Close(t.Context()))
		log.want(t, "start a", "stop a")
	}
}

func TestAShutdownHookThatEndsItsGoroutineHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, took, err := runFor(t, time.Second, nil, func(app *zero.App) { app.OnShutdown(exits) })
		if wantError(t, err, "shutdown hook 1", "Goexit"); took != 0 {
			t.Errorf("the shutdown took %s", took)
		}
	})
}

func TestAHandlerThatEndsItsGoroutineIsLoggedAsAFailure(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		r := serve(nil, func(app *zero.App) {
			app.Post("/exit", func(ctx *zero.Context) error { return exits(ctx) })
		})
		if a := r.ask("POST /exit"); a.err == nil {
			t.Errorf("the client got status %d", a.status)
		}
		r.logged(" 500 ", "POST /exit", "Goexit")
	})
}
