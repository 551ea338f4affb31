// Typed compares the CPU time that a server spends on a validated POST: a typed
// route, a plain route with Bind, and Huma on chi. Run it from the bench directory.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/bench/internal/payload"
)

var (
	server   = flag.String("serve", "", "be this server, as the benchmark asks of its own binary")
	rounds   = flag.Int("rounds", 5, "rounds, of which the median counts")
	duration = flag.Duration("duration", 2*time.Second, "each server's time in a round, in whole seconds")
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
	h, err := harness.New()
	if err != nil {
		return err
	}
	defer h.Close()
	if err := h.LeaveServerCore(ctx); err != nil {
		return err
	}
	var loads []harness.Load
	for _, name := range []string{"typed", "plain", "huma"} {
		p, err := h.StartSelf(ctx, harness.Command{Name: name, Args: []string{"-serve", name}, Cores: h.ServerCore})
		if err != nil {
			return err
		}
		loads = append(loads, harness.Load{Server: p, URL: p.URL("/orders"), Connections: 16})
	}
	fmt.Println("| Body, bytes | Server | CPU µs a request, median | Least | Most |\n|--:|---|--:|--:|--:|")
	for _, copies := range []int{1, 57, 570} {
		order := body(copies)
		for i := range loads {
			loads[i].Body = order
		}
		if err := h.PrintCPU(ctx, strconv.Itoa(len(order)), *rounds, *duration, loads); err != nil {
			return err
		}
	}
	return nil
}

// body returns the 2 KB order with that many copies of its items.
func body(copies int) []byte {
	order := payload.NewOrder()
	order.Items = slices.Repeat(order.Items, copies)
	return payload.Encode(order)
}
