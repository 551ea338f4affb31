package main

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/zero/zero/bench/internal/harness"
)

const aGet, aPost, aStream = request(get), request(post), request(stream)

func soundRun() *results {
	res := &results{deliveries: map[request]int{aPost: 1}, logged: appLog{requests: map[request]logEntry{}}, inFlightAtSignal: 1}
	for r := range request(kindCount) {
		res.outcomes = append(res.outcomes, outcome{answered, http.StatusOK})
		res.logged.requests[r] = logEntry{1, http.StatusOK}
	}
	res.outcomes = append(res.outcomes, outcome{verdict: unaccepted})
	for range 5 {
		res.samples = append(res.samples, harness.Metrics{
			"go_memstats_heap_inuse_bytes": 1, "process_resident_memory_bytes": 1, "go_goroutines": 1, "process_open_fds": 1,
			"app_http_service_retries_total": 1, "app_http_service_hedges_total": 1, "app_circuit_open_total": 1, "app_http_service_token_fetches_total": 1,
		})
	}
	return res
}

func TestEachFaultFailsItsOwnCheckAlone(t *testing.T) {
	if !report(io.Discard, soundRun().checks()) {
		t.Fatal("a sound run failed")
	}
	ending := func(metric string, value float64) func(*results) {
		return func(res *results) { res.samples[4][metric] = value }
	}
	for i, fault := range []struct {
		check string
		spoil func(*results)
	}{
		{"responses", func(res *results) { res.wrongResponses.add("another's ID") }},
		{"availability", func(res *results) { res.outcomes[aGet].verdict = gatewayError }},
		{"POSTs", func(res *results) { res.deliveries[aPost] = 2 }},
		{"POSTs", func(res *results) { clear(res.deliveries) }},
		{"faults", ending("app_circuit_open_total", 0)},
		{"heap MiB", ending("go_memstats_heap_inuse_bytes", 20<<20)},
		{"RSS MiB", ending("process_resident_memory_bytes", 20<<20)},
		{"goroutines", ending("go_goroutines", 100)},
		{"goroutines", func(res *results) { delete(res.samples[1], "go_goroutines") }},
		{"descriptors", ending("process_open_fds", 100)},
		{"log", func(res *results) { delete(res.logged.requests, aGet) }},
		{"log", func(res *results) { res.logged.requests[aGet] = logEntry{2, http.StatusOK} }},
		{"log", func(res *results) { res.logged.requests[aGet] = logEntry{1, http.StatusBadGateway} }},
		{"log", func(res *results) { res.logged.requests[aStream+1] = logEntry{1, http.StatusOK} }},
		{"SIGTERM", func(res *results) { res.exit = errors.New("exit status 1") }},
		{"SIGTERM", func(res *results) { res.inFlightAtSignal = 0 }},
	} {
		res := soundRun()
		fault.spoil(res)
		failed := slices.DeleteFunc(res.checks(), func(c check) bool { return c.count == 0 })
		if len(failed) != 1 || failed[0].name != fault.check || report(io.Discard, failed) {
			t.Errorf("fault %d: want only %s to fail, got %v", i, fault.check, failed)
		}
	}
}

func TestOnlyOwnAnswersAndHonestErrorsPass(t *testing.T) {
	const refusal = `{"error":"bad gateway"}`
	half := string(aStream.wantBody()[:100])
	for name, c := range map[string]struct {
		sent, echoed request
		status       int
		body         string
		whole        bool
		want         verdict
	}{
		"own answer":               {aGet, aGet, 200, `{"data":{"id":0}}`, true, answered},
		"another's answer":         {aGet, aGet, 200, `{"data":{"id":1}}`, true, wrong},
		"another's correlation ID": {aGet, aPost, 200, `{"data":{"id":0}}`, true, wrong},
		"502 in the error shape":   {aGet, aGet, 502, refusal, true, gatewayError},
		"502 in another shape":     {aGet, aGet, 502, `{"message":"x"}`, true, wrong},
		"500":                      {aGet, aGet, 500, refusal, true, wrong},
		"visibly cut stream":       {aStream, aStream, 200, half, false, truncated},
		"cut stream passed as all": {aStream, aStream, 200, half, true, wrong},
		"cut stream of other text": {aStream, aStream, 200, "x", false, wrong},
	} {
		response := &http.Response{StatusCode: c.status, Header: http.Header{"Content-Type": {"application/json"}}}
		response.Header.Set("X-Correlation-ID", c.echoed.correlationID())
		if got := c.sent.classify(response, []byte(c.body), c.whole); got != c.want {
			t.Errorf("%s: verdict %d, want %d", name, got, c.want)
		}
	}
}
