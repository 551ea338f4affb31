package redisconn_test

import (
	"crypto/tls"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/redisconn"
)

type values = map[string]string

func connect(t *testing.T, settings values) (*redisconn.Settings, redis.UniversalClient) {
	t.Helper()
	r := config.FromMap(settings).Reader()
	read := redisconn.Read(r, zap.NewNop())
	if err := r.Err(); err != nil {
		t.Fatal(err)
	}
	client := read.NewClient()
	t.Cleanup(func() { _ = client.Close() })
	return read, client
}

func TestABadSettingIsNamed(t *testing.T) {
	leaf := certtest.NewCA(t).Issue(t, "app")
	for _, test := range []struct {
		key      string
		settings values
	}{
		{"REDIS_SENTINEL_MASTER", values{"REDIS_SENTINEL_ADDRS": "127.0.0.1:1"}},
		{"REDIS_SENTINEL_ADDRS", values{"REDIS_SENTINEL_MASTER": "marker"}},
		{"REDIS_SENTINEL_PASSWORD", values{"REDIS_SENTINEL_USER": "marker"}},
		{"REDIS_CLUSTER_ADDRS", values{"REDIS_CLUSTER_ADDRS": "marker"}},
		{"REDIS_CLUSTER_ADDRS", values{"REDIS_CLUSTER_ADDRS": "127.0.0.1:1,marker@127.0.0.1:2"}},
		{"REDIS_CLUSTER_ADDRS", values{"REDIS_CLUSTER_ADDRS": "127.0.0.1:1", "REDIS_SENTINEL_ADDRS": "127.0.0.1:2", "REDIS_SENTINEL_MASTER": "m"}},
		{"REDIS_DB", values{"REDIS_CLUSTER_ADDRS": "127.0.0.1:1", "REDIS_DB": "1"}},
		{"REDIS_TLS_KEY", values{"REDIS_TLS_CERT": leaf.CertFile}},
		{"REDIS_TLS_KEY", values{"REDIS_TLS_CERT": leaf.CertFile, "REDIS_TLS_KEY": leaf.CertFile}},
		{"REDIS_TLS_CERT", values{"REDIS_TLS_CERT": leaf.KeyFile, "REDIS_TLS_KEY": leaf.KeyFile}},
		{"REDIS_TLS_CA_CERT", values{"REDIS_TLS_CA_CERT": t.TempDir() + "/missing"}},
		{"REDIS_TLS_ENABLED", values{"REDIS_TLS_CA_CERT": leaf.CertFile, "REDIS_TLS_ENABLED": "false"}},
	} {
		r := config.FromMap(test.settings).Reader()
		redisconn.Read(r, zap.NewNop())
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), test.key) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%v: got %v, want %s", test.settings, err, test.key)
		}
	}
}

func TestTheTLSFilesGiveMutualTLS(t *testing.T) {
	ca, fake := certtest.NewCA(t), miniredis.NewMiniRedis()
	err := fake.StartTLS(&tls.Config{
		Certificates: []tls.Certificate{ca.Issue(t, "redis", "redis.test").Pair},
		ClientCAs:    ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	leaf := ca.Issue(t, "app")
	for unset, works := range map[string]bool{"": true, "REDIS_TLS_CA_CERT": false, "REDIS_TLS_SERVER_NAME": false} {
		settings := values{
			"REDIS_HOST": fake.Host(), "REDIS_PORT": fake.Port(), "REDIS_TLS_SERVER_NAME": "redis.test",
			"REDIS_TLS_CA_CERT": ca.File, "REDIS_TLS_CERT": leaf.CertFile, "REDIS_TLS_KEY": leaf.KeyFile,
		}
		delete(settings, unset)
		read, client := connect(t, settings)
		err := client.Ping(t.Context()).Err()
		if works != (err == nil) || !works && read.Refusal(err, "", "") == nil {
			t.Errorf("without %q: %v", unset, err)
		}
	}
}

func TestACommandWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	fake := miniredis.RunT(t)
	var received atomic.Int64
	fake.Server().SetPreHook(func(peer *server.Peer, command string, _ ...string) bool {
		lost := command == "INCR" || command == "EVALSHA"
		if lost {
			received.Add(1)
			peer.Close()
		}
		return lost
	})
	for _, settings := range []values{{"REDIS_HOST": fake.Host(), "REDIS_PORT": fake.Port()}, {"REDIS_CLUSTER_ADDRS": fake.Addr()}} {
		_, client := connect(t, settings)
		commandErr := redisconn.Do(t.Context(), client, "incr", "key").Err()
		scriptErr := redisconn.NewScript("return 1").Run(t.Context(), client, "key").Err()
		if sent := received.Swap(0); commandErr == nil || scriptErr == nil || sent != 2 {
			t.Errorf("%v: two commands were sent %d times: %v, %v", settings, sent, commandErr, scriptErr)
		}
	}
}

func TestRedactLeavesNoKeyValueOrPassword(t *testing.T) {
	read, _ := connect(t, values{"REDIS_HOST": "127.0.0.1", "REDIS_PASSWORD": "marker1"})
	for _, text := range []string{
		"ERR unknown command 'set', with args beginning with: 'marker' 'marker'",
		"NOPERM User ann has no permissions to access the 'marker' key",
		"ERR the proxy refuses marker1",
	} {
		if got := read.Redact(errors.New(text)); strings.Contains(got, "marker") || got[:12] != text[:12] {
			t.Errorf("got %q", got)
		}
	}
}
