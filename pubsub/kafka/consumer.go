package kafka

import (
	"container/list"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/zero/zero/pubsub"
)

const (
	// rebalanceTimeout is how long the group waits for a member's running handlers.
	rebalanceTimeout = 5 * time.Minute
	commitTimeout    = 10 * time.Second
)

type consumer struct {
	*broker
	group        string
	topics       []string
	client       *kgo.Client
	closing      context.Context
	cancelClient context.CancelFunc // ends the client's requests
	startClose   context.CancelFunc

	mu         sync.Mutex
	partitions map[partitionID]*partition
}

type partitionID struct {
	topic  string
	number int32
}

// A partition tracks one assignment. A partition that is assigned again gets a
// new one, so that late acknowledgements from the old cannot move its offset.
type partition struct {
	partitionID
	unfinished list.List // of *pubsub.Delivery, by offset
	next       kgo.EpochOffset
}

type receipt struct {
	partition *partition
	element   *list.Element
	offset    kgo.EpochOffset
}

// committable returns the offset before which all is finished.
func (p *partition) committable() kgo.EpochOffset {
	if first := p.unfinished.Front(); first != nil {
		return first.Value.(*pubsub.Delivery).Receipt.(*receipt).offset
	}
	return p.next
}

func (b *broker) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	c := &consumer{broker: b, group: sub.Group, topics: []string{sub.Topic, resendTopic(sub.Topic, sub.Group)}, partitions: map[partitionID]*partition{}}
	for _, topic := range c.topics {
		if err := b.create(ctx, topic); err != nil {
			return nil, err
		}
	}
	c.closing, c.startClose = context.WithCancel(context.Background())
	clientCtx, cancelClient := context.WithCancel(context.Background())
	c.cancelClient = cancelClient
	var err error
	c.client, err = b.newClient(
		kgo.WithContext(clientCtx),
		kgo.ConsumerGroup(sub.Group), kgo.Balancers(newBalancer()), kgo.ConsumeTopics(c.topics...), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(4<<20), kgo.FetchMaxWait(time.Second),
		kgo.SessionTimeout(sub.Lease), kgo.HeartbeatInterval(sub.Lease/10), kgo.RebalanceTimeout(rebalanceTimeout),
		// Only what Ack marks is committed.
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second),
		kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(c.onRevoked), kgo.OnPartitionsLost(c.onLost),
	)
	if err != nil {
		c.startClose()
		c.cancelClient()
		return nil, err
	}
	return c, nil
}

func (c *consumer) Receive(ctx context.Context, limit int) ([]*pubsub.Delivery, error) {
	fetches := c.client.PollRecords(ctx, limit)
	defer c.client.AllowRebalance() // once onRevoked can find these records
	batch := make([]*pubsub.Delivery, 0, fetches.NumRecords())
	c.mu.Lock()
	defer c.mu.Unlock()
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		id := partitionID{fetched.Topic, fetched.Partition}
		for _, record := range fetched.Records {
			p := c.partitions[id]
			if p == nil {
				p = &partition{partitionID: id}
				c.partitions[id] = p
			}
			d := &pubsub.Delivery{Message: newMessage(record)}
			d.Receipt = &receipt{p, p.unfinished.PushBack(d), kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset}}
			p.next = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}
			batch = append(batch, d)
		}
	})
	return batch, fetches.Err()
}

func (c *consumer) Ack(_ context.Context, done []*pubsub.Delivery) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	marks := map[string]map[int32]kgo.EpochOffset{}
	for _, d := range done {
		r := d.Receipt.(*receipt)
		p := r.partition
		p.unfinished.Remove(r.element)
		if c.partitions[p.partitionID] != p {
			continue
		}
		if marks[p.topic] == nil {
			marks[p.topic] = map[int32]kgo.EpochOffset{}
		}
		marks[p.topic][p.number] = p.committable()
	}
	c.client.MarkCommitOffsets(marks)
	return nil
}

// onRevoked lets running handlers finish, and commits, before partitions go to
// another member.
func (c *consumer) onRevoked(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
	waiting, cancel := context.WithTimeout(c.closing, rebalanceTimeout-2*commitTimeout)
	defer cancel()
	for c.revoke(revoked) && waiting.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	c.forget(revoked)
	ctx, cancel = context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	if err := client.CommitMarkedOffsets(ctx); err != nil {
		c.log.Warn("committing before a rebalance failed; some messages may be delivered again", zap.String("group", c.group), zap.Error(err))
	}
}

// revoke reports whether a message of those partitions is still being handled.
func (c *consumer) revoke(revoked map[string][]int32) (busy bool) {
	c.eachPartition(revoked, func(p *partition) {
		for e := p.unfinished.Front(); e != nil; e = e.Next() {
			busy = e.Value.(*pubsub.Delivery).Revoke() || busy
		}
	})
	return busy
}

func (c *consumer) onLost(_ context.Context, _ *kgo.Client, lost map[string][]int32) { c.forget(lost) }

func (c *consumer) forget(numbers map[string][]int32) {
	c.revoke(numbers)
	c.eachPartition(numbers, func(p *partition) { delete(c.partitions, p.partitionID) })
}

func (c *consumer) eachPartition(numbers map[string][]int32, do func(*partition)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, p := range c.partitions {
		if slices.Contains(numbers[id.topic], id.number) {
			do(p)
		}
	}
}

// Renew has nothing to do: the client's heartbeats keep the partitions.
func (c *consumer) Renew(context.Context, []*pubsub.Delivery) error { return nil }

// Release has nothing to do: the committed offset is before these messages.
func (c *consumer) Release(context.Context, []*pubsub.Delivery) error { return nil }

func (c *consumer) Close(ctx context.Context) error {
	defer c.client.Close()
	defer c.cancelClient() // or that would wait for a broker that is down
	c.startClose()
	return errors.Join(c.client.CommitMarkedOffsets(ctx), c.client.LeaveGroupContext(ctx))
}

func (c *consumer) Backlog(ctx context.Context) (backlog int64, err error) {
	committed, err := c.admin.FetchOffsets(ctx, c.group)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return 0, err
	}
	for _, topic := range c.topics {
		ranges, err := c.offsetRanges(ctx, topic)
		if err != nil {
			return 0, err
		}
		for number, held := range ranges {
			backlog += max(0, held.end-max(held.start, committed[topic][number].At))
		}
	}
	return backlog, nil
}
