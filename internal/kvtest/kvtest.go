// Package kvtest is the contract that every backend of package kv must keep.
package kvtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/zerotest"
)

// A Target is a backend under test.
type Target struct {
	Settings map[string]string
	Backend  func(*testing.T, *zero.App) kv.Backend
	// Pass lets time pass for the backend. If it is nil, the test sleeps.
	Pass func(time.Duration)
}

// A Replica is an App with its Store.
type Replica struct {
	*zerotest.App
	Store *kv.Store
}

// Open returns a replica of the app called name. It has not started.
func (target Target) Open(t *testing.T, name string) Replica {
	t.Helper()
	settings := map[string]string{"APP_NAME": name, "KV_TIMEOUT_MS": "60000", "LOG_LEVEL": "warn"}
	maps.Copy(settings, target.Settings)
	app := zerotest.NewApp(t, settings)
	store, err := kv.Open(app.App, target.Backend(t, app.App), kv.AllowMemory())
	Must(t, err)
	return Replica{app, store}
}

// Must ends the test on an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true.
func Eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

// Together runs work on n goroutines, and waits for them.
func Together(n int, work func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { work(i) })
	}
	all.Wait()
}

// A suite has two replicas of one app, and another app, on one backend.
type suite struct {
	Target
	replicas [2]Replica
	other    Replica
	store    *kv.Store // the first replica's
	handled  atomic.Int64
}

// Run checks target against the contract.
func Run(t *testing.T, target Target) {
	name := rand.Text()
	s := &suite{Target: target, replicas: [2]Replica{target.Open(t, name), target.Open(t, name)}, other: target.Open(t, name+"-other")}
	s.store = s.replicas[0].Store
	if s.Pass == nil {
		s.Pass = time.Sleep
	}
	for _, r := range []Replica{s.replicas[0], s.replicas[1], s.other} {
		r.Post("/orders", s.placeOrder, kv.Idempotent(r.Store, kv.AllowAnonymous()))
		r.Start()
	}
	t.Run("set, get and delete", s.setGetDelete)
	t.Run("keys are bytes", s.keysAreBytes)
	t.Run("conditions", s.conditions)
	t.Run("lifetimes", s.lifetimes)
	t.Run("limits", s.limits)
	t.Run("one writer wins", s.oneWriterWins)
	t.Run("no update is lost", s.noUpdateIsLost)
	t.Run("Cached", s.cached)
	t.Run("OneReplica", s.oneReplica)
	t.Run("Idempotent", s.idempotent)
	t.Run("health and stop", s.healthAndStop)
}

// want checks the value of key on the second replica. Nil stands for none.
func (s *suite) want(t *testing.T, key string, want []byte) {
	t.Helper()
	got, err := s.replicas[1].Store.Get(t.Context(), key)
	if want == nil && !errors.Is(err, kv.ErrNotFound) || want != nil && (err != nil || !bytes.Equal(got, want)) {
		t.Errorf("%.20q holds %.20q, %v; want %.20q", key, got, err, want)
	}
}

// outcome returns a check of a conditional write's results.
func outcome(t *testing.T, want bool) func(bool, error) {
	return func(stored bool, err error) {
		t.Helper()
		if stored != want || err != nil {
			t.Errorf("got %v, %v; want %v", stored, err, want)
		}
	}
}

var one, two = []byte("one"), []byte("two")

func (s *suite) setGetDelete(t *testing.T) {
	ctx := t.Context()
	s.want(t, "plain", nil)
	for _, value := range []string{"text", "", "\x00\xff'\\\r\n"} {
		given := []byte(value)
		Must(t, s.store.Set(ctx, "plain", given, time.Hour))
		got, err := s.store.Get(ctx, "plain")
		Must(t, err)
		clear(given)
		clear(got)
		s.want(t, "plain", []byte(value))
	}
	if _, err := s.other.Store.Get(ctx, "plain"); !errors.Is(err, kv.ErrNotFound) {
		t.Errorf("another app's Get gave %v", err)
	}
	for range 2 {
		Must(t, s.store.Delete(ctx, "plain"))
		s.want(t, "plain", nil)
	}
}

func (s *suite) keysAreBytes(t *testing.T) {
	long := strings.Repeat("k", 511)
	keys := []string{"a", "A", "a ", "a\x00", "á", "\xff", "\xfe", "%", "{a}", "'; --", long + "1", long + "2"}
	for _, key := range keys {
		outcome(t, true)(s.store.SetIfAbsent(t.Context(), key, []byte(key), time.Hour))
	}
	for _, key := range keys {
		s.want(t, key, []byte(key))
	}
}

func (s *suite) conditions(t *testing.T) {
	ctx, yes, no := t.Context(), outcome(t, true), outcome(t, false)
	no(s.store.CompareAndSwap(ctx, "if", nil, one, 0))
	s.want(t, "if", nil)
	yes(s.store.SetIfAbsent(ctx, "if", nil, 0))
	no(s.store.SetIfAbsent(ctx, "if", nil, 0))
	no(s.store.SetIfAbsent(ctx, "if", two, 0))
	yes(s.store.CompareAndSwap(ctx, "if", nil, one, 0))
	for _, near := range []string{"", "ONE", "one ", "on"} {
		no(s.store.CompareAndSwap(ctx, "if", []byte(near), two, 0))
	}
	yes(s.store.CompareAndSwap(ctx, "if", one, one, 0))
	s.want(t, "if", one)
}

func (s *suite) lifetimes(t *testing.T) {
	const short = time.Nanosecond // which must be rounded up, and not to forever
	ctx, yes, no := t.Context(), outcome(t, true), outcome(t, false)
	Must(t, s.store.Set(ctx, "set", one, short))
	yes(s.store.SetIfAbsent(ctx, "added", one, short))
	Must(t, s.store.Set(ctx, "swapped", one, 0))
	yes(s.store.CompareAndSwap(ctx, "swapped", one, one, short))
	Must(t, s.store.Set(ctx, "forever", one, 20*time.Millisecond))
	Must(t, s.store.Set(ctx, "forever", one, 0))
	Must(t, s.store.Set(ctx, "longest", one, math.MaxInt64))
	Must(t, s.store.Set(ctx, "kept", one, time.Minute))
	no(s.store.SetIfAbsent(ctx, "kept", two, short))
	no(s.store.CompareAndSwap(ctx, "kept", two, two, short))

	s.Pass(100 * time.Millisecond)
	for _, key := range []string{"set", "added", "swapped"} {
		s.want(t, key, nil)
		no(s.store.CompareAndSwap(ctx, key, one, two, 0))
		yes(s.store.SetIfAbsent(ctx, key, two, time.Hour))
		s.want(t, key, two)
	}
	for _, key := range []string{"forever", "longest", "kept"} {
		s.want(t, key, one)
	}
}

func (s *suite) limits(t *testing.T) {
	ctx, largest := t.Context(), make([]byte, 4<<20)
	Must(t, s.store.Set(ctx, "large", largest, time.Minute))
	s.want(t, "large", largest)
	outcome(t, true)(s.store.CompareAndSwap(ctx, "large", largest, one, time.Minute))
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for cause, err := range map[string]error{
		"a value must":  s.store.Set(ctx, "large", append(largest, 0), 0),
		"a key must":    s.store.Set(ctx, strings.Repeat("k", 513), two, 0),
		"must be 1 to":  s.store.Set(ctx, "", two, 0),
		"negative":      s.store.Set(ctx, "large", two, -time.Second),
		"text canceled": s.store.Set(cancelled, "large", two, 0),
	} {
		if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, kv.ErrUnavailable) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
	s.want(t, "large", one)
}

func (s *suite) oneWriterWins(t *testing.T) {
	for round := range 6 { // on a key that is new, expired or deleted
		var winners atomic.Int64
		Together(8, func(i int) {
			won, err := s.replicas[i%2].Store.SetIfAbsent(t.Context(), "race", one, time.Hour)
			if err != nil {
				t.Error(err)
			} else if won {
				winners.Add(1)
			}
		})
		if winners.Load() != 1 {
			t.Errorf("round %d had %d winners", round, winners.Load())
		}
		if round%2 == 0 {
			Must(t, s.store.Set(t.Context(), "race", one, time.Millisecond))
			s.Pass(5 * time.Millisecond)
		} else {
			Must(t, s.store.Delete(t.Context(), "race"))
		}
	}
}

func (s *suite) noUpdateIsLost(t *testing.T) {
	Must(t, s.store.Set(t.Context(), "tally", nil, time.Hour))
	Together(4, func(i int) {
		for store, added := s.replicas[i%2].Store, 0; added < 10; {
			old, getErr := store.Get(t.Context(), "tally")
			swapped, err := store.CompareAndSwap(t.Context(), "tally", old, append([]byte("x"), old...), time.Hour)
			if err := errors.Join(getErr, err); err != nil {
				t.Error(err)
				return
			}
			if swapped {
				added++
			}
		}
	})
	s.want(t, "tally", bytes.Repeat([]byte("x"), 40))
}

func (s *suite) cached(t *testing.T) {
	var loads atomic.Int64
	want := func(store *kv.Store, want int64) {
		got, err := kv.Cached(t.Context(), store, "cached", time.Hour, func(context.Context) (int64, error) { return loads.Add(1), nil })
		if got != want || err != nil {
			t.Errorf("got %d, %v; want %d", got, err, want)
		}
	}
	Together(16, func(int) { want(s.store, 1) })
	want(s.replicas[1].Store, 1)
	Must(t, s.replicas[1].Store.Delete(t.Context(), "cached"))
	want(s.store, 2)
}

func (s *suite) oneReplica(t *testing.T) {
	var runs atomic.Int64
	due := time.Now().Truncate(time.Minute)
	for want := int64(1); want <= 2; want++ {
		Together(4, func(i int) {
			r := s.replicas[i%2]
			cron := zero.CronJob{Name: "report", Run: func(*zero.Job, time.Time) error { runs.Add(1); return nil }}
			err := errors.Join(kv.OneReplica(r.Store)(&cron), r.RunAsJob(t.Context(), "report", func(job *zero.Job) error {
				return cron.Run(job, due.In(time.FixedZone("", i*3600)))
			}))
			if err != nil && !errors.Is(err, zero.ErrSkipped) {
				t.Error(err)
			}
		})
		if runs.Load() != want {
			t.Errorf("%d due times ran %d times", want, runs.Load())
		}
		due = due.Add(time.Minute)
	}
}

func (s *suite) placeOrder(ctx *zero.Context) error {
	order := s.handled.Add(1)
	if order == 1 {
		return zero.NewError(http.StatusTooManyRequests, "")
	}
	ctx.Response().Header().Set("Location", "/orders/"+strconv.FormatInt(order, 10))
	return ctx.Status(http.StatusCreated).JSON(order)
}

func (s *suite) idempotent(t *testing.T) {
	key := zerotest.Header("Idempotency-Key", "7")
	if got := s.replicas[0].Call(http.MethodPost, "/orders", "tea", key); got.Status != http.StatusTooManyRequests {
		t.Fatalf("the first request got %d %s", got.Status, got.Body)
	}
	Together(8, func(i int) {
		got := s.replicas[i%2].Call(http.MethodPost, "/orders", "tea", key)
		if got.Status != http.StatusCreated || got.Header.Get("Location") != "/orders/2" || strings.TrimSpace(got.Body) != `{"data":2}` {
			t.Errorf("a repeat got %d %v %s", got.Status, got.Header, got.Body)
		}
	})
	if got := s.replicas[1].Call(http.MethodPost, "/orders", "coffee", key); got.Status != http.StatusUnprocessableEntity || s.handled.Load() != 2 {
		t.Errorf("another body got %d, and the handler ran %d times", got.Status, s.handled.Load())
	}
}

func (s *suite) healthAndStop(t *testing.T) {
	Must(t, s.other.Store.CheckHealth(t.Context()))
	Must(t, s.other.Close(t.Context()))
	if err := s.other.Store.Set(t.Context(), "late", one, 0); err == nil || !strings.Contains(err.Error(), "stopped") {
		t.Errorf("a write after the stop gave %v", err)
	}
}
