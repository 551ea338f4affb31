package pubsub_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
)

type slowToRegister struct{ *memory }

func (m slowToRegister) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	select {
	case <-time.After(5 * time.Second):
		return m.memory.Subscribe(ctx, sub)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestStartWaitsForABusyDatabaseToRegisterAGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database := newMemory()
		_, err := database.Subscribe(t.Context(), pubsub.Subscription{Topic: topic, Group: "first"})
		must(t, err)
		backend := database.backend("sql")
		backend.Open = func(*zero.App) (pubsub.Broker, error) { return slowToRegister{database}, nil }
		app := pubsubtest.Target{Backends: pubsubtest.Only(backend)}.NewApp(t)
		calls := app.Subscribe(topic, nil)
		app.Start()
		app.Publish(topic, "a")
		calls.Expect("a")
	})
}
