package mqtt

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"

	"github.com/zero/zero/pubsub"
)

// A consumer joins its group as a new member whenever the last has lost a connection.
type consumer struct {
	broker *broker
	sub    pubsub.Subscription
	member atomic.Pointer[member]
}

func (b *broker) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	m, err := b.join(ctx, sub)
	if err != nil {
		return nil, err
	}
	c := &consumer{broker: b, sub: sub}
	c.member.Store(m)
	b.consumers.Store(c, true)
	return c, nil
}

func (c *consumer) checkHealth() error {
	m := c.member.Load()
	if m.work.lost() {
		return fmt.Errorf("receiving %s: %w", c.sub.Topic, errConnectionLost)
	}
	if failure := m.leadFailure.Load(); failure != nil {
		return fmt.Errorf("forwarding %s: %w", c.sub.Topic, *failure)
	}
	return nil
}

func (c *consumer) Receive(ctx context.Context, limit int) ([]*pubsub.Delivery, error) {
	m := c.member.Load()
	if m.work.lost() {
		return nil, c.rejoin(ctx, m)
	}
	batch, err := m.work.receive(ctx, limit)
	if err != nil {
		return nil, err
	}
	fresh := m.window.add(m, batch)
	if len(fresh) < len(batch) { // a moved message may have finished before its copy came
		err = m.window.flushIfHalfBlocked(ctx)
	}
	return fresh, err
}

func (c *consumer) rejoin(ctx context.Context, old *member) error {
	old.leave()
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	m, err := c.broker.join(ctx, c.sub)
	if err != nil {
		return err
	}
	c.member.Store(m)
	return m.setState(ctx, old.memberTopic(old.id), gone) // a broker that restarts may send no wills
}

func (c *consumer) Ack(ctx context.Context, done []*pubsub.Delivery) error {
	m := c.member.Load()
	for _, d := range done {
		r := d.Receipt.(*receipt)
		r.member.window.finish(r)
	}
	err := m.window.flushIfHalfBlocked(ctx)
	for _, d := range done {
		if d.Redelivered && !m.control.lost() && m.state.value(m.crashesTopic(d.ID)) != "" {
			err = errors.Join(err, c.SetCrashes(ctx, d, 0))
		}
	}
	return err
}

// Renew has no leases to extend, as the member renews its own record. It limits
// how long a finished message waits for its acknowledgement.
func (c *consumer) Renew(ctx context.Context, _ []*pubsub.Delivery) error {
	return c.member.Load().window.flush(ctx, 1)
}

// Release leaves the messages in the session, which the leader empties after Close.
func (c *consumer) Release(context.Context, []*pubsub.Delivery) error { return nil }

func (c *consumer) Close(ctx context.Context) error {
	c.broker.consumers.Delete(c)
	m := c.member.Load()
	defer m.leave()
	return m.window.flush(ctx, 1)
}

func (c *consumer) Crashes(_ context.Context, d *pubsub.Delivery) (int, error) {
	m := c.member.Load()
	if count := m.state.value(m.crashesTopic(d.ID)); count != "" {
		return strconv.Atoi(count)
	}
	return 0, nil
}

func (c *consumer) SetCrashes(ctx context.Context, d *pubsub.Delivery, n int) error {
	m, count := c.member.Load(), ""
	if n > 0 {
		count = strconv.Itoa(n)
	}
	return m.setState(ctx, m.crashesTopic(d.ID), count)
}
