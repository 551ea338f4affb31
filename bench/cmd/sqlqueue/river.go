package main

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// Kind makes an order River's job.
func (order) Kind() string { return topic }

func migrateRiver(ctx context.Context, pool *pgxpool.Pool) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), nil)
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

func riverQueue(pool *pgxpool.Pool) queue {
	return queue{
		name: "River", tables: "river_job",
		fill: `insert into river_job (kind, max_attempts, args) select '` + topic + `', 4, ` + payload + ` from generate_series(1, $1::int)`,
		start: func(ctx context.Context, concurrency int, handle func()) (func(context.Context) error, error) {
			workers := river.NewWorkers()
			river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[order]) error { handle(); return nil }))
			client, err := river.NewClient(riverpgxv5.New(pool), &river.Config{
				// With the default of 100 ms, it would fetch only ten times a second.
				FetchCooldown: river.FetchCooldownMin, FetchPollInterval: river.FetchPollIntervalMin,
				Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: concurrency}},
				Workers: workers,
			})
			if err != nil {
				return nil, err
			}
			return client.Stop, client.Start(ctx)
		},
	}
}
