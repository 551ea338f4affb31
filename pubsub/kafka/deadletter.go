package kafka

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

const (
	// resentHeader holds the place of the dead letter that a record repeats. Kafka
	// cannot delete one record, so this is what takes the letter off the list.
	resentHeader = "Zero-Resent-From"
	scanTimeout  = 30 * time.Second
)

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
		resent := map[string]map[string]bool{} // the places, by group
		bodies := partialBodies{}
		err := b.scan(ctx, deadTopic(topic), func(record *kgo.Record) (err error) {
			letter := &pubsub.Delivery{Message: newMessage(record), Receipt: place(record)}
			if !bodies.join(&letter.Message) {
				return nil
			}
			group := letter.Headers[format.HeaderDeadGroup]
			if resent[group] == nil {
				if resent[group], err = b.resentPlaces(ctx, topic, group); err != nil {
					return err
				}
			}
			if !resent[group][place(record)] && !yield(letter, nil) {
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

func (b *broker) resentPlaces(ctx context.Context, topic, group string) (map[string]bool, error) {
	places := map[string]bool{}
	return places, b.scan(ctx, resendTopic(topic, group), func(record *kgo.Record) error {
		for _, header := range record.Headers {
			if header.Key == resentHeader {
				places[string(header.Value)] = true
			}
		}
		return nil
	})
}

// A span is the offsets that a partition holds: from start, and before end.
type span struct{ start, end int64 }

// spans returns the partitions of topic that hold records. A missing topic has none.
func (b *broker) spans(ctx context.Context, topic string) (map[int32]span, error) {
	starts, err := b.admin.ListStartOffsets(ctx, topic)
	if err == nil {
		err = starts.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ends, err := b.admin.ListEndOffsets(ctx, topic)
	spans := map[int32]span{}
	ends.Each(func(end kadm.ListedOffset) {
		if start := starts[topic][end.Partition].Offset; start < end.Offset {
			spans[end.Partition] = span{start, end.Offset}
		}
	})
	return spans, errors.Join(err, ends.Error())
}

// scan visits the records that topic holds now.
func (b *broker) scan(ctx context.Context, topic string, visit func(*kgo.Record) error) error {
	unread, err := b.spans(ctx, topic)
	if err != nil || len(unread) == 0 {
		return err
	}
	// A control record may be what reaches the end of a partition.
	client, err := b.newClient(kgo.ConsumeTopics(topic), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 {
		limited, cancel := context.WithTimeout(ctx, scanTimeout)
		fetches := client.PollFetches(limited)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s: %w", topic, err)
		}
		for record := range fetches.RecordsAll() {
			end := unread[record.Partition].end
			if record.Offset+1 >= end {
				delete(unread, record.Partition)
			}
			if record.Offset < end && !record.Attrs.IsControl() {
				if err := visit(record); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
