package mqtt

import (
	"context"
	"iter"

	"github.com/eclipse/paho.golang/packets"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

// AddDeadLetter retains the letter under a topic of its own, so that it needs no
// subscriber. A copy goes to the dead-letter topic itself, for any that there are.
func (b *broker) AddDeadLetter(ctx context.Context, msg *pubsub.Message) error {
	stored := encode(format.DeadTopic(msg.Topic)+"/"+newID(), msg)
	stored.Retain = true
	if len(msg.Body) == 0 { // a broker retains no empty message
		stored.Payload = []byte("-")
		stored.Properties.User = append(stored.Properties.User, packets.User{Key: headerEmpty, Value: "true"})
	}
	return b.publish(ctx, stored, encode(format.DeadTopic(msg.Topic), msg))
}

func (b *broker) DeadLetters(ctx context.Context, topic string) iter.Seq2[*pubsub.Delivery, error] {
	return func(yield func(*pubsub.Delivery, error) bool) {
		all, err := b.listRetained(ctx, format.DeadTopic(topic)+"/+")
		if err != nil {
			yield(nil, err)
			return
		}
		for _, packet := range all {
			letter := decode(packet)
			letter.ID, letter.Receipt = packet.Topic, packet.Topic
			if letter.Headers[headerEmpty] != "" {
				letter.Body = nil
				delete(letter.Headers, headerEmpty)
			}
			if !yield(letter, nil) {
				return
			}
		}
	}
}

func (b *broker) Resend(ctx context.Context, group string, letter *pubsub.Delivery) error {
	conn, err := b.connectPublisher(ctx)
	if err != nil {
		return err
	}
	if err := conn.publishToSubscriber(ctx, encode(namesFor(letter.Topic, group).resendTopic(), &letter.Message)); err != nil {
		return err
	}
	return conn.publish(ctx, newRetained(letter.Receipt.(string), ""))
}
