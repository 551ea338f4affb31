package sqlqueue

import (
	"context"
	"iter"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
	"github.com/zero/zero/sqldb"
)

const lettersPerPage = 50

// AddDeadLetter publishes to a topic like any other, where the letter waits for a first group.
func (b *broker) AddDeadLetter(ctx context.Context, msg *pubsub.Message) error {
	letter := *msg
	letter.Topic = format.DeadTopic(msg.Topic)
	return b.Publish(ctx, &letter)
}

// DeadLetters reads in pages, so that it holds no connection while the caller resends.
func (b *broker) DeadLetters(ctx context.Context, topic string) iter.Seq2[*pubsub.Delivery, error] {
	topic = format.DeadTopic(topic)
	query := b.rebind("select id, id as message_id, headers, body from zero_pubsub_messages where topic = ? and id > ? and id <= ? order by id limit ?")
	return func(yield func(*pubsub.Delivery, error) bool) {
		last, err := b.lastMessage(ctx, topic)
		for after := int64(0); err == nil; {
			var page []row
			if page, err = sqldb.All[row](ctx, b.db, query, topic, after, last, lettersPerPage); err != nil {
				break
			}
			for _, r := range page {
				if !yield(r.delivery(), nil) {
					return
				}
				after = r.ID
			}
			if len(page) < lettersPerPage {
				return
			}
		}
		yield(nil, err)
	}
}

func (b *broker) Resend(ctx context.Context, name string, letter *pubsub.Delivery) error {
	headers, body, err := encode(&letter.Message)
	if err != nil {
		return err
	}
	return b.tx(ctx, func(ctx context.Context) error {
		g, err := b.findGroup(ctx, letter.Topic, name, b.forUpdate)
		if err != nil {
			return err
		}
		taken, err := b.exec(ctx, "delete from zero_pubsub_messages where topic = ? and id = ?", format.DeadTopic(letter.Topic), rowID(letter))
		if err != nil || taken == 0 { // another caller has resent it
			return err
		}
		b.db.AfterCommit(ctx, func() { b.wakeups.announce(letter.Topic) })
		_, err = b.exec(ctx, "insert into zero_pubsub_deliveries (group_id, message_id, headers, body) values (?, ?, ?, ?)", g.ID, rowID(letter), headers, body)
		return err
	})
}
