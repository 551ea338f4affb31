// Package kafka is the pubsub backend for Apache Kafka. A group is a consumer
// group, which commits an offset only when all before it are finished.
package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/zero/zero/pubsub"
)

// deliveryTimeout is how long the client goes on trying a record whose publisher may have given up.
const deliveryTimeout = 30 * time.Second

// Backend returns the backend that PUBSUB_BACKEND=kafka selects.
func Backend() pubsub.Backend {
	return pubsub.Backend{Name: "kafka", EnvVars: []string{"PUBSUB_BROKER", protocolKey, "KAFKA_SASL_USERNAME"}, Check: check, Open: open}
}

func check(msg *pubsub.Message) error {
	if strings.ContainsAny(msg.Topic, "/:") || msg.Topic == "." || msg.Topic == ".." {
		return errors.New(`on Kafka, a topic must have no slash or colon, and must not be "." or ".."`)
	}
	return nil
}

type broker struct {
	options    []kgo.Opt
	batchBytes int32
	log        *zap.Logger

	producer *kgo.Client
	admin    *kadm.Client
	created  sync.Map // the topics that need no request to create them
}

func (b *broker) newClient(more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(b.options, more)...)
}

func (b *broker) Start(context.Context) (err error) {
	b.producer, err = b.newClient(
		kgo.ProducerBatchMaxBytes(b.batchBytes),
		kgo.ProducerLinger(0), // callers wait; those that come during one request share the next
		kgo.RecordDeliveryTimeout(deliveryTimeout), kgo.AllowIdempotentProduceCancellation(),
	)
	if err == nil {
		b.admin = kadm.NewClient(b.producer)
	}
	return err
}

func (b *broker) Stop(context.Context) error {
	b.producer.Close()
	return nil
}

func (b *broker) CheckHealth(ctx context.Context) error { return b.producer.Ping(ctx) }

// create makes topic with the cluster's defaults. A refusal is no error: the topic
// may exist, or be somebody else's to make, and using it will tell.
func (b *broker) create(ctx context.Context, topic string) error {
	if _, done := b.created.Load(topic); done {
		return nil
	}
	if _, err := b.admin.CreateTopics(ctx, -1, -1, nil, topic); err != nil {
		return err
	}
	b.created.Store(topic, true)
	return nil
}

func (b *broker) Publish(ctx context.Context, msg *pubsub.Message) error {
	return b.produce(ctx, newRecord(msg.Topic, msg))
}

func (b *broker) produce(ctx context.Context, record *kgo.Record) error {
	if err := b.create(ctx, record.Topic); err != nil {
		return err
	}
	// The client does not get ctx: its end would fail every record of the partition.
	result := make(chan error, 1)
	b.producer.TryProduce(context.Background(), record, func(_ *kgo.Record, err error) { result <- err })
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-result:
		if isTooLarge(err) || errors.Is(err, kerr.InvalidRecord) {
			return pubsub.Permanent(err)
		}
		if errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID) { // it was deleted
			b.created.Delete(record.Topic)
			b.producer.PurgeTopicsFromProducing(record.Topic)
		}
		return err
	}
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

func newRecord(topic string, msg *pubsub.Message) *kgo.Record {
	record := &kgo.Record{Topic: topic, Value: msg.Body, Headers: make([]kgo.RecordHeader, 0, len(msg.Headers)+1)}
	if msg.Key != "" {
		record.Key = []byte(msg.Key)
	}
	for name, value := range msg.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
	}
	return record
}

func newMessage(record *kgo.Record) pubsub.Message {
	msg := pubsub.Message{ID: position(record), Key: string(record.Key), Body: record.Value, Headers: make(map[string]string, len(record.Headers))}
	for _, header := range record.Headers {
		if header.Key != resentHeader {
			msg.Headers[header.Key] = string(header.Value)
		}
	}
	return msg
}

// position has the time too, because a topic that is made again counts from 0.
func position(record *kgo.Record) string {
	id := append(make([]byte, 0, 96), record.Topic...)
	for _, number := range [...]int64{int64(record.Partition), record.Offset, record.Timestamp.UnixMilli()} {
		id = strconv.AppendInt(append(id, '-'), number, 10)
	}
	return string(id)
}
