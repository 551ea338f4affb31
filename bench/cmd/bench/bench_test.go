package main

import (
	"encoding/xml"
	"net/http"
	"strings"
	"testing"
)

func TestReportComparesServersWithinEachRound(t *testing.T) {
	var f figures
	call, p99 := row{"call", requestsPerSecond}, row{"p99", milliseconds}
	for _, round := range [][3]float64{{90_000, 30_000, 90_000}, {15_000, 4000, 10_000}, {1, 2000, 12_000}} {
		f.Add(call, zero, round[0])
		f.Add(call, gin, round[1])
		f.Add(call, fiber, round[2])
	}
	f.Add(p99, zero, 2)
	f.Add(p99, gin, 4)
	f.Add(p99, fiber, 1)

	var report strings.Builder
	writeReport(&report, options{servers: servers()}, &f)
	for _, want := range []string{
		"| call, requests/s | 15,000 | 4,000 (3.00x) | 12,000 (1.00x) | – | – |",
		"| at least 2.5x Gin stack | 3.00x | met |",
		"| at least 2x Fiber | 1.00x | **missed** |",
		"| at most 1x Gin stack | 0.50x | met |",
		"| at most 1x Fiber | 2.00x | **missed** |",
	} {
		if !strings.Contains(report.String(), want) {
			t.Errorf("no %q in:\n%s", want, &report)
		}
	}
}

func TestChartNeedsEveryBarAndIsWellFormed(t *testing.T) {
	var f figures
	for _, p := range panels() {
		for i, s := range servers() {
			if canChart(&f) {
				t.Fatalf("would chart without %s on %s", p.workload, s.name)
			}
			f.Add(row{p.workload, requestsPerSecond}, s.name, float64(1000*(i+1)))
		}
	}
	var chart struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal(drawChart(&f), &chart); err != nil || !canChart(&f) {
		t.Fatalf("cannot chart a full run: %v", err)
	}
	if bars := chart.Rects[1:]; len(bars) != 20 || bars[0].Width != "44" || bars[4].Width != "220" {
		t.Errorf("got bars %v", bars)
	}
}

func TestOnlyTheRightResponsePasses(t *testing.T) {
	w := workload{want: []byte(`{"data":1}`)}
	if !w.isExpected(http.StatusOK, []byte("{\"data\":1}\n")) {
		t.Error("refused the right response")
	}
	if w.isExpected(http.StatusOK, []byte(`{"data":0}`)) || w.isExpected(http.StatusBadGateway, w.want) {
		t.Error("accepted a wrong response")
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, arg := range []string{"-workloads=call,cal", "-servers=", "-rounds=0", "-duration=1500ms", "call"} {
		if _, err := parseOptions([]string{arg}); err == nil {
			t.Errorf("accepted %s", arg)
		}
	}
}
