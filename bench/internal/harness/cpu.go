package harness

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// PrintCPU checks that the loads get the same response, and saturates their servers
// for a round of warm-up and then for rounds. It prints a Markdown row for each: label,
// the server, and the median, least and most microseconds of CPU time for a request.
func (h *Harness) PrintCPU(ctx context.Context, label string, rounds int, duration time.Duration, loads []Load) error {
	if err := CheckSameResponse(ctx, loads); err != nil {
		return err
	}
	costs := make([][]float64, len(loads))
	for range 1 + rounds {
		results, err := h.Saturate(ctx, duration, loads...)
		if err != nil {
			return err
		}
		for i, result := range results {
			costs[i] = append(costs[i], result.CPUMicroseconds)
		}
	}
	for i, l := range loads {
		measured := costs[i][1:]
		fmt.Printf("| %s | %s | %.1f | %.1f | %.1f |\n", label, l.Server.Name, Median(measured), slices.Min(measured), slices.Max(measured))
	}
	return nil
}
