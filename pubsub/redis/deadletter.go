package redis

import (
	"context"
	"iter"

	goredis "github.com/redis/go-redis/v9"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

const lettersPerPage = 32

func (b *broker) AddDeadLetter(ctx context.Context, msg *pubsub.Message) error {
	return b.add(ctx, format.DeadTopic(msg.Topic), msg)
}

func (b *broker) DeadLetters(ctx context.Context, topic string) iter.Seq2[*pubsub.Delivery, error] {
	return func(yield func(*pubsub.Delivery, error) bool) {
		stream := format.DeadTopic(topic)
		newest, err := b.client.XRevRangeN(ctx, stream, "+", "-", 1).Result()
		for start := "-"; err == nil && len(newest) > 0; {
			var page []goredis.XMessage
			page, err = b.client.XRangeN(ctx, stream, start, newest[0].ID, lettersPerPage).Result()
			for _, entry := range page {
				if !yield(newDelivery(stream, entry), nil) {
					return
				}
				start = "(" + entry.ID
			}
			if len(page) < lettersPerPage {
				break
			}
		}
		if err != nil {
			yield(nil, b.translate(err))
		}
	}
}

func (b *broker) Resend(ctx context.Context, group string, letter *pubsub.Delivery) error {
	if err := b.add(ctx, resendKey(letter.Topic, group), &letter.Message); err != nil {
		return err
	}
	stored := positionOf(letter)
	return b.translate(b.client.XDel(ctx, stored.stream, stored.id).Err())
}
