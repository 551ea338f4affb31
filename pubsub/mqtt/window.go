package mqtt

import (
	"context"
	"slices"
	"sync"

	"github.com/eclipse/paho.golang/packets"

	"github.com/zero/zero/pubsub"
)

// A window holds the messages that a member has not acknowledged. MQTT wants
// acknowledgements in order, so a slow message would stop all others once the
// window was full. It is therefore moved: a copy goes to the back of the member's
// own session, and stands for it from then on. Its handler notices nothing.
type window struct {
	conn, publisher *connection
	copyPrefix      string
	limit           int

	sendMu sync.Mutex // keeps acknowledgements in order

	mu      sync.Mutex
	slots   []slot              // in the order of their arrival
	moved   map[string]*receipt // by the topic of the copy that is on its way
	revoked bool
}

type slot struct {
	packet *packets.Publish
	*receipt
}

type receipt struct {
	member   *member
	delivery *pubsub.Delivery
	finished bool // belongs to the window's mutex
}

// add returns the messages that are new to the Bus.
func (w *window) add(m *member, batch []*packets.Publish) (fresh []*pubsub.Delivery) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.revoked {
		return nil
	}
	for _, packet := range batch {
		r, isCopy := w.moved[packet.Topic]
		delete(w.moved, packet.Topic)
		if !isCopy {
			r = &receipt{member: m, delivery: decode(packet)}
			r.delivery.Receipt = r
			fresh = append(fresh, r.delivery)
		}
		w.slots = append(w.slots, slot{packet, r})
	}
	return fresh
}

func (w *window) finish(r *receipt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r.finished = true
}

// flush acknowledges the finished messages at the front. If at least minBlocked
// more are behind unfinished ones, it moves those and acknowledges them too.
func (w *window) flush(ctx context.Context, minBlocked int) error {
	w.sendMu.Lock()
	defer w.sendMu.Unlock()
	ready, copies := w.plan(minBlocked)
	if len(copies) > 0 {
		if err := w.publisher.publishToSubscriber(ctx, copies...); err != nil {
			return err
		}
	}
	w.conn.acknowledge(ready...)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.slots = slices.Delete(w.slots, 0, len(ready))
	return nil
}

// plan returns the packets to acknowledge once the broker has the copies.
func (w *window) plan(minBlocked int) (ready, copies []*packets.Publish) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.revoked {
		return nil, nil
	}
	front, blocked, end := 0, 0, 0
	for i, s := range w.slots {
		if !s.finished {
			continue
		}
		end = i + 1
		if i == front {
			front++
		} else {
			blocked++
		}
	}
	if blocked < minBlocked {
		end = front
	}
	for _, s := range w.slots[:end] {
		ready = append(ready, s.packet)
		if !s.finished {
			topic := w.copyPrefix + newID()
			w.moved[topic] = s.receipt
			copies = append(copies, copyTo(topic, s.packet, true))
		}
	}
	return ready, copies
}

// flushIfHalfBlocked moves messages only once half of the window waits behind them.
func (w *window) flushIfHalfBlocked(ctx context.Context) error {
	return w.flush(ctx, max(w.limit/2, 1))
}

// revoke tells the Bus that the leader will hand these messages out again.
func (w *window) revoke() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.revoked = true
	for _, s := range w.slots {
		s.delivery.Revoke()
	}
	for _, r := range w.moved {
		r.delivery.Revoke()
	}
}
