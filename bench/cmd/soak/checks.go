package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zero/zero/bench/internal/harness"
)

// minAnswered is the percentage of each route's requests that must succeed,
// or an app that only ever answered with gateway errors would pass.
const minAnswered = 75

type check struct {
	name, summary string
	violations
}

// violations keeps a count and the first few.
type violations struct {
	count    int
	examples []string
}

func (v *violations) add(example string) {
	v.count++
	if v.count <= 3 {
		v.examples = append(v.examples, example)
	}
}

func report(w io.Writer, checks []check) (passed bool) {
	passed = true
	for _, c := range checks {
		if c.count == 0 {
			fmt.Fprintf(w, "ok    %-12s %s\n", c.name, c.summary)
			continue
		}
		passed = false
		fmt.Fprintf(w, "FAIL  %-12s %s; violations: %d\n\t%s\n", c.name, c.summary, c.count, strings.Join(c.examples, "\n\t"))
	}
	return passed
}

func (res *results) checks() []check {
	const mebibyte = 1 << 20
	return []check{
		res.checkResponses(),
		res.checkAvailability(),
		res.checkDeliveries(),
		res.checkFaults(),
		res.checkFlat("heap MiB", "go_memstats_heap_inuse_bytes", mebibyte, 4),
		res.checkFlat("RSS MiB", "process_resident_memory_bytes", mebibyte, 8),
		res.checkFlat("goroutines", "go_goroutines", 1, 40),
		res.checkFlat("descriptors", "process_open_fds", 1, 30),
		res.checkLog(),
		res.checkShutdown(),
	}
}

func (res *results) checkResponses() check {
	count := map[verdict]int{}
	for _, o := range res.outcomes {
		count[o.verdict]++
	}
	return check{"responses", fmt.Sprintf("%d own answers, %d gateway errors, %d streams truncated, %d wrong, %d lost",
		count[answered], count[gatewayError], count[truncated], count[wrong], count[lost]), res.wrongResponses}
}

func (res *results) checkAvailability() check {
	sent, succeeded := map[string]float64{}, map[string]float64{}
	for id, o := range res.outcomes {
		route := request(id).route()
		if o.verdict != unaccepted {
			sent[route]++
		}
		if o.verdict == answered {
			succeeded[route]++
		}
	}
	c, worst := check{name: "availability"}, 101.0
	for _, route := range slices.Sorted(maps.Keys(sent)) {
		percent := 100 * succeeded[route] / sent[route]
		if percent < minAnswered {
			c.add(fmt.Sprintf("%s: %.1f%%", route, percent))
		}
		if percent < worst {
			worst, c.summary = percent, fmt.Sprintf("%.1f%% answered on the worst route, %s (at least %d%%)", percent, route, minAnswered)
		}
	}
	return c
}

func (res *results) checkDeliveries() check {
	c := check{name: "POSTs", summary: fmt.Sprintf("%d delivered; none may be twice, or answered undelivered", len(res.deliveries))}
	for id, o := range res.outcomes {
		r := request(id)
		if times := res.deliveries[r]; times > 1 || times == 0 && r.kind() == post && o.verdict == answered {
			c.add(fmt.Sprintf("%s got status %d and was delivered %d times", r, o.status, times))
		}
	}
	return c
}

// checkFaults fails a run that was too calm to prove anything.
func (res *results) checkFaults() check {
	c := check{name: "faults", summary: fmt.Sprintf("%d kills", res.kills)}
	for _, counter := range [][2]string{
		{"retries", "app_http_service_retries_total"},
		{"hedges", "app_http_service_hedges_total"},
		{"breaker trips", "app_circuit_open_total"},
		{"token fetches", "app_http_service_token_fetches_total"},
	} {
		count := res.samples[len(res.samples)-1][counter[1]]
		c.summary += fmt.Sprintf(", %.0f %s", count, counter[0])
		if count == 0 {
			c.add(counter[1] + " is 0 or missing")
		}
	}
	return c
}

// checkFlat compares the run's last fifth with its second, by when the pools have filled.
func (res *results) checkFlat(name, metric string, unit, allowed float64) check {
	medianOfFifth := func(n int) float64 {
		var values []float64
		for _, sample := range res.samples[len(res.samples)*(n-1)/5 : len(res.samples)*n/5] {
			values = append(values, sample[metric]/unit)
		}
		return harness.Median(values) // 0 fails the check
	}
	early, late := medianOfFifth(2), medianOfFifth(5)
	c := check{name: name, summary: fmt.Sprintf("%.4g early, %.4g late (at most %g more)", early, late, allowed)}
	if early == 0 {
		c.add(metric + " is 0 or missing")
	} else if late-early > allowed {
		c.add(fmt.Sprintf("%s grew by %.4g", name, late-early))
	}
	return c
}

func (res *results) checkLog() check {
	c := check{"log", fmt.Sprintf("%d requests; a line for each response, a response for each line", len(res.logged.requests)), res.logged.malformed}
	for id, o := range res.outcomes {
		switch entry := res.logged.requests[request(id)]; {
		case o.status == 0 && entry.lines > 0:
			c.add(fmt.Sprintf("%s was logged and never answered", request(id)))
		case o.status != 0 && entry.lines != 1:
			c.add(fmt.Sprintf("%s was answered and has %d lines", request(id), entry.lines))
		case o.status != entry.status && o.verdict != truncated: // whose line has the failure's status
			c.add(fmt.Sprintf("%s got status %d and was logged as %d", request(id), o.status, entry.status))
		}
	}
	return c
}

func (res *results) checkShutdown() check {
	c := check{name: "SIGTERM", summary: fmt.Sprintf("%d requests in flight, over in %s; the exit status must be 0", res.inFlightAtSignal, res.shutdown.Round(time.Millisecond))}
	if res.exit != nil {
		c.add(res.exit.Error())
	}
	if res.inFlightAtSignal == 0 {
		c.add("the app was idle")
	}
	return c
}
