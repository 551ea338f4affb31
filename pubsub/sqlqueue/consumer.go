package sqlqueue

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/sqldb"
)

const (
	// An idle consumer looks for messages at intervals that double.
	minPollWait = 10 * time.Millisecond
	maxPollWait = 200 * time.Millisecond
	// notifiedPollWait is for what no notification tells, such as a lease that has ended.
	notifiedPollWait = time.Second
	// claimGrace lets a claim finish at shutdown, so that its rows can be released.
	claimGrace = time.Second
)

type consumer struct {
	*broker
	pubsub.Subscription
	holder   int64  // marks its leases
	leaseEnd string // an expression for the end of a lease that begins now
	wake     chan struct{}

	group      atomic.Int64
	registered time.Time

	// writing keeps statements that change the same rows from deadlocking.
	writing sync.Mutex
	// held maps a row's ID to the *pubsub.Delivery that the Bus has for it.
	held sync.Map

	// acked has the IDs of the rows acknowledged since the last claim began, which
	// may have read them first.
	acked   map[int64]bool
	ackedMu sync.Mutex
}

func (b *broker) Subscribe(ctx context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	c := &consumer{
		broker: b, Subscription: sub,
		holder:   1 + rand.Int64N(math.MaxInt64),
		leaseEnd: fmt.Sprintf("%s + %d", b.now(), sub.Lease.Milliseconds()),
		acked:    map[int64]bool{},
	}
	if err := c.join(ctx); err != nil {
		return nil, err
	}
	c.wake = b.wakeups.add(sub.Topic)
	return c, nil
}

func (c *consumer) join(ctx context.Context) error {
	id, err := c.register(ctx, c.Topic, c.Group)
	if err == nil {
		c.group.Store(id)
		c.registered = time.Now()
	}
	return err
}

func (c *consumer) Receive(ctx context.Context, limit int) ([]*pubsub.Delivery, error) {
	claiming, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(claimGrace, cancel) })()

	for wait := minPollWait; ; wait = min(2*wait, maxPollWait) {
		select {
		case <-c.wake: // this claim sees what it told of
		default:
		}
		rows, err := c.claim(claiming, min(limit, maxBatchRows))
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			return c.hold(rows), nil
		}
		if time.Since(c.registered) >= c.Lease { // the group may have been removed
			return nil, c.join(claiming)
		}
		if c.wakeups.listening.Load() {
			wait = notifiedPollWait
		}
		select {
		case <-c.wake:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// hold leaves out the rows that the Bus still has or has just acknowledged, whose
// leases ran out while the database was away or busy. A first claim is no such row:
// the database has lost its last commits, as in a failover, and has used the ID again.
func (c *consumer) hold(rows []row) []*pubsub.Delivery {
	c.ackedMu.Lock()
	defer c.ackedMu.Unlock()
	batch := make([]*pubsub.Delivery, 0, len(rows))
	for _, r := range rows {
		d := r.delivery()
		if d.Redelivered && c.acked[r.ID] {
			continue
		}
		if earlier, has := c.held.LoadOrStore(r.ID, d); has {
			if d.Redelivered {
				continue
			}
			earlier.(*pubsub.Delivery).Revoke()
			c.held.Store(r.ID, d)
		}
		batch = append(batch, d)
	}
	return batch
}

func (c *consumer) forget(deliveries ...*pubsub.Delivery) {
	for _, d := range deliveries {
		c.held.CompareAndDelete(rowID(d), d)
	}
}

func (c *consumer) markAcked(done []*pubsub.Delivery) {
	c.ackedMu.Lock()
	defer c.ackedMu.Unlock()
	for _, d := range done {
		c.acked[rowID(d)] = true
	}
}

func (c *consumer) clearAcked() {
	c.ackedMu.Lock()
	defer c.ackedMu.Unlock()
	clear(c.acked)
}

// Ack also deletes rows that another member has taken over, or two members with slow
// handlers could pass one back and forth. It spares a row that has only reused an ID.
func (c *consumer) Ack(ctx context.Context, done []*pubsub.Delivery) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	done = slices.DeleteFunc(slices.Clone(done), func(d *pubsub.Delivery) bool {
		current, has := c.held.Load(rowID(d))
		return has && current != d
	})
	if len(done) == 0 {
		return nil
	}
	where, args := c.deliveriesIn(c.group.Load(), rowIDs(done))
	where += fmt.Sprintf(" and (holder = %d or claims > 1)", c.holder)
	if _, err := c.exec(ctx, c.deleteFrom("zero_pubsub_deliveries")+where, args...); err != nil {
		return err
	}
	c.markAcked(done)
	c.forget(done...)
	c.vacuum.count(len(done))
	return nil
}

// whereHeld returns a where clause for those of the deliveries that no other member has claimed since.
func (c *consumer) whereHeld(deliveries ...*pubsub.Delivery) (where string, args []any) {
	where, args = c.deliveriesIn(c.group.Load(), rowIDs(deliveries))
	return fmt.Sprintf("%s and holder = %d", where, c.holder), args
}

func (c *consumer) update(ctx context.Context, assignments string, deliveries ...*pubsub.Delivery) (int64, error) {
	where, args := c.whereHeld(deliveries...)
	return c.exec(ctx, "update zero_pubsub_deliveries"+c.byID+" set "+assignments+where, args...)
}

func (c *consumer) Renew(ctx context.Context, held []*pubsub.Delivery) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	held = slices.DeleteFunc(slices.Clone(held), func(d *pubsub.Delivery) bool {
		current, _ := c.held.Load(rowID(d))
		return current != d
	})
	if len(held) == 0 {
		return nil
	}
	renewed, err := c.update(ctx, "leased_until = "+c.leaseEnd, held...)
	if err != nil || renewed == int64(len(held)) {
		return err
	}
	return c.revokeLost(ctx, held)
}

func (c *consumer) revokeLost(ctx context.Context, held []*pubsub.Delivery) error {
	where, args := c.whereHeld(held...)
	kept, err := sqldb.All[int64](ctx, c.db, c.rebind("select id from zero_pubsub_deliveries"+where+" order by id"), args...)
	if err != nil {
		return err
	}
	for _, d := range held {
		if _, found := slices.BinarySearch(kept, rowID(d)); !found {
			d.Revoke()
			c.forget(d)
		}
	}
	return nil
}

func (c *consumer) Release(ctx context.Context, unfinished []*pubsub.Delivery) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	defer c.wakeups.announce(c.Topic)
	c.forget(unfinished...)
	_, err := c.update(ctx, "holder = 0, leased_until = 0", unfinished...)
	return err
}

func (c *consumer) Close(context.Context) error {
	c.wakeups.remove(c.Topic, c.wake)
	return nil
}

func (c *consumer) Backlog(ctx context.Context) (int64, error) {
	return c.queryInt(ctx, `select (select count(*) from zero_pubsub_messages where topic = ?)
		+ (select count(*) from zero_pubsub_deliveries where group_id = ?)`, c.Topic, c.group.Load())
}

func (c *consumer) Crashes(ctx context.Context, d *pubsub.Delivery) (int, error) {
	n, err := c.queryInt(ctx, "select coalesce(max(crashes), 0) from zero_pubsub_deliveries where group_id = ? and id = ?", c.group.Load(), rowID(d))
	return int(n), err
}

// SetCrashes ignores the holder: an attempt that outlived its lease must still take its count back.
func (c *consumer) SetCrashes(ctx context.Context, d *pubsub.Delivery, n int) error {
	_, err := c.exec(ctx, "update zero_pubsub_deliveries set crashes = ? where group_id = ? and id = ?", n, c.group.Load(), rowID(d))
	return err
}
