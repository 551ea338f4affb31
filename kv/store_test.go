package kv_test

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/zerotest"
)

func TestMemoryKeepsTheContract(t *testing.T) {
	kvtest.Run(t, kvtest.Target{Backend: newServer(t).backend})
}

func TestMemoryDropsWhatExpiredAndThenWhatWasUsedLeastRecently(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		app, ctx, value := zerotest.NewApp(t, settings{"KV_MEMORY_MAX_BYTES": "32000"}), t.Context(), make([]byte, 10_000)
		store, err := kv.Open(app.App, kv.Memory())
		must(t, err)
		app.Start()
		for i, lifetime := range []time.Duration{0, time.Hour, time.Second} {
			must(t, store.Set(ctx, strconv.Itoa(i), value, lifetime))
		}
		time.Sleep(time.Second)
		must(t, store.Set(ctx, "3", value, 0))
		_, err = store.Get(ctx, "0")
		must(t, err)
		must(t, store.Set(ctx, "4", value, 0))
		wantError(t, store.Set(ctx, "0", make([]byte, 32000), 0), "KV_MEMORY_MAX_BYTES")
		for i, kept := range []bool{true, false, false, true, true} {
			if _, err := store.Get(ctx, strconv.Itoa(i)); kept != (err == nil) {
				t.Errorf("key %d: %v", i, err)
			}
		}
	})
}

func TestOpenRefusesWhatCannotWork(t *testing.T) {
	other := kv.Backend{Name: "other", EnvVars: []string{"OTHER_HOST"}, Open: kv.Memory().Open}
	for key, value := range (settings{"KV_BACKEND": "etcd", "OTHER_HOST": "db", "KV_TIMEOUT_MS": "0", "KV_MEMORY_MAX_BYTES": "1", "APP_NAME": strings.Repeat("a", 201)}) {
		_, err := kv.Open(zerotest.NewApp(t, settings{key: value}).App, kv.Memory(), other)
		wantError(t, err, key)
	}
	app := zerotest.NewApp(t, nil)
	_, err := kv.Open(app.App)
	wantError(t, err, "no backend")
	store, err := kv.Open(app.App, kv.Memory())
	must(t, err)
	wantError(t, store.Delete(t.Context(), "k"), "before the app started")
	_, err = kv.Open(app.App, kv.Memory())
	wantError(t, err, "taken")
}

func TestAHandlersErrorsGetTheirStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		r := s.replica(t, nil)
		r.Get("/", func(ctx *zero.Context) error {
			_, err := r.Store.Get(ctx, "marker")
			return err
		})
		r.Start()
		want := func(status int) {
			t.Helper()
			if got := r.Call(http.MethodGet, "/", nil); got.Status != status {
				t.Errorf("got %d, want %d", got.Status, status)
			}
		}
		want(http.StatusNotFound)
		s.hung.Store(true)
		want(http.StatusServiceUnavailable)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := r.Store.Get(ctx, "marker"); !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, kv.ErrUnavailable) {
			t.Errorf("a caller's own deadline gave %v", err)
		}
		s.hung.Store(false)
		s.down.Store(true)
		want(http.StatusServiceUnavailable)
		if health := r.Call(http.MethodGet, "/.well-known/health", nil); health.Status != http.StatusOK || !strings.Contains(health.Body, "DEGRADED") {
			t.Errorf("health: %d %s", health.Status, health.Body)
		}
		wantMetric(t, r, `app_kv_response_count{backend="test",method="get",status="unavailable"} 2`)
		if strings.Contains(r.Logs(), "marker") {
			t.Error("a key reached the log")
		}
	})
}
