package pubsub

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/zero/zero"
)

const (
	defaultPrefetch = 256
	defaultBackoff  = 500 * time.Millisecond
	// maxHeld bounds the concurrency and the prefetch.
	maxHeld = 30_000
	// unlimitedRetries is the relay's: no outage is too long for a committed message.
	unlimitedRetries = math.MaxInt
)

// A Handler handles one message. It may be given a message more than once, and is
// called concurrently. If it returns nil, the message is acknowledged.
type Handler func(job *zero.Job, msg *Message) error

// A SubscribeOption changes a subscription.
type SubscribeOption func(*options)

type options struct {
	group                          string
	concurrency, prefetch, retries int
	backoff                        time.Duration
}

// Group names the group, in place of CONSUMER_ID or APP_NAME. Each group gets
// every message, and the members of a group share them.
func Group(name string) SubscribeOption { return func(o *options) { o.group = name } }

// Concurrency sets how many messages this process handles at once. The default is 16.
func Concurrency(n int) SubscribeOption { return func(o *options) { o.concurrency = n } }

// Prefetch sets how many more messages it may hold, as they wait for a handler, a
// retry or an acknowledgement. The default is 256.
func Prefetch(n int) SubscribeOption { return func(o *options) { o.prefetch = n } }

// Retries sets how often a failed message is tried again before it is
// dead-lettered. The default is 3.
func Retries(n int) SubscribeOption { return func(o *options) { o.retries = n } }

// Backoff sets the wait before the first retry, 500 ms by default. Later waits
// double, up to 30 s or first, whichever is longer.
func Backoff(first time.Duration) SubscribeOption { return func(o *options) { o.backoff = first } }

// Subscribe calls handler for topic's messages while the app serves. It refuses a
// second subscription to one topic in one group.
func (b *Bus) Subscribe(topic string, handler Handler, opts ...SubscribeOption) error {
	o := options{group: b.settings.group, concurrency: 16, prefetch: defaultPrefetch, retries: 3, backoff: defaultBackoff}
	for _, opt := range opts {
		opt(&o)
	}
	err := errors.Join(b.check(&Message{Topic: topic}), o.check())
	if handler == nil {
		err = errors.New("the handler is nil")
	}
	if err == nil {
		err = b.add(b.newSubscriber(b.broker, topic, handler, o))
	}
	if err != nil {
		return fmt.Errorf("pubsub: subscribing to %q: %w", topic, err)
	}
	return nil
}

func (o options) check() error {
	switch {
	case o.group == "":
		return errors.New("there is no group: set CONSUMER_ID or APP_NAME, or pass pubsub.Group")
	case len(o.group) > maxGroupLength || !isPlainText(o.group):
		return fmt.Errorf("the group must be printable text of at most %d bytes", maxGroupLength)
	case min(o.concurrency, o.prefetch) < 1 || max(o.concurrency, o.prefetch) > maxHeld:
		return fmt.Errorf("the concurrency and the prefetch must be from 1 to %d", maxHeld)
	case o.retries < 0:
		return errors.New("the retries must not be negative")
	case o.backoff <= 0:
		return errors.New("the backoff must be positive")
	}
	return nil
}
