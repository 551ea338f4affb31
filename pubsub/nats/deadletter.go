package nats

import (
	"context"
	"errors"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

func (b *broker) AddDeadLetter(ctx context.Context, msg *pubsub.Message) error {
	return b.publish(ctx, format.DeadTopic(msg.Topic), msg)
}

type letterReceipt struct {
	stream   jetstream.Stream
	sequence uint64
}

func (b *broker) DeadLetters(ctx context.Context, topic string) iter.Seq2[*pubsub.Delivery, error] {
	return func(yield func(*pubsub.Delivery, error) bool) {
		stream, err := b.js.Stream(ctx, b.stream)
		for next := uint64(1); err == nil; {
			var stored *jetstream.RawStreamMsg
			if stored, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(format.DeadTopic(topic))); err != nil {
				break
			}
			letter := &pubsub.Delivery{Message: newMessage(stored.Sequence, stored.Time, stored.Header, stored.Data), Receipt: letterReceipt{stream, stored.Sequence}}
			if stored.Sequence > stream.CachedInfo().State.LastSeq || !yield(letter, nil) {
				return
			}
			next = stored.Sequence + 1
		}
		if !errors.Is(err, jetstream.ErrMsgNotFound) && !errors.Is(err, jetstream.ErrStreamNotFound) {
			yield(nil, err)
		}
	}
}

func (b *broker) Resend(ctx context.Context, group string, letter *pubsub.Delivery) error {
	if err := b.publish(ctx, resendSubject(letter.Topic, group), &letter.Message); err != nil {
		return err
	}
	receipt := letter.Receipt.(letterReceipt)
	return receipt.stream.DeleteMsg(ctx, receipt.sequence)
}
