package zero_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// runJobFor runs an App from midnight UTC, and returns when each run began.
func runJobFor(t *testing.T, d time.Duration, schedule string, job func(*zero.Job) error) (app *zerotest.App, began []string, err error) {
	app, _, err = runFor(t, d, nil, func(app *zero.App) {
		must(t, app.AddCronJob(schedule, "sweep", func(run *zero.Job) error {
			began = append(began, time.Now().UTC().Format(time.TimeOnly))
			return job(run)
		}))
	})
	return app, began, err
}

func TestAJobRunsOnItsScheduleAndNeverOverlapsItself(t *testing.T) {
	for _, test := range []struct {
		schedule    string
		takes, span time.Duration
		want        string
	}{
		{"TZ=UTC */2 * * * *", 0, 5 * time.Minute, "00:02:00 00:04:00"},
		{"10,20 * * * * *", 0, 75 * time.Second, "00:00:10 00:00:20 00:01:10"},
		{"@every 90s", 0, 4 * time.Minute, "00:01:30 00:03:00"},
		{"CRON_TZ=Asia/Tokyo 30 9 * * *", 0, time.Hour, "00:30:00"},
		{"*/10 * * * * *", 25 * time.Second, 75 * time.Second, "00:00:10 00:00:40 00:01:10"},
	} {
		synctest.Test(t, func(t *testing.T) {
			app, began, err := runJobFor(t, test.span, test.schedule, func(job *zero.Job) error { time.Sleep(test.takes); return job.Err() })
			if got := strings.Join(began, " "); err != nil || got != test.want || strings.Count(app.Logs(), "ran a cron job") != len(began) {
				t.Errorf("%s ran at %s (%v), want %s", test.schedule, got, err, test.want)
			}
		})
	}
}

func TestAJobThatFailsOrPanicsIsLoggedCountedAndRunAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids []string
		app, _, err := runJobFor(t, 3500*time.Millisecond, "* * * * * *", func(job *zero.Job) error {
			switch ids = append(ids, job.CorrelationID()); len(ids) {
			case 1:
				panic("oops")
			case 2:
				return errors.New("broken")
			}
			job.Logger().Info("swept")
			return nil
		})
		must(t, err)
		for i, text := range []string{"panic: oops", "broken", "swept"} {
			if linesWith(app.Logs(), ids[i], text, `"job":"sweep"`) == nil || slices.Index(ids, ids[i]) != i {
				t.Errorf("run %d has no line with %q and an ID of its own", i+1, text)
			}
		}
		want := []string{`app_cron_job_seconds_count{name="sweep",result="failure"} 2`, `app_cron_job_seconds_count{name="sweep",result="success"} 1`}
		if page := app.Call("GET", "/metrics", nil).Body; !holdsAll(page, want) {
			t.Errorf("the metrics are %q", linesWith(page, "app_cron"))
		}
	})
}

func TestAJobThatOutlastsTheDrainIsCancelledAndCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, _, err := runJobFor(t, 2*time.Second, "* * * * * *", func(job *zero.Job) error { <-job.Done(); return job.Err() })
		if wantError(t, err, "cancelled: 1"); time.Since(start).Round(time.Second) != 32*time.Second {
			t.Errorf("the app stopped after %s", time.Since(start))
		}
	})
}

func TestAJobsCallsCarryItsCorrelationIDAndSpan(t *testing.T) {
	t.Parallel()
	url, received := collector(t)
	fake, ids := zerotest.NewService(t), make(chan string, 100)
	fake.On("/", zerotest.Reply{Status: 204})
	app := serve(t, env{"OTEL_EXPORTER_OTLP_ENDPOINT": url}, func(app *zero.App) {
		flushSpansOnShutdown(app)
		must(t, app.AddHTTPService("store", fake.URL))
		must(t, app.AddCronJob("* * * * * *", "sweep", func(job *zero.Job) error {
			ids <- job.CorrelationID()
			return job.GetService("store").Delete(job, "/old", nil)
		}))
	})
	id := receive(t, ids)
	wantError(t, app.AddCronJob("@daily", "late", func(*zero.Job) error { return nil }), "already running")
	must(t, app.stop())
	if got := fake.Requests()[0].Header.Get("X-Correlation-ID"); got != id {
		t.Errorf("the call carried %q, want %q", got, id)
	}
	if spans := received(); len(spans) < 2 || spans[1].Name != "sweep" || string(spans[0].ParentSpanId) != string(spans[1].SpanId) {
		t.Errorf("the spans are %v", spans)
	}
}

func TestABadJobIsRefusedByName(t *testing.T) {
	t.Parallel()
	app, job := zerotest.NewApp(t, nil), func(*zero.Job) error { return nil }
	for _, schedule := range []string{"", "* * * *", "* * * * * * *", "61 * * * *", "0 0 30 2 *", "TZ=UTC", "TZ=Nowhere * * * * *", "@sometimes", "@every 0s", "@every -1h", "TZ=UTC @every 1500ms"} {
		wantError(t, app.AddCronJob(schedule, "for "+schedule, job), `"for `+schedule, "schedule")
	}
	must(t, app.AddCronJob("@daily", "sweep", job))
	wantError(t, app.AddCronJob("@daily", "sweep", job), "taken")
	wantError(t, app.AddCronJob("@daily", "", job), "name")
	wantError(t, app.AddCronJob("@daily", "idle", nil), "func")
}

func TestACronOptionWrapsEachRunAndSeesItsDueTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var dues []string
		everyOther := func(job *zero.CronJob) error {
			if job.Interval {
				return errors.New("no intervals for " + job.Name)
			}
			run := job.Run
			job.Run = func(j *zero.Job, due time.Time) error {
				if dues = append(dues, due.UTC().Format(time.TimeOnly)); len(dues)%2 == 0 {
					return zero.ErrSkipped
				}
				return run(j, due)
			}
			return nil
		}
		runs := 0
		app, _, err := runFor(t, 35*time.Second, nil, func(app *zero.App) {
			count := func(*zero.Job) error { runs++; return nil }
			wantError(t, app.AddCronJob("@every 1s", "sweep", count, everyOther), "no intervals for sweep")
			must(t, app.AddCronJob("*/10 * * * * *", "sweep", count, everyOther))
		})
		if got := strings.Join(dues, " "); err != nil || runs != 2 || got != "00:00:10 00:00:20 00:00:30" {
			t.Errorf("it ran %d times for %s (%v)", runs, got, err)
		}
		want := []string{`_count{name="sweep",result="skipped"} 1`, `_count{name="sweep",result="success"} 2`, `_count{name="sweep",result="failure"} 0`}
		if page := app.Call("GET", "/metrics", nil).Body; !holdsAll(page, want) {
			t.Errorf("the metrics are %q", linesWith(page, "app_cron_job_seconds_count"))
		}
	})
}

func TestAStartedAppRunsACronJobOnlyWhenAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, runs := zerotest.NewApp(t, nil), 0
		must(t, app.AddCronJob("* * * * * *", "sweep", func(*zero.Job) error { runs++; return errors.New("broken") }))
		app.Start()
		time.Sleep(time.Minute)
		wantError(t, app.RunJob("sweep"), "broken")
		if wantError(t, app.RunJob("swept"), `no cron job "swept"`); runs != 1 {
			t.Errorf("it ran %d times", runs)
		}
	})
}
