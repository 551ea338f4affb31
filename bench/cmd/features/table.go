package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/zero/zero/bench/internal/harness"
)

type reading struct {
	quantity string
	decimals int
	value    float64
}

func (r reading) String() string { return fmt.Sprintf("%s: %.*f;", r.quantity, r.decimals, r.value) }

func peakMemory(mebibytes float64) reading { return reading{"peak RSS, MiB", 1, mebibytes} }

// A row is one quantity of one feature, in every round.
type row struct {
	title, quantity string
	decimals        int
	values          map[bool][]float64 // by whether the feature was on
}

type table []row

func (t *table) add(title string, on bool, readings []reading) {
	for _, r := range readings {
		i := slices.IndexFunc(*t, func(known row) bool { return known.title == title && known.quantity == r.quantity })
		if i < 0 {
			i, *t = len(*t), append(*t, row{title, r.quantity, r.decimals, map[bool][]float64{}})
		}
		values := (*t)[i].values
		values[on] = append(values[on], r.value)
	}
}

func (t table) write(w io.Writer, rounds int) {
	if len(t) == 0 {
		return
	}
	fmt.Fprintf(w, "Medians of %d, with the app on one core, %s.\n\n| Feature | Measure | Without | With |\n|---|---|--:|--:|\n", rounds, runtime.Version())
	for i, r := range t {
		if i > 0 && t[i-1].title == r.title {
			r.title = ""
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s |\n", r.title, r.quantity, r.median(false), r.median(true))
	}
}

func (r row) median(on bool) string {
	median, measured := harness.Median(r.values[on])
	if !measured {
		return "–"
	}
	return fmt.Sprintf("%.*f", r.decimals, median)
}
