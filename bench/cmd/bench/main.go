// Bench measures zero beside its peers and prints the results as Markdown. Run
// it from the bench directory; -h lists the choices.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"time"

	"github.com/zero/zero/bench/internal/harness"
)

type options struct {
	workloads  []workload
	servers    []server
	rounds     int
	duration   time.Duration
	chart      string
	profileDir string
	cpu        bool
}

func main() { harness.Main("bench", run) }

func run(ctx context.Context) error {
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		return err
	}

	figures, err := measureAll(ctx, opts)
	writeReport(os.Stdout, opts, figures) // what was measured before a failure still stands
	if err != nil || opts.chart == "" || !canChart(figures) {
		return err
	}
	log.Print("drawing ", opts.chart)
	return os.WriteFile(opts.chart, drawChart(figures), 0o644)
}

func parseOptions(args []string) (options, error) {
	var opts options
	workloadNames := func(w workload) []string { return []string{w.name, w.set, "all"} }
	serverNames := func(s server) []string {
		if s.name == zeroStandard {
			return []string{s.name, "all"}
		}
		return []string{s.name, mainSet, "all"}
	}

	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	workloadList := flags.String("workloads", mainSet, "comma list of: "+harness.Choices(workloads(), workloadNames))
	serverList := flags.String("servers", mainSet, "comma list of: "+harness.Choices(allServers(), serverNames))
	flags.IntVar(&opts.rounds, "rounds", 5, "rounds, of which the median counts")
	flags.DurationVar(&opts.duration, "duration", 3*time.Second, "each server's time in a round, in whole seconds, after one second of warm-up")
	flags.StringVar(&opts.chart, "chart", "../docs/performance.svg", "the chart to draw when every server ran the main set; empty for none")
	flags.StringVar(&opts.profileDir, "profile", "", "a directory for zero's CPU and allocation profiles, one pair a workload")
	flags.BoolVar(&opts.cpu, "cpu", false, "also report CPU time a request")
	_ = flags.Parse(args) // exits on error

	if err := harness.CheckRounds(opts.rounds, opts.duration, flags.Args()); err != nil {
		return opts, err
	}
	var workloadErr, serverErr error
	opts.workloads, workloadErr = harness.Choose(workloads(), workloadNames, *workloadList)
	opts.servers, serverErr = harness.Choose(allServers(), serverNames, *serverList)
	return opts, errors.Join(workloadErr, serverErr)
}
