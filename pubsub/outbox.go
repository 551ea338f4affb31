package pubsub

import (
	"maps"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub/internal/format"
)

// The outbox is an ordinary topic of the transactional backend, with one group.
const (
	outboxTopic = "zero.outbox"
	relayGroup  = "relay"
)

func (b *Bus) newRelay() *subscriber {
	return b.newSubscriber(b.outbox, outboxTopic, b.forward, options{
		group: relayGroup, concurrency: 64, prefetch: defaultPrefetch, retries: unlimitedRetries, backoff: defaultBackoff,
	})
}

func (b *Bus) forward(job *zero.Job, stored *Message) error {
	msg := *stored
	msg.Topic, msg.Headers = stored.Headers[format.HeaderTopic], maps.Clone(stored.Headers)
	delete(msg.Headers, format.HeaderTopic)
	if err := b.check(&msg); err != nil {
		return Permanent(err)
	}
	return b.send(job, &msg)
}
