package pubsub

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/delay"
)

const (
	backlogInterval = 10 * time.Second
	minBrokerWait   = 100 * time.Millisecond
	maxBrokerWait   = 5 * time.Second
)

// A subscriber moves messages between a Consumer and a queue: it receives,
// renews, acknowledges and releases them.
type subscriber struct {
	Subscription
	options  options
	bus      *Bus
	broker   Broker
	handler  Handler
	jobName  string
	log      *zap.Logger
	counters counters
	dead     prometheus.Counter

	joinFailure atomic.Pointer[error]
	mu          sync.Mutex
	consumer    Consumer // set once
	left        bool
}

func (b *Bus) newSubscriber(broker Broker, topic string, handler Handler, o options) *subscriber {
	return &subscriber{
		Subscription: Subscription{Topic: topic, Group: o.group, Limit: o.concurrency + o.prefetch, Lease: b.settings.lease},
		options:      o, bus: b, broker: broker, handler: handler,
		jobName:  "process " + topic,
		log:      b.app.Logger.With(zap.String("topic", topic), zap.String("group", o.group)),
		counters: counters{b.metrics.total.WithLabelValues(topic, o.group), b.metrics.success.WithLabelValues(topic, o.group)},
		dead:     b.metrics.dead.WithLabelValues(topic, o.group),
	}
}

// call gives one call of the broker its time limit.
func (s *subscriber) call(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, s.bus.settings.timeout)
	defer cancel()
	return do(ctx)
}

func (s *subscriber) join(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.consumer != nil {
		return nil
	}
	consumer, err := s.broker.Subscribe(ctx, s.Subscription)
	if err != nil {
		s.joinFailure.Store(&err)
		return err
	}
	s.consumer = consumer
	s.joinFailure.Store(nil)
	return nil
}

func (s *subscriber) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.consumer != nil && !s.left {
		s.left = true
		s.warnIf(s.call(context.Background(), s.consumer.Close), "leaving the group failed; some messages may be delivered again")
	}
}

func (s *subscriber) warnIf(err error, message string) {
	if err != nil {
		s.log.Warn(message, zap.Error(err))
	}
}

// run is the subscription's worker. When its context ends it stops receiving, but
// keeps the leases of running handlers until they finish and are acknowledged.
func (s *subscriber) run(worker *zero.Job) error {
	if !s.repeat(worker, "subscribing failed", func() error { return s.call(worker, s.join) }) {
		return nil
	}
	q := newQueue(s.Limit, s.options)
	defer context.AfterFunc(worker, q.close)()
	draining, endDrain := context.WithCancel(context.Background())
	defer endDrain()

	var handlers, background sync.WaitGroup
	for range s.options.concurrency {
		handlers.Go(func() {
			for d := q.next(); d != nil; d = q.next() {
				s.process(worker, q, d)
			}
		})
	}
	background.Go(func() { s.acknowledge(draining, q) })
	background.Go(func() { every(draining, s.Lease/4, func() { s.renew(draining, q) }) })
	if counter, ok := s.consumer.(BacklogCounter); ok {
		background.Go(func() { s.watchBacklog(worker, counter) })
	}

	s.receive(worker, q)
	s.release(q)
	handlers.Wait()
	s.release(q) // those that failed meanwhile
	endDrain()
	background.Wait()
	s.leave()
	return nil
}

func (s *subscriber) receive(ctx context.Context, q *queue) {
	for room := q.waitForRoom(); room > 0; room = q.waitForRoom() {
		for room > 0 && ctx.Err() == nil {
			s.repeat(ctx, "receiving failed", func() error {
				if room <= 0 {
					return nil
				}
				batch, err := s.consumer.Receive(ctx, room)
				for _, d := range batch {
					d.adoptHeaders(s.Topic)
				}
				q.add(batch)
				room -= len(batch)
				return err
			})
		}
		if ctx.Err() != nil {
			break
		}
	}
	q.close()
}

// acknowledge sends what finished during the previous Ack as one batch. Once ctx
// has ended, it gives the rest one last try.
func (s *subscriber) acknowledge(ctx context.Context, q *queue) {
	var batch []*Delivery
	ack := func() error {
		if batch = q.takeFinished(batch); len(batch) == 0 {
			return nil
		}
		err := s.call(context.Background(), func(ctx context.Context) error { return s.consumer.Ack(ctx, batch) })
		if err == nil {
			q.forget(batch)
			clear(batch)
			batch = batch[:0]
		}
		return err
	}
	for {
		select {
		case <-q.hasFinished:
			s.repeat(ctx, "acknowledging failed", ack)
		case <-ctx.Done():
			s.warnIf(ack(), "acknowledging failed; some messages will be delivered again")
			return
		}
	}
}

func (s *subscriber) renew(ctx context.Context, q *queue) {
	held := q.snapshot()
	if len(held) == 0 {
		return
	}
	limited, cancel := context.WithTimeout(ctx, s.Lease/2) // leaves time for another try
	defer cancel()
	if err := s.consumer.Renew(limited, held); ctx.Err() == nil {
		s.warnIf(err, "renewing leases failed")
	}
}

func (s *subscriber) release(q *queue) {
	if idle := q.takeIdle(); len(idle) > 0 {
		err := s.call(context.Background(), func(ctx context.Context) error { return s.consumer.Release(ctx, idle) })
		s.warnIf(err, "releasing messages failed; they wait for their leases to end")
	}
}

func (s *subscriber) watchBacklog(ctx context.Context, counter BacklogCounter) {
	measure := func(ctx context.Context) error {
		n, err := counter.Backlog(ctx)
		if err == nil {
			s.bus.metrics.backlog.WithLabelValues(s.Topic, s.Group).Set(float64(n))
		}
		return err
	}
	update := func() {
		if s.call(ctx, measure) != nil {
			s.bus.metrics.backlog.DeleteLabelValues(s.Topic, s.Group) // a gap is truer than an old value
		}
	}
	update()
	every(ctx, backlogInterval, update)
}

// repeat calls do until it succeeds or ctx ends, and reports which.
func (s *subscriber) repeat(ctx context.Context, failure string, do func() error) (succeeded bool) {
	for failures := 1; ; failures++ {
		err := do()
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		s.warnIf(err, failure)
		if delay.Sleep(ctx, delay.Backoff(minBrokerWait, maxBrokerWait, failures)) != nil {
			return false
		}
	}
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}
