// Sqlqueue measures the SQL queue on PostgreSQL: how fast it and River
// work through waiting messages, and the delay from a commit to the handler.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/internal/testserver"
)

var (
	messages = flag.Int("messages", 60_000, "how many messages each run handles")
	waiting  = flag.Int("waiting", 1_000_000, "the size of the large backlog")
	rounds   = flag.Int("rounds", 3, "how many runs give each median")
)

func main() { harness.Main("sqlqueue", run) }

func run(ctx context.Context) error {
	flag.Parse()
	if *rounds < 1 || *messages < 1 || *waiting < *messages || flag.NArg() > 0 {
		return errors.New("give only flags, with at least one round and one message, and -waiting at least -messages")
	}
	server, err := testserver.StartPostgres("-c", "shared_buffers=128MB") // PostgreSQL's default
	if err != nil {
		return err
	}
	defer server.Close()
	url := testserver.PostgresURL(server, "postgres")
	pool, err := pgxpool.New(ctx, url+"&pool_max_conns=16") // as many as zero has
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := migrateRiver(ctx, pool); err != nil {
		return err
	}
	if err := measureDelay(ctx, url); err != nil { // also makes zero's tables and group
		return err
	}
	return compare(ctx, pool, zeroQueue(url), riverQueue(pool))
}

// A queue is one of the systems compared.
type queue struct {
	name, tables string
	// fill is a statement that adds $1 messages.
	fill string
	// start consumes until stop, which waits for the acknowledgements.
	start func(ctx context.Context, concurrency int, handle func()) (stop func(context.Context) error, err error)
}

type trial struct {
	queue
	concurrency, backlog int
}

func compare(ctx context.Context, pool *pgxpool.Pool, zero, river queue) error {
	trials := []trial{
		{zero, 16, *messages}, {river, 16, *messages},
		{zero, 2000, *messages}, {river, 2000, *messages},
		{zero, 16, *waiting},
	}
	rates := make([][]float64, len(trials))
	for range *rounds {
		for i, t := range trials {
			rate, err := t.measure(ctx, pool)
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			rates[i] = append(rates[i], rate)
		}
	}
	fmt.Println("| Queue | Handlers | Waiting | Messages a second, median | Least | Most |\n|---|---|---|---|---|---|")
	for i, t := range trials {
		fmt.Printf("| %s | %d | %d | %.0f | %.0f | %.0f |\n", t.name, t.concurrency, t.backlog, harness.Median(rates[i]), slices.Min(rates[i]), slices.Max(rates[i]))
	}
	return nil
}

// measure returns the messages handled in a second, from the first call of the
// handler to the last that is counted.
func (t trial) measure(ctx context.Context, pool *pgxpool.Pool) (float64, error) {
	if _, err := pool.Exec(ctx, t.fill, t.backlog); err != nil {
		return 0, err
	}
	for _, statement := range []string{"vacuum analyze " + t.tables, "checkpoint"} {
		if _, err := pool.Exec(ctx, statement); err != nil {
			return 0, err
		}
	}
	var handled atomic.Int64
	first, last := make(chan time.Time, 1), make(chan time.Time, 1)
	stop, err := t.start(ctx, t.concurrency, func() {
		n := handled.Add(1)
		if n == 1 {
			first <- time.Now()
		}
		if n == int64(*messages) {
			last <- time.Now()
		}
	})
	if err != nil {
		return 0, err
	}
	var elapsed time.Duration
	select {
	case end := <-last:
		elapsed = end.Sub(<-first)
	case <-ctx.Done(): // the statement below reports it
	}
	stopErr := stop(ctx)
	_, err = pool.Exec(ctx, "truncate "+t.tables)
	return float64(*messages) / elapsed.Seconds(), errors.Join(stopErr, err)
}
