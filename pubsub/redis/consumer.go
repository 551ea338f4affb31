package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

const (
	// pollInterval is how often a member looks for abandoned and resent messages.
	// It also limits a blocking read, which a shutdown cannot interrupt.
	pollInterval = 500 * time.Millisecond
	// idsPerScript keeps each script short, as Redis does nothing else meanwhile.
	idsPerScript = 512

	memberPrefix = "zero-"
	// releasedHolder holds released messages, where a late Renew cannot reach them.
	releasedHolder = memberPrefix + "released"
	firstID        = "0-0"
)

type consumer struct {
	*broker
	pubsub.Subscription
	name, resent, crashes string
	reader                goredis.UniversalClient // its own, so that blocking reads cannot use up the shared pool

	held    sync.Map // position to *pubsub.Delivery, for all that the Bus holds
	counted sync.Map // the positions that may have a count of crashes

	// Only Receive uses these.
	registered            bool
	cursors               map[string]string // where each stream's search for abandoned messages goes on
	nextPoll, nextCleanUp time.Time
}

func (b *broker) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	c := &consumer{
		broker: b, Subscription: sub, name: memberPrefix + rand.Text(),
		resent: resendKey(sub.Topic, sub.Group), crashes: crashesKey(sub.Topic, sub.Group),
	}
	if err := c.register(ctx); err != nil {
		return nil, b.translate(err)
	}
	c.reader = b.settings.NewClient()
	return c, nil
}

func (c *consumer) streams() []string { return []string{c.Topic, c.resent} }

func (c *consumer) register(ctx context.Context) error {
	c.cursors = map[string]string{}
	for _, stream := range c.streams() {
		// It asks first because a full Redis refuses XGROUP CREATE, and must still be emptied.
		err := c.client.XPending(ctx, stream, c.Group).Err()
		if goredis.HasErrorPrefix(err, "NOGROUP") {
			err = c.client.XGroupCreateMkStream(ctx, stream, c.Group, firstID).Err()
		}
		if err != nil && !goredis.HasErrorPrefix(err, "BUSYGROUP") {
			return err
		}
		c.cursors[stream] = firstID
	}
	// If Redis lost its data, the other groups get a lease to register again before anything is trimmed.
	c.registered, c.nextCleanUp = true, time.Now().Add(c.Lease)
	return nil
}

func (c *consumer) Receive(ctx context.Context, limit int) ([]*pubsub.Delivery, error) {
	// A read that was cut off would leave its messages to wait for their leases.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.Lease+pollInterval)
	defer cancel()
	batch, err := c.receive(ctx, limit)
	c.registered = err == nil // Redis may come back without the group

	// After an outage, this member can claim a message that it still holds.
	return slices.DeleteFunc(batch, func(d *pubsub.Delivery) bool {
		_, held := c.held.LoadOrStore(positionOf(d), d)
		return held
	}), c.translate(err)
}

func (c *consumer) receive(ctx context.Context, limit int) ([]*pubsub.Delivery, error) {
	if !c.registered {
		if err := c.register(ctx); err != nil {
			return nil, err
		}
	}
	if time.Now().After(c.nextCleanUp) {
		c.nextCleanUp = time.Now().Add(c.Lease)
		if err := c.cleanUp(ctx); err != nil {
			c.log.Warn("deleting handled messages failed", zap.String("topic", c.Topic), zap.Error(c.translate(err)))
		}
	}
	if time.Now().After(c.nextPoll) {
		if batch, err := c.poll(ctx, limit); len(batch) > 0 || err != nil {
			return batch, err
		}
		c.nextPoll = time.Now().Add(pollInterval)
	}
	return c.read(ctx, c.Topic, limit, pollInterval)
}

// poll returns abandoned messages, or else resent ones.
func (c *consumer) poll(ctx context.Context, limit int) ([]*pubsub.Delivery, error) {
	for _, stream := range c.streams() {
		if batch, err := c.claimAbandoned(ctx, stream, limit); len(batch) > 0 || err != nil {
			return batch, err
		}
	}
	const noWait = -1
	return c.read(ctx, c.resent, limit, noWait)
}

func (c *consumer) claimAbandoned(ctx context.Context, stream string, limit int) (batch []*pubsub.Delivery, err error) {
	for {
		entries, next, err := c.reader.XAutoClaim(ctx, &goredis.XAutoClaimArgs{
			Stream: stream, Group: c.Group, Consumer: c.name, MinIdle: c.Lease, Start: c.cursors[stream], Count: int64(limit),
		}).Result()
		if err != nil {
			return nil, err
		}
		c.cursors[stream] = next
		for _, entry := range entries {
			d := newDelivery(stream, entry)
			d.Redelivered = true
			batch = append(batch, d)
		}
		if len(batch) > 0 || next == firstID {
			return batch, nil
		}
	}
}

func (c *consumer) read(ctx context.Context, stream string, limit int, wait time.Duration) (batch []*pubsub.Delivery, err error) {
	results, err := c.reader.XReadGroup(ctx, &goredis.XReadGroupArgs{
		Group: c.Group, Consumer: c.name, Streams: []string{stream, ">"}, Count: int64(limit), Block: wait,
	}).Result()
	if errors.Is(err, goredis.Nil) {
		return nil, nil
	}
	for _, result := range results {
		for _, entry := range result.Messages {
			batch = append(batch, newDelivery(stream, entry))
		}
	}
	return batch, err
}

// cleanUp deletes what every group has handled, and the members that are gone.
func (c *consumer) cleanUp(ctx context.Context) (err error) {
	for _, stream := range c.streams() {
		if !format.IsDeadTopic(stream) { // dead letters stay listed, even if a group subscribes to them
			err = errors.Join(err, trim.Run(ctx, c.client, stream).Err())
		}
		err = errors.Join(err, removeMembers.Run(ctx, c.client, stream, c.Group, memberPrefix, c.Lease.Milliseconds()).Err())
	}
	return err
}

func idsByStream(batch []*pubsub.Delivery) map[string][]string {
	ids := map[string][]string{}
	for _, d := range batch {
		stored := positionOf(d)
		ids[stored.stream] = append(ids[stored.stream], stored.id)
	}
	return ids
}

func (c *consumer) Ack(ctx context.Context, done []*pubsub.Delivery) error {
	for stream, ids := range idsByStream(done) {
		if err := c.client.XAck(ctx, stream, c.Group, ids...).Err(); err != nil {
			return c.translate(err)
		}
	}
	for _, d := range done {
		if _, counted := c.counted.Load(positionOf(d)); counted {
			if err := c.SetCrashes(ctx, d, 0); err != nil {
				return err
			}
		}
		c.held.CompareAndDelete(positionOf(d), d)
	}
	return nil
}

func (c *consumer) Renew(ctx context.Context, held []*pubsub.Delivery) error {
	return c.assign(ctx, held, c.name)
}

func (c *consumer) Release(ctx context.Context, unfinished []*pubsub.Delivery) error {
	return c.assign(ctx, unfinished, releasedHolder)
}

// assign gives holder the messages that this member still has, and revokes those
// that another has claimed. One that Redis has lost stays with the Bus.
func (c *consumer) assign(ctx context.Context, batch []*pubsub.Delivery, holder string) error {
	for stream, all := range idsByStream(batch) {
		for ids := range slices.Chunk(all, idsPerScript) {
			args := []any{c.Group, c.name, holder}
			for _, id := range ids {
				args = append(args, id)
			}
			lost, err := claimOwn.Run(ctx, c.client, stream, args...).StringSlice()
			if err != nil {
				return c.translate(err)
			}
			for _, id := range lost {
				if d, held := c.held.LoadAndDelete(position{stream, id}); held {
					d.(*pubsub.Delivery).Revoke()
				}
			}
		}
	}
	return nil
}

func (c *consumer) Close(ctx context.Context) error {
	err := c.reader.Close()
	for _, stream := range c.streams() {
		err = errors.Join(err, removeMembers.Run(ctx, c.client, stream, c.Group, c.name, 0).Err())
	}
	return c.translate(err)
}

func (c *consumer) Backlog(ctx context.Context) (total int64, err error) {
	for _, stream := range c.streams() {
		n, err := countBacklog.Run(ctx, c.client, stream, c.Group).Int64()
		if err != nil {
			return 0, c.translate(err)
		}
		total += n
	}
	return total, nil
}

// crashField names d in the hash of crashes. The two streams' IDs can be equal.
func (c *consumer) crashField(d *pubsub.Delivery) string {
	stored := positionOf(d)
	if stored.stream == c.resent {
		return "resend." + stored.id
	}
	return stored.id
}

func (c *consumer) Crashes(ctx context.Context, d *pubsub.Delivery) (int, error) {
	n, err := c.client.HGet(ctx, c.crashes, c.crashField(d)).Int()
	if errors.Is(err, goredis.Nil) {
		return 0, nil
	}
	c.counted.Store(positionOf(d), true)
	return n, c.translate(err)
}

func (c *consumer) SetCrashes(ctx context.Context, d *pubsub.Delivery, n int) error {
	if n > 0 {
		c.counted.Store(positionOf(d), true)
		return c.translate(c.client.HSet(ctx, c.crashes, c.crashField(d), n).Err())
	}
	if err := c.client.HDel(ctx, c.crashes, c.crashField(d)).Err(); err != nil {
		return c.translate(err)
	}
	c.counted.Delete(positionOf(d))
	return nil
}
