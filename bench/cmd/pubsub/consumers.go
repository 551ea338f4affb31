package main

import (
	"context"
	"os"
	"sync/atomic"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub"
)

// prefetch is what zero holds by default.
const prefetch = 16 + 256

// consume runs a handler that only counts. Every consumer acknowledges after the
// handler, and has sent all its acknowledgements when it returns.
func consume(ctx context.Context) error {
	var handled atomic.Int64
	done := make(chan struct{})
	handle := func() {
		if handled.Add(1) == int64(*messages) {
			close(done)
		}
	}
	address, group := os.Getenv("PUBSUB_BROKER"), os.Getenv("CONSUMER_ID")
	switch {
	case *consumer == "zero":
		return consumeWithZero(ctx, handle, done)
	case os.Getenv("PUBSUB_BACKEND") == "nats":
		return consumeNATS(ctx, address, group, handle, done)
	}
	return consumeKafka(ctx, address, group, handle, done)
}

func consumeWithZero(ctx context.Context, handle func(), done <-chan struct{}) error {
	app, bus, err := startBus(ctx)
	if err != nil {
		return err
	}
	if err := bus.Subscribe(topic, func(*zero.Job, *pubsub.Message) error { handle(); return nil }); err != nil {
		return err
	}
	<-done
	return app.Close(ctx)
}

func consumeNATS(ctx context.Context, address, group string, handle func(), done <-chan struct{}) error {
	conn, err := natsgo.Connect(address)
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	durable, err := js.CreateConsumer(ctx, "zero", jetstream.ConsumerConfig{Durable: group, FilterSubject: topic, MaxAckPending: -1})
	if err != nil {
		return err
	}
	consuming, err := durable.Consume(func(msg jetstream.Msg) {
		handle()
		_ = msg.Ack() // Flush reports a broken connection
	}, jetstream.PullMaxMessages(prefetch))
	if err != nil {
		return err
	}
	<-done
	consuming.Drain()
	<-consuming.Closed()
	return conn.Flush()
}

func consumeKafka(ctx context.Context, address, group string, handle func(), done <-chan struct{}) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(4<<20), kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		fetches := client.PollRecords(ctx, prefetch)
		if err := fetches.Err(); err != nil {
			return err
		}
		records := fetches.Records()
		for range records {
			handle()
		}
		client.MarkCommitRecords(records...)
		select {
		case <-done:
			return client.CommitMarkedOffsets(ctx)
		default:
		}
	}
}
