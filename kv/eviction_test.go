package kv_test

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/zerotest"
)

type evictingServer struct {
	*server
	evicts, refuses atomic.Bool
	asked           atomic.Int32
}

func (s *evictingServer) Evicts(ctx context.Context) (bool, error) {
	if err := s.fault(ctx, ""); err != nil {
		return false, err
	}
	s.asked.Add(1)
	if s.refuses.Load() {
		return false, errors.New("NOPERM")
	}
	return s.evicts.Load(), nil
}

// startWhileDown returns a func that claims in both ways, and returns how many of the two ran.
func (s *evictingServer) startWhileDown(t *testing.T) (claim func(key string) int) {
	r := kvtest.Target{Settings: settings{}, Backend: func(*testing.T, *zero.App) kv.Backend {
		return kv.Backend{Name: "test", Open: func(*zero.App) (kv.Storage, error) { return s, nil }}
	}}.Open(t, "shop")
	var runs atomic.Int32
	must(t, r.AddCronJob("@daily", "report", func(*zero.Job) error { runs.Add(1); return nil }, kv.OneReplica(r.Store)))
	r.Post("/orders", func(*zero.Context) error { runs.Add(1); return nil }, kv.Idempotent(r.Store, kv.AllowAnonymous()))
	s.down.Store(true)
	r.Start()
	s.down.Store(false)
	return func(key string) int {
		_ = r.RunJob("report") // runs tells
		r.Call(http.MethodPost, "/orders", nil, zerotest.Header("Idempotency-Key", key))
		return int(runs.Swap(0))
	}
}

func TestAStoreThatWasDownAtStartIsAskedWhetherItEvicts(t *testing.T) {
	s := &evictingServer{server: newServer(t)}
	s.evicts.Store(true)
	claim := s.startWhileDown(t)
	if runs := claim("a"); runs != 0 {
		t.Errorf("%d ran on a store that evicts", runs)
	}
	s.evicts.Store(false)
	if runs := claim("b"); runs != 2 {
		t.Errorf("%d of 2 ran once the policy was fixed", runs)
	}
}

func TestAStoreThatWillNotTellItsPolicyIsAskedOnce(t *testing.T) {
	s := &evictingServer{server: newServer(t)}
	s.refuses.Store(true)
	if runs := s.startWhileDown(t)("a"); runs != 2 || s.asked.Load() != 1 {
		t.Errorf("%d of 2 ran, and it was asked %d times", runs, s.asked.Load())
	}
}
