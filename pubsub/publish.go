package pubsub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/transaction"
	"github.com/zero/zero/pubsub/internal/format"
)

// A PublishOption adds to a message.
type PublishOption func(*Message) error

// Key sets the message's key. A process handles the messages of one key one at a
// time, in the order received, and Kafka keeps them in one partition.
func Key(key string) PublishOption {
	return func(msg *Message) error {
		if !isPlainText(key) {
			return errors.New("a key must be UTF-8 with no control characters and no spaces at its ends")
		}
		msg.Key = key
		return nil
	}
}

// Header adds a header. Names that start with "Zero-" are reserved, as are those
// of the correlation ID and the trace, which come from the context.
func Header(name, value string) PublishOption {
	return func(msg *Message) error {
		switch {
		case !onlyAlphanumericOr(name, "._-"):
			return fmt.Errorf("the header name %q must be letters, digits, dots, dashes or underscores", name)
		case isReserved(name):
			return fmt.Errorf("the header %s is reserved", name)
		case !isPlainText(value):
			return fmt.Errorf("the header %s must be UTF-8 with no control characters and no spaces at its ends", name)
		}
		msg.Headers[name] = value
		return nil
	}
}

func isReserved(name string) bool {
	return strings.EqualFold(name[:min(len(name), len(reservedPrefix))], reservedPrefix) ||
		strings.EqualFold(name, headerCorrelation) || strings.EqualFold(name, headerTraceparent) || strings.EqualFold(name, headerTracestate)
}

// Publish sends payload to topic: a []byte or a string as it is, and anything else
// as JSON. It returns once the broker has the message. After an error from the
// broker, the message may still have been stored.
//
// If ctx carries a database transaction, the message is written in it, and is sent
// only if that commits. This needs the SQL backend to be listed in [Open].
func (b *Bus) Publish(ctx context.Context, topic string, payload any, opts ...PublishOption) error {
	msg, err := b.newMessage(topic, payload, opts)
	if err == nil {
		err = b.publish(ctx, msg)
	}
	if err != nil {
		return fmt.Errorf("pubsub: publishing to %q: %w", topic, err)
	}
	return nil
}

func (b *Bus) newMessage(topic string, payload any, opts []PublishOption) (*Message, error) {
	body, err := encodeBody(payload)
	if err != nil {
		return nil, err
	}
	id := uuid.Must(uuid.NewV7()).String() // the system's random source does not fail
	msg := &Message{ID: id, Topic: topic, Body: body, Headers: map[string]string{format.HeaderFormat: format.Version, format.HeaderID: id}}
	for _, opt := range opts {
		if err := opt(msg); err != nil {
			return nil, err
		}
	}
	if msg.Key != "" {
		msg.Headers[format.HeaderKey] = msg.Key
	}
	headerBytes := 0
	for name, value := range msg.Headers {
		headerBytes += len(name) + len(value) + len(": \r\n")
	}
	if headerBytes > maxHeaderBytes {
		return nil, fmt.Errorf("the key and headers have %d bytes, and the limit is %d", headerBytes, maxHeaderBytes)
	}
	if size := headerBytes + len(body); size > b.settings.maxBytes {
		return nil, fmt.Errorf("the message has %d bytes, and PUBSUB_MAX_MESSAGE_BYTES is %d", size, b.settings.maxBytes)
	}
	return msg, b.check(msg)
}

func (b *Bus) publish(ctx context.Context, msg *Message) error {
	if !b.running.Load() {
		return errNotRunning
	}
	span := trace.SpanFromContext(context.Background()) // records nothing
	if b.tracer != nil {
		ctx, span = b.tracer.Start(ctx, "send "+msg.Topic, b.spanOptions(trace.SpanKindProducer, "send", msg)...)
		defer span.End()
	}
	addTraceHeaders(ctx, msg)

	counters := b.metrics.forPublisher(msg.Topic)
	counters.total.Inc()
	if err := b.store(ctx, msg); err != nil {
		span.SetStatus(codes.Error, "")
		return err
	}
	counters.success.Inc()
	return nil
}

func (b *Bus) store(ctx context.Context, msg *Message) error {
	switch {
	case !transaction.In(ctx):
		return b.send(ctx, msg)
	case b.outbox == nil:
		return errors.New("the context carries a transaction, but Open was given no SQL backend to write in it")
	case b.relays():
		msg.Headers[format.HeaderTopic], msg.Topic = msg.Topic, outboxTopic
	}
	return b.outbox.Publish(ctx, msg)
}

// A brokerError is a failure to publish that may pass.
type brokerError struct{ unavailableError }

func (b *Bus) send(ctx context.Context, msg *Message) error {
	limited, cancel := context.WithTimeout(ctx, b.settings.timeout)
	defer cancel()
	err := b.broker.Publish(limited, msg)
	if err == nil || isPermanent(err) || errors.Is(ctx.Err(), context.Canceled) {
		return err
	}
	return brokerError{unavailableError{err}}
}

func mapPublishError(err error) *zero.Error {
	if _, ok := errors.AsType[brokerError](err); ok {
		return zero.NewError(http.StatusServiceUnavailable, "service unavailable")
	}
	return nil
}
