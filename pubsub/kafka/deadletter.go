package kafka

import (
	"context"
	"errors"
	"iter"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

// resentHeader holds the position of the dead letter that a record repeats. Kafka
// cannot delete one record, so this is what takes the letter off the list.
const resentHeader = "Zero-Resent-From"

func deadTopic(topic string) string { return topic + "__dlq" }

func resendTopic(topic, group string) string {
	return topic + "__resend_" + format.GroupName(topic, group)
}

func (b *broker) AddDeadLetter(ctx context.Context, msg *pubsub.Message) error {
	err := b.produce(ctx, newRecord(deadTopic(msg.Topic), msg))
	if isTooLarge(err) {
		return b.produceInParts(ctx, msg)
	}
	return err
}

func (b *broker) Resend(ctx context.Context, group string, letter *pubsub.Delivery) error {
	record := newRecord(resendTopic(letter.Topic, group), &letter.Message)
	record.Headers = append(record.Headers, kgo.RecordHeader{Key: resentHeader, Value: []byte(letter.Receipt.(string))})
	return b.produce(ctx, record)
}

func (b *broker) DeadLetters(ctx context.Context, topic string) iter.Seq2[*pubsub.Delivery, error] {
	return func(yield func(*pubsub.Delivery, error) bool) {
		resent := map[string]map[string]bool{} // the positions, by group
		bodies := partialBodies{}
		err := b.scan(ctx, deadTopic(topic), func(record *kgo.Record) (err error) {
			letter := &pubsub.Delivery{Message: newMessage(record), Receipt: position(record)}
			if !bodies.join(&letter.Message) {
				return nil
			}
			group := letter.Headers[format.HeaderDeadGroup]
			if resent[group] == nil {
				if resent[group], err = b.resentPositions(ctx, topic, group); err != nil {
					return err
				}
			}
			if !resent[group][position(record)] && !yield(letter, nil) {
				return errLoopEnded
			}
			return nil
		})
		if err != nil && !errors.Is(err, errLoopEnded) {
			yield(nil, err)
		}
	}
}

var errLoopEnded = errors.New("the caller's loop ended")

func (b *broker) resentPositions(ctx context.Context, topic, group string) (map[string]bool, error) {
	positions := map[string]bool{}
	return positions, b.scan(ctx, resendTopic(topic, group), func(record *kgo.Record) error {
		for _, header := range record.Headers {
			if header.Key == resentHeader {
				positions[string(header.Value)] = true
			}
		}
		return nil
	})
}
