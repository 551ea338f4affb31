package harness

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"
)

// Main runs a command with a context that SIGINT and SIGTERM end, and exits if it fails.
func Main(name string, run func(context.Context) error) {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal(name, ": ", err)
	}
}

// CheckRounds checks the flags of a command that measures in rounds, and that no args follow them.
func CheckRounds(rounds int, duration time.Duration, args []string) error {
	if rounds < 1 || duration < time.Second || duration%time.Second != 0 || len(args) > 0 {
		return errors.New("give only flags, with at least one round and a duration in whole seconds")
	}
	return nil
}

// Median returns the median of values, if there are any.
func Median(values []float64) (median float64, ok bool) {
	if len(values) == 0 {
		return 0, false
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2, true
}
