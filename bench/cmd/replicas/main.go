// Replicas runs five scenarios of calls to a replicated service, each with its
// feature off and on. It prints a Markdown table, and fails if a target is
// missed. It needs redis-server.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/zero/zero/bench/internal/harness"
)

func main() {
	switch os.Getenv(roleKey) {
	case replicaRole:
		log.Fatal(serveReplica())
	case appRole:
		if err := serveApp(); err != nil {
			log.Fatal(err)
		}
	default:
		harness.Main("replicas", report)
	}
}

func report(ctx context.Context) error {
	fmt.Println("| Scenario | Feature off | Feature on | Target | Met |\n|---|---|---|---|---|")
	var missed error
	for _, s := range scenarios() {
		var results [2]result
		for i, on := range []bool{false, true} {
			var err error
			if results[i], err = s.measure(ctx, on); err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
		}
		off, on, verdict := results[0], results[1], "yes"
		if !s.met(off, on) {
			verdict, missed = "**no**", errors.Join(missed, fmt.Errorf("missed a target: %s", s.target))
		}
		fmt.Printf("| %s | %s | %s | %s | %s |\n", s.name, s.show(off), s.show(on), s.target, verdict)
	}
	return missed
}
