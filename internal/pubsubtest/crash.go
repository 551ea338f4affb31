package pubsubtest

import (
	"context"
	"sync/atomic"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub"
)

// killedBy returns a Target whose consumers tell the broker nothing once dead is
// set, as if their process had been killed.
func (target Target) killedBy(dead *atomic.Bool) Target {
	list := target.Backends
	target.Backends = func(app *zero.App) ([]pubsub.Backend, error) {
		backends, err := list(app)
		for i, backend := range backends {
			backends[i].Open = func(app *zero.App) (pubsub.Broker, error) {
				broker, err := backend.Open(app)
				return &killableBroker{broker, dead}, err
			}
		}
		return backends, err
	}
	return target
}

type killableBroker struct {
	pubsub.Broker
	dead *atomic.Bool
}

func (b *killableBroker) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	consumer, err := b.Broker.Subscribe(ctx, sub)
	if err != nil {
		return nil, err
	}
	return &killableConsumer{consumer, consumer.(pubsub.CrashCounter), b.dead}, nil
}

type killableConsumer struct {
	pubsub.Consumer
	pubsub.CrashCounter
	dead *atomic.Bool
}

func (c *killableConsumer) ifAlive(do func() error) error {
	if c.dead.Load() {
		return nil
	}
	return do()
}

func (c *killableConsumer) Ack(ctx context.Context, done []*pubsub.Delivery) error {
	return c.ifAlive(func() error { return c.Consumer.Ack(ctx, done) })
}

func (c *killableConsumer) Renew(ctx context.Context, held []*pubsub.Delivery) error {
	return c.ifAlive(func() error { return c.Consumer.Renew(ctx, held) })
}

func (c *killableConsumer) Release(ctx context.Context, unfinished []*pubsub.Delivery) error {
	return c.ifAlive(func() error { return c.Consumer.Release(ctx, unfinished) })
}

func (c *killableConsumer) SetCrashes(ctx context.Context, d *pubsub.Delivery, n int) error {
	return c.ifAlive(func() error { return c.CrashCounter.SetCrashes(ctx, d, n) })
}
