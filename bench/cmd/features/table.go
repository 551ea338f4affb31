package main

import (
	"fmt"
	"io"
	"runtime"

	"github.com/zero/zero/bench/internal/harness"
)

type reading struct {
	quantity string
	decimals int
	value    float64
}

func (r reading) String() string { return fmt.Sprintf("%s: %.*f;", r.quantity, r.decimals, r.value) }

func peakMemory(mebibytes float64) reading { return reading{"peak RSS, MiB", 1, mebibytes} }

// A row is one quantity of one feature.
type row struct {
	title, quantity string
	decimals        int
}

// A table's columns are whether the feature was on.
type table struct{ harness.Table[row, bool] }

func (t *table) add(title string, on bool, readings []reading) {
	for _, r := range readings {
		t.Add(row{title, r.quantity, r.decimals}, on, r.value)
	}
}

func (t *table) write(w io.Writer, rounds int) {
	if len(t.Rows) == 0 {
		return
	}
	fmt.Fprintf(w, "Medians of %d, with the app on one core, %s.\n\n| Feature | Measure | Without | With |\n|---|---|--:|--:|\n", rounds, runtime.Version())
	for i, r := range t.Rows {
		title := r.title
		if i > 0 && t.Rows[i-1].title == title {
			title = ""
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", title, r.quantity, t.cell(r, false), t.cell(r, true))
	}
}

func (t *table) cell(r row, on bool) string {
	median, measured := t.Median(r, on)
	if !measured {
		return "–"
	}
	return fmt.Sprintf("%.*f", r.decimals, median)
}
