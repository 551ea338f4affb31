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
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/internal/testserver"
)

const fill = `create table users (id bigint primary key, name text not null, email text not null, active boolean not null, created_at timestamptz not null);
insert into users select n, 'User ' || n, 'user' || n || '@example.com', true, now() from generate_series(1, 1000) n;
analyze`

var (
	serve    = flag.String("serve", "", "be this server, as the benchmark asks of its own binary")
	rounds   = flag.Int("rounds", 5, "rounds, of which the median counts")
	duration = flag.Duration("duration", 2*time.Second, "each server's time in a round, in whole seconds")
)

func main() {
	flag.Parse()
	if server, ok := servers[*serve]; ok {
		log.Fatal(server())
	}
	harness.Main("sql", compare)
}

func compare(ctx context.Context) error {
	if err := harness.CheckRounds(*rounds, *duration, flag.Args()); err != nil {
		return err
	}
	h, err := harness.New()
	if err != nil {
		return err
	}
	defer h.Close()
	if err := h.LeaveServerCore(ctx); err != nil { // PostgreSQL inherits the other core
		return err
	}
	database, err := testserver.StartPostgres()
	if err != nil {
		return err
	}
	defer database.Close()
	url := testserver.PostgresURL(database, "postgres")
	apps, err := startApps(ctx, h, url)
	if err != nil {
		return err
	}
	if err := compareWithoutHTTP(ctx, url); err != nil {
		return err
	}

	fmt.Println("| Rows | Server | CPU µs a request, median | Least | Most |\n|---|---|---|---|---|")
	for _, rows := range []int{1, 20} {
		loads := make([]harness.Load, len(apps))
		for i, app := range apps {
			loads[i] = harness.Load{Server: app, URL: app.URL(fmt.Sprint("/users/", rows)), Connections: poolSize}
		}
		if err := h.PrintCPU(ctx, strconv.Itoa(rows), *rounds, *duration, loads); err != nil {
			return err
		}
	}
	return nil
}

// startApps fills the database and starts each server on it.
func startApps(ctx context.Context, h *harness.Harness, url string) (apps []*harness.Process, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return nil, err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, fill); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		app, err := h.StartSelf(ctx, harness.Command{Name: name, Args: []string{"-serve", name}, Env: []string{"DB_URL=" + url, "LOG_FORMAT=json"}, Cores: h.ServerCore})
		if err != nil {
			return nil, err
		}
		apps = append(apps, app)
	}
	return apps, nil
}
