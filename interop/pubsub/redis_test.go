//go:build linux

package pubsub

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/redis"
)

type redisServer struct{ *brokerProcess }

// startRedis returns a server that is stopped with SIGKILL.
func startRedis(t *testing.T, args ...string) (redisServer, pubsubtest.Target) {
	p := &brokerProcess{servertest.CloseAtEnd(t)(testserver.StartRedis(args...)), t, syscall.SIGKILL}
	return redisServer{p}, pubsubtest.Target{
		Settings: map[string]string{"REDIS_HOST": "127.0.0.1", "REDIS_PORT": strconv.Itoa(p.Port)},
		Backends: pubsubtest.Only(redis.Backend()),
	}
}

func (s redisServer) cli(args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(output(s.t, "redis-cli", append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(s.Port)}, args...)...))
}

func TestRedisContract(t *testing.T) {
	t.Parallel()
	_, target := startRedis(t)
	pubsubtest.Run(t, target)
}

func TestRedisClusterContract(t *testing.T) {
	t.Parallel()
	group, err := testserver.StartRedisCluster()
	must(t, err)
	t.Cleanup(func() { must(t, group.Close()) })
	pubsubtest.Run(t, pubsubtest.Target{
		Settings: map[string]string{"REDIS_CLUSTER_ADDRS": group.Masters[0].Addr},
		Backends: pubsubtest.Only(redis.Backend()),
	})
}

func TestRedisRestarts(t *testing.T) {
	t.Parallel()
	broker, target := startRedis(t) // it comes back empty each time
	pubsubtest.RunRestarts(t, target, broker)
}

func TestRedisSoak(t *testing.T) {
	pubsubtest.Soak{Backends: pubsubtest.Only(redis.Backend()), Start: func(t *testing.T) (pubsubtest.Server, map[string]string) {
		broker, target := startRedis(t, "--appendonly", "yes", "--appendfsync", "always")
		return broker, target.Settings
	}}.Run(t)
}

func TestRedisDeletesOnlyWhatEveryGroupHandled(t *testing.T) {
	t.Parallel()
	broker, target := startRedis(t)
	broker.cli("xgroup", "create", "orders", "late", "0", "mkstream")
	app := target.WithLease(pubsubtest.ShortLease).NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	for _, id := range []string{"9-1", "9-2", "10-1", "10-2"} { // as text, they sort otherwise
		broker.cli("xadd", "orders", id, "payload", id)
	}
	pubsubtest.Eventually(t, "the last entry", func() bool { return slices.Contains(calls.Bodies(), "10-2") })
	expectLength := func(want string) {
		t.Helper()
		pubsubtest.Eventually(t, want+" entries", func() bool { return broker.cli("xlen", "orders") == want })
	}
	broker.cli("xreadgroup", "group", "late", "reader", "count", "3", "streams", "orders", ">")
	broker.cli("xack", "orders", "late", "9-1", "10-1")
	expectLength("3") // from the pending 9-2
	broker.cli("xack", "orders", "late", "9-2")
	expectLength("1") // the unread 10-2
	must(t, app.Bus.RemoveGroup(t.Context(), "orders", "late"))
	expectLength("0")
}

func TestRedisClaimsFromADeadMemberAndRemovesIt(t *testing.T) {
	t.Parallel()
	broker, target := startRedis(t)
	broker.cli("xgroup", "create", "orders", "app", "0", "mkstream")
	broker.cli("xadd", "orders", "*", "payload", "held")
	broker.cli("xreadgroup", "group", "app", "zero-dead", "streams", "orders", ">")
	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	calls.Expect("held")
	members := func() string { return broker.cli("xinfo", "consumers", "orders", "app") }
	pubsubtest.Eventually(t, "the dead member to go", func() bool { return !strings.Contains(members(), "zero-dead") })
	app.Stop()
	if left := members(); left != "" {
		t.Errorf("the members left are %q", left)
	}
}

func TestRedisThatIsFullIsStillEmptied(t *testing.T) {
	t.Parallel()
	broker, target := startRedis(t)
	first := target.NewApp(t)
	first.Subscribe("orders", nil)
	first.Start()
	first.Stop()
	broker.cli("xadd", "orders", "*", "payload", "a")
	broker.cli("config", "set", "maxmemory", "1")
	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	calls.Expect("a")
	pubsubtest.Eventually(t, "the stream to be trimmed", func() bool { return broker.cli("xlen", "orders") == "0" })
}

func TestRedisWithRedisCLI(t *testing.T) {
	t.Parallel()
	broker, target := startRedis(t)
	id := broker.cli("xadd", "orders", "*", "payload", "plain", "Tenant", "a")
	app := target.NewApp(t)
	calls := app.Subscribe("orders", func(*zero.Job, *pubsub.Message) error { return errors.New("no") }, pubsub.Retries(0))
	app.Start()
	if msg := calls.Wait(1)[0]; msg.ID != id || string(msg.Body) != "plain" || msg.Header("tenant") != "a" || app.DeadLetters("orders", 1)[0].ID != id {
		t.Errorf("got %+v for %s", msg, id)
	}
	if letter := broker.cli("xrange", "orders/dlq", "-", "+"); !strings.Contains(letter, "payload\nplain\n") || !strings.Contains(letter, "Zero-Dead-Group\napp") {
		t.Errorf("the dead letter is %q", letter)
	}
	must(t, app.Bus.Publish(t.Context(), "paid", map[string]int{"id": 7}))
	if entry := broker.cli("xrange", "paid", "-", "+"); !strings.Contains(entry, "payload\n{\"id\":7}\n") {
		t.Errorf("redis-cli read %q", entry)
	}

	app.Publish("orders", pubsubtest.Numbers(70)...) // over two pages
	app.DeadLetters("orders", 71)
	if n, err := app.Bus.Resend(t.Context(), "orders", "app"); n != 71 || err != nil {
		t.Errorf("resent %d: %v", n, err)
	}
}

func TestRedisPassword(t *testing.T) {
	t.Parallel()
	_, target := startRedis(t, "--requirepass", "right-secret")
	target.Settings["REDIS_PASSWORD"] = "right-secret"
	pubsubtest.ExpectDelivery(t, target)
	pubsubtest.ExpectRefusal(t, target, "REDIS_PASSWORD", "wrong-secret")
}
