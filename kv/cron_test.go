package kv_test

import (
	"errors"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/zerotest"
)

func nothing(*zero.Job) error { return nil }

func TestOneReplicaRefusesWhatItCannotKeepToOne(t *testing.T) {
	r := newServer(t).replica(t, nil)
	wantError(t, r.AddCronJob("@every 1m", "report", nothing, kv.OneReplica(r.Store)), "@every")

	app := zerotest.NewApp(t, nil)
	store, err := kv.Open(app.App, kv.Memory())
	must(t, err)
	wantError(t, app.AddCronJob("@daily", "report", nothing, kv.OneReplica(store)), "kv.AllowMemory")
}

func TestARunIsSkippedInAnOutageOrOnceItsClaimMayHaveExpired(t *testing.T) {
	s := newServer(t)
	r, runs := s.replica(t, nil), 0
	var cron *zero.CronJob
	must(t, r.AddCronJob("@daily", "report", func(*zero.Job) error { runs++; return nil }, kv.OneReplica(r.Store), func(c *zero.CronJob) error {
		cron = c
		return nil
	}))
	r.Start()
	late := r.RunAsJob(t.Context(), "report", func(job *zero.Job) error { return cron.Run(job, time.Now().Add(-25*time.Hour)) })
	s.down.Store(true)
	if err := r.RunJob("report"); !errors.Is(err, zero.ErrSkipped) || !errors.Is(late, zero.ErrSkipped) || runs != 0 {
		t.Errorf("%d runs: %v, %v", runs, err, late)
	}
	wantMetric(t, r, `app_kv_cron_outages_total{name="report"} 1`)
	s.down.Store(false)
	must(t, r.RunJob("report"))
}
