package main

import (
	"fmt"

	"github.com/zero/zero/bench/internal/harness"
)

type unit string

const (
	requestsPerSecond  unit = "requests/s"
	cpuMicroseconds    unit = "µs of CPU a request"
	milliseconds       unit = "ms"
	megabytesPerSecond unit = "MB/s"
	megabytesOnDisk    unit = "MB on disk"
	idleMebibytes      unit = "MiB when idle"
	peakMebibytes      unit = "MiB at peak"
)

type reading struct {
	value float64
	unit  unit
}

// A row is one quantity of one workload.
type row struct {
	workload string
	unit     unit
}

func (r row) String() string { return r.workload + ", " + string(r.unit) }

// figures has a column for each server, by its name.
type figures = harness.Table[row, string]

func formatFigure(value float64) string {
	switch {
	case value >= 999.5:
		whole := int(value + 0.5)
		return fmt.Sprintf("%d,%03d", whole/1000, whole%1000)
	case value >= 100:
		return fmt.Sprintf("%.0f", value)
	case value >= 10:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}
