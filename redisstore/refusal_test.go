package redisstore_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/testport"
)

func wantRefusal(t *testing.T, address string, settings map[string]string, want string) {
	t.Helper()
	store, err := tryOpen(t, newStore(), address, settings)
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") {
		t.Errorf("got %v, want %q and no value; log: %v", err, want, store.logs.All())
	}
}

func wantOutage(t *testing.T, address string) {
	t.Helper()
	if store := open(t, address, nil); store.outages() != 1 {
		t.Errorf("want one outage; log: %v", store.logs.All())
	}
}

// answering returns the address of a Redis that answers every command with one error.
func answering(t *testing.T, text string) string {
	fake := miniredis.RunT(t)
	fake.Server().SetPreHook(func(peer *server.Peer, _ string, _ ...string) bool {
		peer.WriteError(text)
		return true
	})
	return fake.Addr()
}

func TestARefusalThatWaitingCannotFixStopsStartUp(t *testing.T) {
	for text, key := range map[string]string{
		"ERR DB index is out of range":                             "REDIS_DB",
		"NOPERM User marker has no permissions to run 'evalsha'":   "REDIS_USER",
		"ERR ACL failure in script: No permissions to access key":  "REDIS_USER",
		"ERR invalid password":                                     "REDIS_PASSWORD",
		"ERR Client sent AUTH, but no password is set":             "REDIS_PASSWORD",
		"ERR unknown command 'auth', with args beginning 'marker'": "REDIS_PASSWORD",
		"DENIED Redis is running in protected mode":                "REDIS_PASSWORD",
		"ERR unknown command 'eval', with args beginning with:":    "REDIS_PORT",
		"MOVED 3999 127.0.0.1:1":                                   "REDIS_HOST",
	} {
		wantRefusal(t, answering(t, text), nil, key)
	}
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()
	wantRefusal(t, web.Listener.Addr().String(), nil, "REDIS_PORT")
	wantRefusal(t, web.Listener.Addr().String(), map[string]string{"REDIS_TLS_ENABLED": "true"}, "REDIS_TLS_ENABLED")
}

func TestAClusterIsRefusedEvenIfItsNodeHoldsTheFirstKey(t *testing.T) {
	fake := miniredis.RunT(t)
	var held atomic.Pointer[string]
	fake.Server().SetPreHook(func(peer *server.Peer, command string, args ...string) bool {
		if !strings.HasPrefix(command, "EVAL") || len(args) < 3 {
			return false
		}
		held.CompareAndSwap(nil, &args[2])
		moved := *held.Load() != args[2]
		if moved {
			peer.WriteError("MOVED 3999 127.0.0.1:1")
		}
		return moved
	})
	wantRefusal(t, fake.Addr(), nil, "REDIS_HOST")
}

func TestARefusalThatMayPassIsAnOutage(t *testing.T) {
	for _, text := range []string{
		"LOADING Redis is loading the dataset in memory", "READONLY You can't write against a read only replica.",
		"MASTERDOWN Link with MASTER is down", "CLUSTERDOWN The cluster is down", "BUSY Redis is busy running a script",
		"OOM command not allowed", "ERR max number of clients reached", "ERR no upstream host",
	} {
		wantOutage(t, answering(t, text))
	}
}

func TestRealRefusals(t *testing.T) {
	user := map[string]string{"REDIS_USER": "ann", "REDIS_PASSWORD": "marker"}
	for name, test := range map[string]struct {
		flags    string
		settings map[string]string
		want     string // or "" for an outage
	}{
		"no such database": {"", map[string]string{"REDIS_DB": "99"}, "REDIS_DB"},
		"cluster database": {"--cluster-enabled yes --cluster-port " + reservePort(t), map[string]string{"REDIS_DB": "1"}, "REDIS_DB"},
		"no scripting":     {"--user ann on >marker ~* +@all -@scripting", user, "REDIS_USER"},
		"no EVAL":          {"--user ann on >marker ~* +@all -eval", user, "REDIS_USER"},
		"no PEXPIRE":       {"--user ann on >marker ~* +@all -pexpire", user, "REDIS_USER"},
		"other keys":       {"--user ann on >marker ~other:* +@all", user, "REDIS_USER"},
		"disabled user":    {"--user ann off >marker ~* +@all", user, "REDIS_USER"},
		"no password":      {"--requirepass marker", nil, "REDIS_PASSWORD"},
		"renamed EVALSHA":  {"--rename-command EVALSHA other", nil, "REDIS_HOST"},
		"renamed INCR":     {"--rename-command INCR other", nil, "REDIS_HOST"},
		"full":             {"--maxmemory 1", nil, ""},
		"no replicas":      {"--min-replicas-to-write 1", nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			address := realRedis(t, strings.Fields(test.flags)...).address
			if test.want == "" {
				wantOutage(t, address)
			} else {
				wantRefusal(t, address, test.settings, test.want)
			}
		})
	}
	t.Run("replica", func(t *testing.T) { wantOutage(t, realRedis(t, "--replicaof", "127.0.0.1", reservePort(t)).address) })
	t.Run("TLS", func(t *testing.T) {
		issued, port := certtest.NewCA(t).Issue(t, "redis"), reservePort(t)
		realRedis(t, "--tls-port", port, "--tls-cert-file", issued.CertFile, "--tls-key-file", issued.KeyFile, "--tls-auth-clients", "no")
		wantRefusal(t, "127.0.0.1:"+port, map[string]string{"REDIS_TLS_ENABLED": "true"}, "not trusted for REDIS_HOST")
	})
	t.Run("the documented rights", func(t *testing.T) {
		flags := strings.Fields("--user ann on >marker ~zero:limit:* +eval +evalsha +incr +pttl +pexpire")
		must(t, open(t, realRedis(t, flags...).address, user).take(t.Context()))
	})
}

type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Printf(context.Context, string, ...any) { c.Add(1) }

func TestTheProcessKeepsItsGoRedisLogger(t *testing.T) {
	var lines lineCounter
	redis.SetLogger(&lines)
	defer logging.Enable()
	down := testport.Address(t)
	wantOutage(t, down)
	if lines.Load() != 0 {
		t.Error("the store wrote to go-redis's logger")
	}
	other := redis.NewClient(&redis.Options{Addr: down, DialerRetries: 1, MaxRetries: -1})
	defer other.Close()
	if other.Ping(t.Context()).Err() == nil || lines.Load() == 0 {
		t.Error("another client's failure was not logged")
	}
}
