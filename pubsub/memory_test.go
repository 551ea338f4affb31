package pubsub_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/transaction"
	"github.com/zero/zero/pubsub"
)

var errDown = errors.New("the broker is down")

// memory is a broker with leases that several apps can share.
type memory struct {
	down, refuseDeadLetters atomic.Bool

	mu       sync.Mutex
	serial   int
	topics   map[string]map[string][]*row // by topic and group; "" holds what waits for the first
	dead     []*row
	received []*pubsub.Delivery
}

type row struct {
	msg                 pubsub.Message
	leasedUntil         time.Time
	deliveries, crashes int
}

// A tx collects what is published in it.
type tx struct{ onCommit []func() }

func inTx(ctx context.Context, commit bool, do func(context.Context)) {
	current := new(tx)
	do(context.WithValue(ctx, transaction.Key{}, current))
	for _, write := range current.onCommit {
		if commit {
			write()
		}
	}
}

func newMemory() *memory { return &memory{topics: map[string]map[string][]*row{}} }

func (m *memory) backend(name string) pubsub.Backend {
	return pubsub.Backend{Name: name, Transactional: name == "sql", Open: func(*zero.App) (pubsub.Broker, error) { return m, nil }}
}

func (m *memory) do(change func()) error {
	if m.down.Load() {
		return errDown
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	return nil
}

func (m *memory) Start(context.Context) error       { return nil }
func (m *memory) Stop(context.Context) error        { return nil }
func (m *memory) CheckHealth(context.Context) error { return m.do(func() {}) }

func (m *memory) newRow(msg *pubsub.Message) *row {
	return &row{msg: pubsub.Message{ID: "place-" + strconv.Itoa(m.serial), Topic: msg.Topic, Headers: maps.Clone(msg.Headers), Body: msg.Body}}
}

func (m *memory) groups(topic string) map[string][]*row {
	if m.topics[topic] == nil {
		m.topics[topic] = map[string][]*row{"": nil}
	}
	return m.topics[topic]
}

func (m *memory) Publish(ctx context.Context, msg *pubsub.Message) error {
	if current, ok := ctx.Value(transaction.Key{}).(*tx); ok {
		current.onCommit = append(current.onCommit, func() { _ = m.Publish(transaction.Without(ctx), msg) })
		return nil
	}
	return m.do(func() {
		m.serial++
		groups := m.groups(msg.Topic)
		for group := range groups {
			groups[group] = append(groups[group], m.newRow(msg))
		}
	})
}

func (m *memory) Subscribe(_ context.Context, sub pubsub.Subscription) (pubsub.Consumer, error) {
	return &member{m, sub}, m.do(func() {
		groups := m.groups(sub.Topic)
		groups[sub.Group] = append(groups[sub.Group], groups[""]...)
		delete(groups, "")
	})
}

func (m *memory) RemoveGroup(_ context.Context, topic, group string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.topics[topic][group]; !ok {
		return errors.New("no such group")
	}
	delete(m.topics[topic], group)
	return nil
}

func (m *memory) AddDeadLetter(_ context.Context, msg *pubsub.Message) error {
	if m.refuseDeadLetters.Load() {
		return errDown
	}
	return m.do(func() { m.dead = append(m.dead, m.newRow(msg)) })
}

func (m *memory) DeadLetters(_ context.Context, topic string) iter.Seq2[*pubsub.Delivery, error] {
	return func(yield func(*pubsub.Delivery, error) bool) {
		m.mu.Lock()
		dead := slices.Clone(m.dead)
		m.mu.Unlock()
		for _, r := range dead {
			if r.msg.Topic == topic && !yield(&pubsub.Delivery{Message: r.msg, Receipt: r}, nil) {
				return
			}
		}
	}
}

func without(rows []*row, d *pubsub.Delivery) []*row {
	return slices.DeleteFunc(rows, func(r *row) bool { return r == d.Receipt })
}

func (m *memory) Resend(_ context.Context, group string, letter *pubsub.Delivery) error {
	return m.do(func() {
		groups := m.groups(letter.Topic)
		groups[group], m.dead = append(groups[group], m.newRow(&letter.Message)), without(m.dead, letter)
	})
}

type member struct {
	*memory
	pubsub.Subscription
}

func (m *member) Receive(ctx context.Context, limit int) (batch []*pubsub.Delivery, err error) {
	err = m.do(func() {
		for _, r := range m.topics[m.Topic][m.Group] {
			if len(batch) < limit && !r.leasedUntil.After(time.Now()) {
				batch = append(batch, &pubsub.Delivery{Message: r.msg, Redelivered: r.deliveries > 0, Receipt: r})
				r.leasedUntil = time.Now().Add(m.Lease)
				r.deliveries++
			}
		}
		m.received = append(m.received, batch...)
	})
	if len(batch) == 0 {
		select {
		case <-ctx.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return batch, err
}

func (m *member) each(batch []*pubsub.Delivery, change func(*pubsub.Delivery, *row)) error {
	return m.do(func() {
		for _, d := range batch {
			change(d, d.Receipt.(*row))
		}
	})
}

func (m *member) Ack(_ context.Context, done []*pubsub.Delivery) error {
	return m.each(done, func(d *pubsub.Delivery, _ *row) { m.topics[m.Topic][m.Group] = without(m.topics[m.Topic][m.Group], d) })
}

func (m *member) Renew(_ context.Context, held []*pubsub.Delivery) error {
	return m.each(held, func(_ *pubsub.Delivery, r *row) { r.leasedUntil = time.Now().Add(m.Lease) })
}

func (m *member) Release(_ context.Context, unfinished []*pubsub.Delivery) error {
	return m.each(unfinished, func(_ *pubsub.Delivery, r *row) { r.leasedUntil = time.Time{} })
}

func (m *member) Close(context.Context) error { return nil }

func (m *member) Backlog(context.Context) (n int64, err error) {
	err = m.do(func() { n = int64(len(m.topics[m.Topic][m.Group])) })
	return n, err
}

func (m *member) Crashes(_ context.Context, d *pubsub.Delivery) (n int, err error) {
	err = m.do(func() { n = d.Receipt.(*row).crashes })
	return n, err
}

func (m *member) SetCrashes(_ context.Context, d *pubsub.Delivery, n int) error {
	return m.do(func() { d.Receipt.(*row).crashes = n })
}
