package harness

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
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

// Choose returns the items that go by a name in the comma list.
func Choose[T any](items []T, names func(T) []string, list string) ([]T, error) {
	wanted := strings.Split(list, ",")
	for _, name := range wanted {
		if !slices.ContainsFunc(items, func(item T) bool { return slices.Contains(names(item), name) }) {
			return nil, fmt.Errorf("%q is not one of: %s", name, Choices(items, names))
		}
	}
	return slices.DeleteFunc(items, func(item T) bool {
		return !slices.ContainsFunc(names(item), func(name string) bool { return slices.Contains(wanted, name) })
	}), nil
}

// Choices lists the names that Choose accepts.
func Choices[T any](items []T, names func(T) []string) string {
	var all []string
	for _, item := range items {
		all = append(all, names(item)...)
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}
