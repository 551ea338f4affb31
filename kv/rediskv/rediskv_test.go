package rediskv_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"go.uber.org/goleak"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/kv/rediskv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func target(fake *miniredis.Miniredis) kvtest.Target {
	return kvtest.Target{
		Settings: map[string]string{"REDIS_HOST": fake.Host(), "REDIS_PORT": fake.Port()},
		Backend:  func(*testing.T, *zero.App) kv.Backend { return rediskv.Backend() },
		Pass:     fake.FastForward,
	}
}

func TestRedisKeepsTheContract(t *testing.T) { kvtest.Run(t, target(miniredis.RunT(t))) }

func TestRedisMayBeDownAtStart(t *testing.T) {
	fake := miniredis.NewMiniRedis()
	kvtest.Must(t, fake.StartAddr(testport.Address(t)))
	t.Cleanup(fake.Close)
	r := target(fake).Open(t, "shop")
	fake.Close()
	r.Start()
	if _, err := r.Store.Get(t.Context(), "k"); !errors.Is(err, kv.ErrUnavailable) || r.Store.CheckHealth(t.Context()) == nil {
		t.Errorf("got %v, or a healthy store", err)
	}
	kvtest.Must(t, fake.Restart())
	kvtest.Eventually(t, "the store recovers", func() bool { return r.Store.CheckHealth(t.Context()) == nil })
}

func TestAWrongPasswordStopsStartUp(t *testing.T) {
	fake := miniredis.RunT(t)
	fake.RequireAuth("right")
	if err := target(fake).Open(t, "shop").App.App.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "REDIS_PASSWORD") {
		t.Errorf("got %v", err)
	}
}

func TestNoErrorQuotesAKeyOrAValue(t *testing.T) {
	fake := miniredis.RunT(t)
	r := target(fake).Open(t, "shop")
	r.Start()
	fake.Server().SetPreHook(func(peer *server.Peer, _ string, args ...string) bool {
		peer.WriteError("ERR unknown command 'set', with args beginning with: " + strings.Join(args, " "))
		return true
	})
	if err := r.Store.Set(t.Context(), "marker", []byte("marker"), 0); err == nil || strings.Contains(err.Error(), "marker") {
		t.Errorf("got %v", err)
	}
}
