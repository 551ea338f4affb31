package nats

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

// pullTimeout bounds how long a pull that a restarting server forgot is waited for.
const pullTimeout = 3 * time.Second

type consumer struct {
	*broker
	pubsub.Subscription
	streamHandle jetstream.Stream
	stopTrims    context.CancelFunc
	trimming     sync.WaitGroup
	lastAcked    atomic.Pointer[receipt]
	durableName  string

	pullMu  sync.Mutex
	durable jetstream.Consumer // nil if it may be gone
	pull    jetstream.MessageBatch
	endPull context.CancelFunc
}

type receipt struct {
	jetstream.Msg
	sequence   uint64
	hasCrashes bool
}

func receiptOf(d *pubsub.Delivery) *receipt { return d.Receipt.(*receipt) }

func (b *broker) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	c := &consumer{broker: b, Subscription: sub, durableName: format.GroupName(sub.Topic, sub.Group)}
	var err error
	if c.streamHandle, err = c.register(ctx); err != nil {
		return nil, err
	}
	ctx, c.stopTrims = context.WithCancel(context.Background())
	c.trimming.Go(func() { c.trimEveryLease(ctx) })
	return c, nil
}

func (c *consumer) register(ctx context.Context) (jetstream.Stream, error) {
	stream, err := c.ensureStream(ctx, c.Topic)
	if err != nil {
		return nil, err
	}
	c.durable, err = stream.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: c.durableName, Description: "the group " + c.Group + " of " + c.Topic,
		FilterSubjects: []string{c.Topic, resendSubject(c.Topic, c.Group)},
		AckPolicy:      jetstream.AckExplicitPolicy, AckWait: c.Lease,
		MaxDeliver: -1, MaxAckPending: -1, // the Bus sets both limits
	})
	return stream, err
}

func (c *consumer) trimEveryLease(ctx context.Context) {
	for delay.Sleep(ctx, c.Lease) == nil {
		limited, cancel := context.WithTimeout(ctx, c.Lease)
		if err := c.trim(limited, c.Topic, c.Group); err != nil && ctx.Err() == nil && c.conn.IsConnected() {
			c.log.Warn("deleting handled messages failed", zap.String("topic", c.Topic), zap.Error(err))
		}
		cancel()
	}
}

// Receive returns what has arrived of the current pull, and leaves the pull open
// for the next call.
func (c *consumer) Receive(ctx context.Context, limit int) (batch []*pubsub.Delivery, err error) {
	c.pullMu.Lock()
	defer c.pullMu.Unlock()
	if c.pull == nil {
		if err := c.startPull(ctx, limit); err != nil {
			return nil, err
		}
	}
	arrivals := c.pull.Messages()
	for msg := range arrivals {
		meta, err := msg.Metadata()
		if err != nil {
			return batch, err
		}
		batch = append(batch, &pubsub.Delivery{
			Message:     newMessage(meta.Sequence.Stream, meta.Timestamp, msg.Headers(), msg.Data()),
			Redelivered: meta.NumDelivered > 1,
			Receipt:     &receipt{Msg: msg, sequence: meta.Sequence.Stream},
		})
		if len(batch) == limit || len(arrivals) == 0 {
			return batch, nil
		}
	}
	err = c.pull.Error()
	c.endPull()
	c.pull = nil
	if err == nil || errors.Is(err, context.DeadlineExceeded) {
		return batch, nil
	}
	c.durable = nil
	return batch, err
}

func (c *consumer) startPull(ctx context.Context, limit int) (err error) {
	ctx, c.endPull = context.WithTimeout(ctx, pullTimeout)
	if err = c.checkConnected(); err == nil && c.durable == nil {
		_, err = c.register(ctx)
	}
	if err == nil {
		c.pull, err = c.durable.Fetch(limit, jetstream.FetchContext(ctx))
	}
	if err != nil {
		c.endPull()
		c.durable, c.pull = nil, nil
	}
	return err
}

// ackEach sends one kind of acknowledgement for each of batch, without waiting for the server.
func ackEach(batch []*pubsub.Delivery, send func(jetstream.Msg) error) error {
	for _, d := range batch {
		if err := send(receiptOf(d).Msg); err != nil && !errors.Is(err, jetstream.ErrMsgAlreadyAckd) {
			return err
		}
	}
	return nil
}

func (c *consumer) Ack(ctx context.Context, done []*pubsub.Delivery) error {
	if err := ackEach(done, jetstream.Msg.Ack); err != nil {
		return err
	}
	c.lastAcked.Store(receiptOf(done[len(done)-1]))
	for _, d := range done {
		if receiptOf(d).hasCrashes {
			if err := c.SetCrashes(ctx, d, 0); err != nil {
				c.log.Warn("deleting a count of crashes failed", zap.String("topic", c.Topic), zap.Error(err))
			}
		}
	}
	return nil
}

func (c *consumer) Renew(_ context.Context, held []*pubsub.Delivery) error {
	if err := c.checkConnected(); err != nil {
		return err // rather than fill the buffer that acknowledgements wait in
	}
	return ackEach(held, jetstream.Msg.InProgress)
}

func (c *consumer) Release(_ context.Context, unfinished []*pubsub.Delivery) error {
	return ackEach(unfinished, jetstream.Msg.Nak)
}

// releasePull hands back what arrived after the last Receive.
func (c *consumer) releasePull() {
	c.pullMu.Lock()
	defer c.pullMu.Unlock()
	if c.pull != nil {
		c.endPull()
		for msg := range c.pull.Messages() {
			_ = msg.Nak() // or else its lease runs out
		}
	}
}

func (c *consumer) Close(ctx context.Context) error {
	c.releasePull()
	c.stopTrims()
	c.trimming.Wait()
	if err := c.checkConnected(); err != nil {
		return err
	}
	if last := c.lastAcked.Load(); last != nil {
		// The server takes acknowledgements in order, so its answer to this one covers all.
		if _, err := c.conn.RequestWithContext(ctx, last.Reply(), []byte("+ACK")); err != nil {
			return err
		}
	}
	return c.conn.FlushWithContext(ctx)
}

func (c *consumer) Backlog(ctx context.Context) (int64, error) {
	if err := c.checkConnected(); err != nil {
		return 0, err
	}
	durable, err := c.js.Consumer(ctx, c.stream, c.durableName)
	if err != nil {
		return 0, err
	}
	info := durable.CachedInfo()
	return int64(info.NumPending) + int64(info.NumAckPending), nil
}

func (c *consumer) crashSubject(d *pubsub.Delivery) string {
	return groupSubject(c.Topic, c.Group) + ".crashes." + strconv.FormatUint(receiptOf(d).sequence, 10)
}

func (c *consumer) Crashes(ctx context.Context, d *pubsub.Delivery) (int, error) {
	if err := c.checkConnected(); err != nil {
		return 0, err
	}
	count, err := c.streamHandle.GetLastMsgForSubject(ctx, c.crashSubject(d))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	receiptOf(d).hasCrashes = true
	return strconv.Atoi(string(count.Data))
}

func (c *consumer) SetCrashes(ctx context.Context, d *pubsub.Delivery, n int) error {
	if n > 0 {
		return c.publish(ctx, c.crashSubject(d), &pubsub.Message{Topic: c.Topic, Body: strconv.AppendInt(nil, int64(n), 10)})
	}
	if err := c.checkConnected(); err != nil {
		return err
	}
	return c.streamHandle.Purge(ctx, jetstream.WithPurgeSubject(c.crashSubject(d)))
}
