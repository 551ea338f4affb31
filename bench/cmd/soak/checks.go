package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
)

// leastAnswered is the percentage of each route's requests that must succeed,
// or an app that only ever failed honestly would pass.
const leastAnswered = 75

type check struct {
	name, summary string
	offences
}

// offences keeps a count and the first few.
type offences struct {
	count    int
	examples []string
}

func (o *offences) add(example string) {
	if o.count++; o.count <= 3 {
		o.examples = append(o.examples, example)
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
		fmt.Fprintf(w, "FAIL  %-12s %s; offences: %d\n\t%s\n", c.name, c.summary, c.count, strings.Join(c.examples, "\n\t"))
	}
	return passed
}

func (e *evidence) checks() []check {
	const mebibyte = 1 << 20
	return []check{
		e.checkReplies(),
		e.checkAvailability(),
		e.checkDeliveries(),
		e.checkTrouble(),
		e.checkFlat("heap MiB", "go_memstats_heap_inuse_bytes", mebibyte, 4),
		e.checkFlat("RSS MiB", "process_resident_memory_bytes", mebibyte, 8),
		e.checkFlat("goroutines", "go_goroutines", 1, 40),
		e.checkFlat("descriptors", "process_open_fds", 1, 30),
		e.checkLog(),
		e.checkShutdown(),
	}
}

func (e *evidence) checkReplies() check {
	count := map[verdict]int{}
	for _, o := range e.outcomes {
		count[o.verdict]++
	}
	return check{"replies", fmt.Sprintf("%d own answers, %d honest errors, %d streams visibly cut, %d wrong, %d lost",
		count[answered], count[honestError], count[visiblyCut], count[wrong], count[lost]), e.wrongReplies}
}

func (e *evidence) checkAvailability() check {
	sent, succeeded := map[string]float64{}, map[string]float64{}
	for id, o := range e.outcomes {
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
		if percent < leastAnswered {
			c.add(fmt.Sprintf("%s: %.1f%%", route, percent))
		}
		if percent < worst {
			worst, c.summary = percent, fmt.Sprintf("%.1f%% answered on the worst route, %s (at least %d%%)", percent, route, leastAnswered)
		}
	}
	return c
}

func (e *evidence) checkDeliveries() check {
	c := check{name: "POSTs", summary: fmt.Sprintf("%d delivered; none may be twice, or answered undelivered", len(e.deliveries))}
	for id, o := range e.outcomes {
		r := request(id)
		if times := e.deliveries[r]; times > 1 || times == 0 && r.kind() == post && o.verdict == answered {
			c.add(fmt.Sprintf("%s got status %d and was delivered %d times", r, o.status, times))
		}
	}
	return c
}

// checkTrouble fails a run that was too calm to prove anything.
func (e *evidence) checkTrouble() check {
	c := check{name: "trouble", summary: fmt.Sprintf("%d kills", e.kills)}
	for _, counter := range [][2]string{
		{"retries", "app_http_service_retries_total"},
		{"hedges", "app_http_service_hedges_total"},
		{"breaker trips", "app_circuit_open_total"},
		{"token fetches", "app_http_service_token_fetches_total"},
	} {
		count := e.samples[len(e.samples)-1][counter[1]]
		c.summary += fmt.Sprintf(", %.0f %s", count, counter[0])
		if count == 0 {
			c.add(counter[1] + " is 0 or missing")
		}
	}
	return c
}

// checkFlat compares the run's last fifth with its second, by when the pools have filled.
func (e *evidence) checkFlat(name, metric string, unit, allowed float64) check {
	medianOfFifth := func(n int) float64 {
		var values []float64
		for _, sample := range e.samples[len(e.samples)*(n-1)/5 : len(e.samples)*n/5] {
			values = append(values, sample[metric]/unit)
		}
		slices.Sort(values)
		return values[len(values)/2]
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

func (e *evidence) checkLog() check {
	c := check{"log", fmt.Sprintf("%d requests; a line for each reply, a reply for each line", len(e.logged.requests)), e.logged.malformed}
	for id, o := range e.outcomes {
		switch entry := e.logged.requests[request(id)]; {
		case o.status == 0 && entry.lines > 0:
			c.add(fmt.Sprintf("%s was logged and never answered", request(id)))
		case o.status != 0 && entry.lines != 1:
			c.add(fmt.Sprintf("%s was answered and has %d lines", request(id), entry.lines))
		case o.status != entry.status && o.verdict != visiblyCut: // whose line has the failure's status
			c.add(fmt.Sprintf("%s got status %d and was logged as %d", request(id), o.status, entry.status))
		}
	}
	return c
}

func (e *evidence) checkShutdown() check {
	c := check{name: "SIGTERM", summary: fmt.Sprintf("%d requests in flight, over in %s; the exit status must be 0", e.inFlightAtSignal, e.shutdown.Round(time.Millisecond))}
	if e.exit != nil {
		c.add(e.exit.Error())
	}
	if e.inFlightAtSignal == 0 {
		c.add("the app was idle")
	}
	return c
}
