package pubsub

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/pubsub/internal/format"
)

const maxReasonLength = 1024

// A DeadLetter is a message that a group gave up on.
type DeadLetter struct {
	Message
	Group, Reason string
	Time          time.Time

	stored *Delivery
}

func newDeadLetter(msg Message, group string, reason error) *Message {
	headers := map[string]string{format.HeaderFormat: format.Version}
	maps.Copy(headers, msg.Headers)
	headers[format.HeaderID] = msg.ID // one that came from its place must survive the move
	headers[format.HeaderDeadGroup] = group
	headers[format.HeaderDeadReason] = toPlainText(redact.Error(reason), maxReasonLength)
	headers[format.HeaderDeadTime] = time.Now().UTC().Format(time.RFC3339)
	msg.Headers = headers
	return &msg
}

func readDeadLetter(topic string, d *Delivery) *DeadLetter {
	d.adoptHeaders(topic)
	letter := &DeadLetter{Group: d.Headers[format.HeaderDeadGroup], Reason: d.Headers[format.HeaderDeadReason], stored: d}
	letter.Time, _ = time.Parse(time.RFC3339, d.Headers[format.HeaderDeadTime]) // another program's letter may have none
	d.Headers = maps.Clone(d.Headers)
	for _, name := range []string{format.HeaderDeadGroup, format.HeaderDeadReason, format.HeaderDeadTime} {
		delete(d.Headers, name)
	}
	letter.Message = d.Message
	return letter
}

// brokerOf returns the broker that has topic's groups and dead letters.
func (b *Bus) brokerOf(topic string) (Broker, error) {
	switch {
	case !b.running.Load():
		return nil, errNotRunning
	case topic == outboxTopic && b.outbox != nil:
		return b.outbox, nil
	}
	return b.broker, b.check(&Message{Topic: topic})
}

// DeadLetters yields topic's dead letters, of all groups. An error ends it.
func (b *Bus) DeadLetters(ctx context.Context, topic string) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		fail := func(err error) { yield(nil, fmt.Errorf("pubsub: listing the dead letters of %q: %w", topic, err)) }
		broker, err := b.brokerOf(topic)
		if err != nil {
			fail(err)
			return
		}
		for d, err := range broker.DeadLetters(ctx, topic) {
			if err != nil {
				fail(err)
				return
			}
			if !yield(readDeadLetter(topic, d), nil) {
				return
			}
		}
	}
}

// Resend gives group its dead letters of topic again, with fresh retries: those
// with the given IDs, or else all. No other group receives them. It returns how
// many it resent, even with an error.
func (b *Bus) Resend(ctx context.Context, topic, group string, ids ...string) (resent int, err error) {
	broker, err := b.brokerOf(topic)
	if err != nil {
		return 0, fmt.Errorf("pubsub: resending to %q: %w", topic, err)
	}
	found := make(map[string]bool, len(ids))
	for _, id := range ids {
		found[id] = false
	}
	for letter, err := range b.DeadLetters(ctx, topic) {
		if err != nil {
			return resent, err
		}
		_, named := found[letter.ID]
		if letter.Group != group || len(ids) > 0 && !named {
			continue
		}
		limited, cancel := context.WithTimeout(ctx, b.settings.timeout)
		err = broker.Resend(limited, group, letter.stored)
		cancel()
		if err != nil {
			return resent, fmt.Errorf("pubsub: resending %q: %w", letter.ID, err)
		}
		resent++
		if named {
			found[letter.ID] = true
		}
	}
	if missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return found[id] }); len(missing) > 0 {
		return resent, fmt.Errorf("pubsub: the group %q has no dead letters of %q with the IDs %q", group, topic, missing)
	}
	return resent, nil
}

// RemoveGroup makes the broker forget a group that is no longer used, and the
// messages that wait for it. Stop the group's members first. On a backend that
// keeps nothing for a group, the error is [errors.ErrUnsupported].
func (b *Bus) RemoveGroup(ctx context.Context, topic, group string) error {
	broker, err := b.brokerOf(topic)
	if err == nil {
		err = errors.ErrUnsupported
		if remover, ok := broker.(GroupRemover); ok {
			err = remover.RemoveGroup(ctx, topic, group)
		}
	}
	if err != nil {
		return fmt.Errorf("pubsub: removing the group %q of %q on %s: %w", group, topic, b.backend.Name, err)
	}
	return nil
}
