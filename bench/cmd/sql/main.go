// Sql measures the CPU time that an app spends to answer with 1 and with 20 rows
// from PostgreSQL: zero with sqldb, zero with bare database/sql, Gin with GORM,
// and Fiber with pgx.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/internal/testserver"
)

const fill = `create table users (id bigint primary key, name text not null, email text not null, active boolean not null, created_at timestamptz not null);
insert into users select n, 'User ' || n, 'user' || n || '@example.com', true, now() from generate_series(1, 1000) n;
analyze`

func main() {
	serve := flag.String("serve", "", "be the server of this name")
	rounds := flag.Int("rounds", 5, "how many times to measure each server")
	duration := flag.Duration("duration", 2*time.Second, "of one measurement, in whole seconds")
	flag.Parse()
	if *rounds < 1 {
		log.Fatal("-rounds must be 1 or more")
	}
	if server, ok := servers[*serve]; ok {
		log.Fatal(server())
	}
	if err := compare(context.Background(), *rounds, *duration); err != nil {
		log.Fatal(err)
	}
}

func compare(ctx context.Context, rounds int, duration time.Duration) error {
	r, err := harness.New()
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.LeaveServerCore(ctx); err != nil { // PostgreSQL inherits the other core
		return err
	}
	database, err := testserver.StartPostgres()
	if err != nil {
		return err
	}
	defer database.Close()
	url := testserver.PostgresURL(database, "postgres")
	apps, err := startApps(ctx, r, url)
	if err != nil {
		return err
	}
	if err := compareWithoutHTTP(ctx, url); err != nil {
		return err
	}

	fmt.Println("| Rows | Server | CPU µs a request, median | Least | Most |\n|---|---|---|---|---|")
	for _, rows := range []int{1, 20} {
		costs := make([][]float64, len(apps))
		for range 1 + rounds {
			for i, app := range apps {
				cost, err := measure(ctx, r, app, rows, duration)
				if err != nil {
					return fmt.Errorf("%s: %w\n%s", app.Name, err, app.LogTail())
				}
				costs[i] = append(costs[i], cost)
			}
		}
		for i, app := range apps {
			sorted := slices.Sorted(slices.Values(costs[i][1:])) // the first round warms up
			fmt.Printf("| %d | %s | %.1f | %.1f | %.1f |\n", rows, app.Name, sorted[rounds/2], sorted[0], sorted[rounds-1])
		}
	}
	return nil
}

// startApps fills the database and starts each server on it.
func startApps(ctx context.Context, r *harness.Harness, url string) (apps []*harness.Process, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, fill); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		app, err := r.StartServer(ctx, harness.Command{Name: name, Args: []string{self, "-serve", name}, Env: []string{"DB_URL=" + url, "LOG_FORMAT=json"}, Cores: r.ServerCore})
		if err != nil {
			return nil, err
		}
		apps = append(apps, app)
	}
	return apps, nil
}

// measure returns app's CPU time for one request, in microseconds.
func measure(ctx context.Context, r *harness.Harness, app *harness.Process, rows int, duration time.Duration) (float64, error) {
	const cpu = "process_cpu_seconds_total"
	before, err := harness.Scrape(ctx, app.URL("/metrics"))
	if err != nil {
		return 0, err
	}
	perSecond, err := r.Saturate(ctx, harness.Load{URL: app.URL(fmt.Sprint("/users/", rows)), Connections: poolSize, Duration: duration})
	if err != nil {
		return 0, err
	}
	after, err := harness.Scrape(ctx, app.URL("/metrics"))
	return (after[cpu] - before[cpu]) / (perSecond * duration.Seconds()) * 1e6, err
}
