//go:build linux

package shop

import (
	"maps"
	"strconv"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
)

// backends are the servers that the shop's .replicas.env needs.
type backends struct {
	postgres *testserver.Process
	broker   *servertest.NATS
	settings map[string]string
}

func startBackends(t *testing.T) backends {
	b := backends{postgres: servertest.CloseAtEnd(t)(testserver.StartPostgres()), broker: servertest.StartNATS(t, server.Options{})}
	redis, minio := servertest.CloseAtEnd(t)(testserver.StartRedis()), servertest.CloseAtEnd(t)(testserver.StartMinIO())
	b.settings = map[string]string{
		"APP_ENV": "replicas", "DB_URL": testserver.PostgresURL(b.postgres, "postgres"), "PUBSUB_BROKER": b.broker.URL(),
		"REDIS_HOST": "127.0.0.1", "REDIS_PORT": strconv.Itoa(redis.Port),
	}
	maps.Copy(b.settings, testserver.MinIOSettings(minio))
	return b
}
