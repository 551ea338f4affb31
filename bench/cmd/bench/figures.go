package main

import (
	"fmt"
	"slices"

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

type cell struct {
	row
	server string
}

// figures holds every round's readings.
type figures struct {
	rows   []row // in the order measured
	values map[cell][]float64
}

func (f *figures) add(r row, server string, value float64) {
	if f.values == nil {
		f.values = map[cell][]float64{}
	}
	if !slices.Contains(f.rows, r) {
		f.rows = append(f.rows, r)
	}
	f.values[cell{r, server}] = append(f.values[cell{r, server}], value)
}

func (f *figures) median(r row, server string) (value float64, measured bool) {
	return harness.Median(f.values[cell{r, server}])
}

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
