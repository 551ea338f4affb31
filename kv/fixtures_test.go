package kv_test

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/zerotest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var must = kvtest.Must

type settings = map[string]string

// A server is a backend that replicas share, and that a test can break.
type server struct {
	kv.Storage
	down, hung atomic.Bool
	lastKey    atomic.Value
}

func newServer(t *testing.T) *server {
	memory, err := kv.Memory().Open(zerotest.NewApp(t, nil).App)
	must(t, err)
	return &server{Storage: memory}
}

func (s *server) backend(*testing.T, *zero.App) kv.Backend {
	return kv.Backend{Name: "test", Open: func(*zero.App) (kv.Storage, error) { return s, nil }}
}

// replica returns an app that has not started.
func (s *server) replica(t *testing.T, more settings) kvtest.Replica {
	all := settings{"KV_TIMEOUT_MS": "5000"}
	maps.Copy(all, more)
	return kvtest.Target{Settings: all, Backend: s.backend}.Open(t, "shop")
}

func (s *server) fault(ctx context.Context, key string) error {
	s.lastKey.Store(key)
	if s.hung.Load() {
		<-ctx.Done()
	}
	if s.down.Load() {
		return kv.ErrUnavailable
	}
	return ctx.Err()
}

func (s *server) Get(ctx context.Context, key string) ([]byte, error) {
	if err := s.fault(ctx, key); err != nil {
		return nil, err
	}
	return s.Storage.Get(ctx, key)
}

func (s *server) SetIfAbsent(ctx context.Context, key string, value []byte, lifetime time.Duration) (bool, error) {
	if err := s.fault(ctx, key); err != nil {
		return false, err
	}
	return s.Storage.SetIfAbsent(ctx, key, value, lifetime)
}

func (s *server) CompareAndSwap(ctx context.Context, key string, old, value []byte, lifetime time.Duration) (bool, error) {
	if err := s.fault(ctx, key); err != nil {
		return false, err
	}
	return s.Storage.CompareAndSwap(ctx, key, old, value, lifetime)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func wantMetric(t *testing.T, r kvtest.Replica, line string) {
	t.Helper()
	if all := r.Call(http.MethodGet, "/metrics", nil).Body; !strings.Contains(all, line+"\n") {
		t.Errorf("no %s in\n%s", line, all)
	}
}
