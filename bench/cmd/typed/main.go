// Typed compares the CPU time that a server spends on a validated POST: a typed
// route, a plain route with Bind, and Huma on chi. Run it from the bench directory.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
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
	fmt.Println("| Server | Body, bytes | CPU µs a request, median | Least | Most |\n|---|--:|--:|--:|--:|")
	for _, trials := range [][]trial{{{"typed", 1}, {"plain", 1}, {"huma", 1}}, {{"typed", 57}, {"typed", 570}}} {
		// Those that are compared share a core at the same time, so that a busy machine slows them alike.
		times := make([][]float64, len(trials))
		running, ctx := errgroup.WithContext(ctx)
		for i, t := range trials {
			running.Go(func() (err error) { times[i], err = t.run(ctx); return err })
		}
		if err := running.Wait(); err != nil {
			return err
		}
		for i, t := range trials {
			fmt.Printf("| %s | %d | %.1f | %.1f | %.1f |\n", t.server, len(body(t.copies)), harness.Median(times[i]), slices.Min(times[i]), slices.Max(times[i]))
		}
	}
	return nil
}

type trial struct {
	server string
	copies int // of the 2 KB order's items
}

// run returns each round's CPU time for a request, in microseconds.
func (t trial) run(ctx context.Context) (times []float64, _ error) {
	h, err := harness.New()
	if err != nil {
		return nil, err
	}
	defer h.Close()
	p, err := h.StartSelf(ctx, harness.Command{Name: t.server, Args: []string{"-serve", t.server}, Cores: h.ServerCore})
	if err != nil {
		return nil, err
	}
	load := harness.Load{URL: p.URL("/orders"), Body: body(t.copies), Connections: 16, Duration: *duration}
	for range *rounds {
		used, err := harness.Increase(ctx, p.URL("/metrics"), func() error { _, err := h.Saturate(ctx, load); return err })
		if err != nil {
			return nil, fmt.Errorf("%s: %w", t.server, err)
		}
		times = append(times, used.CPUMicroseconds()/used.Requests())
	}
	return times, nil
}

func body(copies int) []byte {
	order := payload.NewOrder()
	order.Items = slices.Repeat(order.Items, copies)
	return payload.Encode(order)
}
