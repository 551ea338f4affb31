//go:build linux

package shop

import (
	"maps"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/testserver"
)

// backends are the servers that the shop's .replicas.env needs.
type backends struct {
	postgres *testserver.Process
	broker   *broker
	settings map[string]string
}

func startBackends(t *testing.T) backends {
	b := backends{postgres: closeAtEnd(t)(testserver.StartPostgres()), broker: startBroker(t)}
	redis, minio := closeAtEnd(t)(testserver.StartRedis()), closeAtEnd(t)(testserver.StartMinIO())
	b.settings = map[string]string{
		"APP_ENV": "replicas", "DB_URL": testserver.PostgresURL(b.postgres, "postgres"), "PUBSUB_BROKER": b.broker.ClientURL(),
		"REDIS_HOST": "127.0.0.1", "REDIS_PORT": strconv.Itoa(redis.Port),
	}
	maps.Copy(b.settings, testserver.MinIOSettings(minio))
	return b
}

// A broker is nats-server, in this process. It keeps its port and data across a restart.
type broker struct {
	*server.Server
	options server.Options
}

func startBroker(t *testing.T) *broker {
	b := &broker{options: server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: t.TempDir(), NoSigs: true}}
	b.start(t)
	t.Cleanup(b.stop)
	b.options.Port = b.Addr().(*net.TCPAddr).Port
	return b
}

func (b *broker) start(t *testing.T) {
	running, err := server.NewServer(b.options.Clone())
	require.NoError(t, err)
	b.Server = running
	b.Start()
	require.True(t, b.ReadyForConnections(time.Minute), "nats-server did not start")
}

func (b *broker) stop() {
	b.Shutdown()
	b.WaitForShutdown()
}
