package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/postgres"
)

const batches, batchSize = 200, 50

// compareWithoutHTTP alternates short batches of sqldb's queries and database/sql's
// in this process, so that the machine's noise falls on both alike.
func compareWithoutHTTP(ctx context.Context, url string) error {
	app, err := zero.New(zero.WithConfig(config.FromMap(map[string]string{"DB_URL": url})), zero.WithLogOutput(io.Discard))
	if err != nil {
		return err
	}
	defer app.Close(ctx)
	db, err := sqldb.Open(app, postgres.Driver())
	if err != nil {
		return err
	}
	if err := app.Start(ctx); err != nil {
		return err
	}
	pool, err := openPool(url)
	if err != nil {
		return err
	}
	defer pool.Close()

	fmt.Println("| Rows | sqldb, CPU µs a query | database/sql | Ratio |\n|---|---|---|---|")
	for _, rows := range []int{1, 20} {
		var micros [2]float64
		for range batches {
			for i, read := range []reader{sqldbReader(db), bareReader(pool)} {
				cpu, err := timeBatch(ctx, read, rows)
				if err != nil {
					return err
				}
				micros[i] += cpu.Seconds() * 1e6 / (batches * batchSize)
			}
		}
		fmt.Printf("| %d | %.1f | %.1f | %.2f |\n", rows, micros[0], micros[1], micros[0]/micros[1])
	}
	fmt.Println()
	return nil
}

func timeBatch(ctx context.Context, read reader, rows int) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second) // as a request's has
	defer cancel()
	var before, after unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &before); err != nil {
		return 0, err
	}
	for range batchSize {
		if _, err := read(ctx, rows); err != nil {
			return 0, err
		}
	}
	err := unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano()), err
}
