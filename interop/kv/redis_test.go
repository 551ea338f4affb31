// Package kv_test runs package kv on real Redis, PostgreSQL and MariaDB.
package kv_test

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/kv/rediskv"
	"github.com/zero/zero/redisstore"
	"github.com/zero/zero/zerotest"
)

type settings = map[string]string

const documentedRights = "--user ann on >secret ~*:kv:* +get +set +del +eval +evalsha +info"

var asAnn = settings{"REDIS_USER": "ann", "REDIS_PASSWORD": "secret"}

func closeAtEnd(t *testing.T, server io.Closer, err error) {
	t.Helper()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
}

func startRedis(t *testing.T, args string) settings {
	server, err := testserver.StartRedis(strings.Fields(args)...)
	closeAtEnd(t, server, err)
	return settings{"REDIS_HOST": "127.0.0.1", "REDIS_PORT": strconv.Itoa(server.Port)}
}

func onRedis(all ...settings) kvtest.Target {
	target := kvtest.Target{Settings: settings{}, Backend: func(*testing.T, *zero.App) kv.Backend { return rediskv.Backend() }}
	for _, some := range all {
		maps.Copy(target.Settings, some)
	}
	return target
}

// startError starts an app that has claims to keep.
func startError(t *testing.T, where settings, opts ...kv.Option) error {
	app := zerotest.NewApp(t, where)
	store, err := kv.Open(app.App, append(opts, rediskv.Backend())...)
	require.NoError(t, err)
	require.NoError(t, app.AddCronJob("@daily", "report", func(*zero.Job) error { return nil }, kv.OneReplica(store)))
	return app.App.Start(t.Context())
}

func TestRedisWithOnlyTheDocumentedRights(t *testing.T) {
	t.Parallel()
	kvtest.Run(t, onRedis(startRedis(t, documentedRights), asAnn))
}

func TestEachMissingRightStopsStartUp(t *testing.T) {
	t.Parallel()
	commands, users := []string{"get", "set", "del", "eval", "evalsha"}, ""
	for _, command := range commands {
		users += " --user no-" + command + " on >secret ~* +@all -" + command
	}
	where := startRedis(t, users)
	for _, command := range commands {
		assert.ErrorContains(t, startError(t, onRedis(where, settings{"REDIS_USER": "no-" + command, "REDIS_PASSWORD": "secret"}).Settings), "REDIS_USER needs", command)
	}
}

func TestARedisThatEvictsIsRefusedForClaimsAlone(t *testing.T) {
	t.Parallel()
	evicting := startRedis(t, "--maxmemory 100mb --maxmemory-policy volatile-lru")
	require.ErrorContains(t, startError(t, evicting), "noeviction")
	require.NoError(t, startError(t, evicting, kv.AllowEviction()))
	onRedis(evicting).Open(t, "cache").Start()
	require.NoError(t, startError(t, startRedis(t, "--maxmemory 100mb")))
}

func TestRedisWithMutualTLS(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	own, client := ca.Issue(t, "redis"), ca.Issue(t, "app")
	server, err := testserver.NewProcess("redis")
	closeAtEnd(t, server, err)
	for name, file := range (settings{"ca": ca.File, "cert": own.CertFile, "key": own.KeyFile}) { // to where its user can read them
		text, err := os.ReadFile(file)
		require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(server.Dir, name), text, 0o644)))
	}
	port := strconv.Itoa(server.Port)
	server.Args = strings.Fields("redis-server --bind 127.0.0.1 --port 0 --tls-ca-cert-file ca --tls-cert-file cert --tls-key-file key --tls-port " + port)
	require.NoError(t, server.Start())

	r := onRedis(settings{"REDIS_HOST": "127.0.0.1", "REDIS_PORT": port, "REDIS_TLS_CA_CERT": ca.File, "REDIS_TLS_CERT": client.CertFile, "REDIS_TLS_KEY": client.KeyFile}).Open(t, "shop")
	r.Start()
	require.NoError(t, r.Store.Set(t.Context(), "k", nil, 0))
}

func TestRedisWithSentinel(t *testing.T) {
	t.Parallel()
	group, err := testserver.StartRedisSentinel()
	closeAtEnd(t, group, err)
	where := settings{"REDIS_SENTINEL_ADDRS": group.Sentinel.Addr, "REDIS_SENTINEL_MASTER": testserver.SentinelMaster}
	kvtest.Run(t, onRedis(where))
	assert.ErrorContains(t, startError(t, onRedis(where, settings{"REDIS_SENTINEL_MASTER": "other"}).Settings), "REDIS_SENTINEL_MASTER")
	assert.ErrorContains(t, startError(t, onRedis(where, settings{"REDIS_SENTINEL_ADDRS": group.Replica.Addr}).Settings), "not a Sentinel")
	assert.ErrorContains(t, startError(t, onRedis(where, settings{"REDIS_SENTINEL_USER": "ann", "REDIS_SENTINEL_PASSWORD": "wrong"}).Settings), "REDIS_SENTINEL_PASSWORD")
	assert.ErrorContains(t, startError(t, settings{"REDIS_HOST": "127.0.0.1", "REDIS_PORT": strconv.Itoa(group.Sentinel.Port)}), "REDIS_SENTINEL_ADDRS")
	assert.ErrorContains(t, startError(t, settings{"REDIS_CLUSTER_ADDRS": group.Replica.Addr}), "not in a Redis Cluster")
	requireFailOver(t, group, where)
}

func TestRedisCluster(t *testing.T) {
	t.Parallel()
	group, err := testserver.StartRedisCluster(strings.Fields(documentedRights + " +cluster|slots")...)
	closeAtEnd(t, group, err)
	where := settings{"REDIS_CLUSTER_ADDRS": group.Masters[0].Addr + "," + group.Masters[1].Addr}
	kvtest.Run(t, onRedis(where, asAnn))
	assert.ErrorContains(t, startError(t, settings{"REDIS_HOST": "127.0.0.1", "REDIS_PORT": strconv.Itoa(group.Masters[0].Port)}), "REDIS_CLUSTER_ADDRS")
	assert.ErrorContains(t, startError(t, onRedis(where, settings{"REDIS_USER": "ann", "REDIS_PASSWORD": "wrong"}).Settings), "REDIS_PASSWORD")
	requireFailOver(t, group, where)
}

// requireFailOver checks that a Store and a rate limit both follow the master, and keep their keys.
func requireFailOver(t *testing.T, group *testserver.RedisGroup, where settings) {
	const keys = 30
	r, limits := onRedis(where).Open(t, "shop"), redisstore.New()
	r.Start()
	zerotest.NewApp(t, where, zero.WithStore(limits))
	for i := range keys {
		require.NoError(t, r.Store.Set(t.Context(), strconv.Itoa(i), []byte("kept"), time.Hour))
		kvtest.Eventually(t, "a call is counted", func() bool {
			_, _, err := limits.Take(t.Context(), strconv.Itoa(i), 1, time.Hour)
			return err == nil
		})
	}
	require.NoError(t, group.FailOver())
	for i := range keys {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			swapped, err := r.Store.CompareAndSwap(t.Context(), strconv.Itoa(i), []byte("kept"), []byte("kept"), time.Hour)
			if err != nil {
				assert.ErrorIs(t, err, kv.ErrUnavailable)
			}
			allowed, _, limitErr := limits.Take(t.Context(), strconv.Itoa(i), 1, time.Hour)
			assert.True(c, swapped, err)
			assert.True(c, !allowed && limitErr == nil, limitErr)
		}, time.Minute, 10*time.Millisecond)
	}
}

func TestThreeAppsRunEachDueTimeOnce(t *testing.T) {
	t.Parallel()
	where := onRedis(startRedis(t, ""), settings{"HTTP_HOST": "127.0.0.1", "HTTP_PORT": "0"}).Settings
	var mu sync.Mutex
	offers, runs := map[int64]int{}, map[int64]int{}
	count := func(counts map[int64]int) zero.CronOption {
		return func(cron *zero.CronJob) error {
			run := cron.Run
			cron.Run = func(job *zero.Job, due time.Time) error {
				mu.Lock()
				counts[due.UnixNano()]++
				mu.Unlock()
				return run(job, due)
			}
			return nil
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	var apps sync.WaitGroup
	defer apps.Wait()
	defer stop()
	for range 3 {
		app, err := zero.New(zero.WithConfig(config.FromMap(where)), zero.WithLogOutput(io.Discard))
		require.NoError(t, err)
		store, err := kv.Open(app, rediskv.Backend())
		require.NoError(t, err)
		require.NoError(t, app.AddCronJob("* * * * * *", "tick", func(*zero.Job) error { return nil }, count(runs), kv.OneReplica(store), count(offers)))
		apps.Go(func() { assert.NoError(t, app.RunContext(ctx)) })
	}
	kvtest.Eventually(t, "all three have competed four times", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(slices.DeleteFunc(slices.Collect(maps.Values(offers)), func(n int) bool { return n < 3 })) >= 4
	})
	stop()
	apps.Wait()
	for due := range offers {
		assert.Equal(t, 1, runs[due])
	}
}
