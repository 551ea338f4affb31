//go:build linux

package shop

import (
	"crypto/rand"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/interop/internal/prometheus"
)

func TestPrometheusWatchesTheShop(t *testing.T) {
	t.Parallel()
	servers, ann := startBackends(t), newCustomer(t)
	shop := startReplica(t, servers.settings, ann.settings, startServices(t, newLedger(0), newLedger(0)))
	server := prometheus.Start(t, "../../deploy", "shop", shop.metricsAddress)

	t.Run("the queries of panels and rules return data", func(t *testing.T) {
		queries := slices.DeleteFunc(append(server.DashboardQueries(t), server.AlertMetrics(t)...), func(query string) bool { return !prometheus.NeedsBackends(query) })
		require.NotEmpty(t, queries)
		eventually(t, func(c *assert.CollectT) {
			_, err := ann.order(shop, rand.Text())
			require.NoError(c, err)
			queries = slices.DeleteFunc(queries, func(query string) bool { return len(server.Query(c, query)) > 0 })
			assert.Empty(c, queries)
		})
	})
	t.Run("a message that is no order fires NewDeadLetters", func(t *testing.T) {
		require.False(t, server.Firing(t, "NewDeadLetters"))
		conn, err := nats.Connect(servers.broker.URL(), nats.Timeout(time.Minute))
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.Publish("charge", []byte("not JSON")))
		eventually(t, func(c *assert.CollectT) { assert.True(c, server.Firing(c, "NewDeadLetters")) })
	})
	t.Run("a stopped database fires HighDatabaseErrorRate", func(t *testing.T) {
		require.False(t, server.Firing(t, "HighDatabaseErrorRate"))
		servers.postgres.Stop(syscall.SIGINT)
		eventually(t, func(c *assert.CollectT) {
			for range 10 {
				_, err := ann.order(shop, rand.Text())
				require.Error(c, err)
			}
			assert.True(c, server.Firing(c, "HighDatabaseErrorRate"))
		})
	})
}
