package redis_test

import (
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/redis"
)

func newTarget(t *testing.T) pubsubtest.Target {
	server := miniredis.RunT(t)
	return pubsubtest.Target{
		Settings: map[string]string{"REDIS_HOST": server.Host(), "REDIS_PORT": server.Port()},
		Backends: pubsubtest.Only(redis.Backend()),
	}
}

func TestContract(t *testing.T) {
	target := newTarget(t)
	target.NoBacklog = true // miniredis gives the stream's length as every group's lag
	pubsubtest.Run(t, target)
}

func TestAHeaderCannotReplaceTheBody(t *testing.T) {
	err := newTarget(t).NewApp(t).Bus.Publish(t.Context(), "orders", "a", pubsub.Header("payload", "b"))
	if err == nil || !strings.Contains(err.Error(), "payload is reserved") {
		t.Errorf("got %v", err)
	}
}
