package main

import (
	"fmt"
	"io"
	"runtime"
	"strings"
)

// A target bounds zero's figure, or its ratio to a peer's. A rate must reach the
// bound; anything else must stay within it.
type target struct {
	row
	peer  string
	bound float64
}

func targets() []target {
	rate := func(workload string) row { return row{workload, requestsPerSecond} }
	p99 := row{"p99", milliseconds}
	return []target{
		{rate("json"), fiber, 1.1},
		{rate("call"), gin, 2.5},
		{rate("call"), fiber, 2},
		{rate("call"), fiberTuned, 1.5},
		{rate("large"), fiber, 3},
		{rate("post"), gin, 2.5},
		{rate("post"), fiber, 2},
		{rate("post"), fiberTuned, 1.5},
		{rate("cores"), fiberTuned, 1},
		{rate("https"), fiberTuned, 1},
		{rate("httpclient"), fiberTuned, 1},
		{rate("http2"), bare, 0.95},
		{rate("static"), fiber, 1},
		{p99, gin, 1},
		{p99, fiber, 1},
		{p99, fiberTuned, 1},
		{p99, bare, 1},
		{row{"smallest", megabytesOnDisk}, "", 24},
		{row{"smallest", idleMebibytes}, "", 20},
	}
}

func writeReport(w io.Writer, opts options, f *figures) {
	if len(f.Rows) == 0 {
		return
	}
	fmt.Fprintf(w, "Medians of %d × %s, %s. In brackets, zero's figure over the peer's.\n\n", opts.rounds, opts.duration, runtime.Version())
	writeFigures(w, opts.servers, f)
	writeTargets(w, f)
}

func writeFigures(w io.Writer, servers []server, f *figures) {
	fmt.Fprint(w, "| Workload |")
	for _, s := range servers {
		fmt.Fprintf(w, " %s |", s.title)
	}
	fmt.Fprintf(w, "\n|---|%s\n", strings.Repeat("--:|", len(servers)))
	for _, r := range f.Rows {
		fmt.Fprintf(w, "| %s |", r)
		for _, s := range servers {
			ratio, compared := f.MedianRatio(r, zero, s.name)
			switch value, measured := f.Median(r, s.name); {
			case !measured:
				fmt.Fprint(w, " – |")
			case compared && s.name != zero:
				fmt.Fprintf(w, " %s (%.2fx) |", formatFigure(value), ratio)
			default:
				fmt.Fprintf(w, " %s |", formatFigure(value))
			}
		}
		fmt.Fprintln(w)
	}
}

func writeTargets(w io.Writer, f *figures) {
	titles := map[string]string{}
	for _, s := range servers() {
		titles[s.name] = s.title
	}
	header := "\n| Workload | Target | zero | |\n|---|---|--:|---|\n"
	for _, t := range targets() {
		value, measured := f.Median(t.row, zero)
		times, against := "", ""
		if t.peer != "" {
			value, measured = f.MedianRatio(t.row, zero, t.peer)
			times, against = "x", " "+titles[t.peer]
		}
		if !measured {
			continue
		}
		limit, met := "at most", value <= t.bound
		if t.unit == requestsPerSecond {
			limit, met = "at least", value >= t.bound
		}
		verdict := "**missed**"
		if met {
			verdict = "met"
		}
		fmt.Fprintf(w, "%s| %s | %s %g%s%s | %.2f%s | %s |\n", header, t.row, limit, t.bound, times, against, value, times, verdict)
		header = ""
	}
}
