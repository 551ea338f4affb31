// Typed compares the CPU time that a server spends on a validated POST: a typed
// route, a plain route with Bind, and Huma on chi. Run it from the bench directory.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/bench/internal/payload"
)

var (
	server   = flag.String("serve", "", "be this server, as the benchmark asks of its own binary")
	rounds   = flag.Int("rounds", 9, "rounds, of which the median counts")
	duration = flag.Duration("duration", 2*time.Second, "length of a round, in whole seconds")
)

func main() {
	flag.Parse()
	if *server != "" {
		if err := serve(*server); err != nil {
			log.Fatal(err)
		}
		return
	}
	harness.Main("typed", compare)
}

func compare(ctx context.Context) error {
	if err := harness.CheckRounds(*rounds, *duration, flag.Args()); err != nil {
		return err
	}
	fmt.Println("| Server | Body, bytes | CPU time a request | Least | Most |\n|---|--:|--:|--:|--:|")
	for _, trials := range [][]trial{{{"typed", 1}, {"plain", 1}, {"huma", 1}}, {{"typed", 57}, {"typed", 570}}} {
		// Those that are compared share a core at the same time, so that a busy machine slows them alike.
		times := make([][]time.Duration, len(trials))
		running, ctx := errgroup.WithContext(ctx)
		for i, t := range trials {
			running.Go(func() (err error) { times[i], err = t.run(ctx); return err })
		}
		if err := running.Wait(); err != nil {
			return err
		}
		for i, t := range trials {
			all := slices.Sorted(slices.Values(times[i]))
			fmt.Printf("| %s | %d | %v | %v | %v |\n", t.server, len(body(t.copies)), all[len(all)/2], all[0], all[len(all)-1])
		}
	}
	return nil
}

type trial struct {
	server string
	copies int // of the 2 KB order's items
}

func (t trial) run(ctx context.Context) (times []time.Duration, _ error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	h, err := harness.New()
	if err != nil {
		return nil, err
	}
	defer h.Close()
	p, err := h.StartServer(ctx, harness.Command{Name: t.server, Args: []string{self, "-serve", t.server}, Cores: h.ServerCore})
	if err != nil {
		return nil, err
	}
	for range *rounds {
		took, err := measure(ctx, h, p, body(t.copies))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.server, err)
		}
		times = append(times, took)
	}
	return times, nil
}

func body(copies int) []byte {
	order := payload.NewOrder()
	order.Items = slices.Repeat(order.Items, copies)
	return payload.Encode(order)
}

// measure returns the CPU time of p for each request, by its own metrics.
func measure(ctx context.Context, h *harness.Harness, p *harness.Process, body []byte) (time.Duration, error) {
	before, err := harness.Scrape(ctx, p.URL("/metrics"))
	if err != nil {
		return 0, err
	}
	if _, err := h.Saturate(ctx, harness.Load{URL: p.URL("/orders"), Body: body, Connections: 16, Duration: *duration}); err != nil {
		return 0, err
	}
	after, err := harness.Scrape(ctx, p.URL("/metrics"))
	grew := func(name string) float64 { return after[name] - before[name] }
	return time.Duration(grew("process_cpu_seconds_total") / grew("app_http_response") * float64(time.Second)), err
}
