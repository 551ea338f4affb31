package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/sqlqueue"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/postgres"
)

const (
	topic = "orders"
	// payload is an expression for 200 bytes of JSON.
	payload = `json_build_object('text', repeat('x', 187))`
)

type order struct {
	Text string `json:"text"`
}

type service struct {
	*zero.App
	db  *sqldb.DB
	bus *pubsub.Bus
}

func startService(ctx context.Context, url string) (s service, err error) {
	// River logs no line for a job, so zero logs none for a message.
	settings := config.FromMap(map[string]string{"DB_URL": url, "CONSUMER_ID": "bench", "LOG_LEVEL": "error"})
	if s.App, err = zero.New(zero.WithConfig(settings)); err != nil {
		return s, err
	}
	if s.db, err = sqldb.Open(s.App, postgres.Driver()); err != nil {
		return s, err
	}
	if s.bus, err = pubsub.Open(s.App, sqlqueue.Backend(s.db)); err != nil {
		return s, err
	}
	return s, s.Start(ctx)
}

func zeroQueue(url string) queue {
	return queue{
		name: "zero", tables: "zero_pubsub_messages, zero_pubsub_deliveries",
		fill: `insert into zero_pubsub_messages (topic, headers, body)
			select '` + topic + `', json_build_object('Zero-Format', '1', 'Zero-Message-Id', gen_random_uuid()), convert_to(` + payload + `::text, 'UTF8')
			from generate_series(1, $1::int)`,
		start: func(ctx context.Context, concurrency int, handle func()) (func(context.Context) error, error) {
			s, err := startService(ctx, url)
			if err != nil {
				return nil, err
			}
			return s.Close, s.bus.Subscribe(topic, func(_ *zero.Job, msg *pubsub.Message) error {
				defer handle()
				return msg.Bind(new(order)) // as River decodes a job's arguments
			}, pubsub.Concurrency(concurrency))
		},
	}
}

// measureDelay publishes from one app to an idle other. They share only the database.
func measureDelay(ctx context.Context, url string) error {
	producer, err := startService(ctx, url)
	if err != nil {
		return err
	}
	defer producer.Close(ctx)
	consumer, err := startService(ctx, url)
	if err != nil {
		return err
	}
	defer consumer.Close(ctx)
	handled := make(chan time.Time, 1)
	if err := consumer.bus.Subscribe(topic, func(*zero.Job, *pubsub.Message) error { handled <- time.Now(); return nil }); err != nil {
		return err
	}
	delays := make([]time.Duration, 200)
	for i := range delays {
		time.Sleep(rand.N(30 * time.Millisecond))
		var committing time.Time
		err := producer.db.Tx(ctx, func(ctx context.Context) error {
			defer func() { committing = time.Now() }()
			return producer.bus.Publish(ctx, topic, order{})
		})
		if err != nil {
			return err
		}
		select {
		case at := <-handled:
			delays[i] = at.Sub(committing).Round(100 * time.Microsecond)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	slices.Sort(delays)
	fmt.Printf("From commit to handler: median %v, 99th percentile %v\n\n", delays[len(delays)/2], delays[len(delays)*99/100-1])
	return nil
}
