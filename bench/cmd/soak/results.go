package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/zero/zero/bench/internal/harness"
)

const sampleCount = 200

// results are all that a run leaves to be checked.
type results struct {
	outcomes       []outcome // by request, as its caller saw it
	wrongResponses violations
	deliveries     map[request]int // POSTs, as the downstreams saw them
	logged         appLog
	samples        []harness.Metrics // evenly spaced
	kills          int

	inFlightAtSignal int
	shutdown         time.Duration
	exit             error
}

func takeSamples(ctx context.Context, url string, over time.Duration) ([]harness.Metrics, error) {
	samples := make([]harness.Metrics, sampleCount)
	start := time.Now()
	for i := range samples {
		if err := sleep(ctx, time.Until(start.Add(over/sampleCount*time.Duration(i+1)))); err != nil {
			return nil, err
		}
		var err error
		if samples[i], err = harness.Scrape(ctx, url); err != nil {
			return nil, err
		}
	}
	return samples, nil
}

func readFile[T any](path string, read func(lines *bufio.Scanner) (T, error)) (content T, err error) {
	file, err := os.Open(path)
	if err != nil {
		return content, err
	}
	defer file.Close()
	return read(bufio.NewScanner(file))
}

func readJournal(lines *bufio.Scanner) (map[request]int, error) {
	deliveries := map[request]int{}
	for lines.Scan() {
		id, err := strconv.Atoi(lines.Text())
		if err != nil {
			return nil, fmt.Errorf("read the journal: %w", err)
		}
		deliveries[request(id)]++
	}
	return deliveries, lines.Err()
}

type appLog struct {
	requests  map[request]logEntry
	malformed violations
}

type logEntry struct{ lines, status uint16 }

func readLog(lines *bufio.Scanner) (appLog, error) {
	logged := appLog{requests: map[request]logEntry{}}
	for lines.Scan() {
		var line struct {
			Message       string `json:"message"`
			CorrelationID string `json:"correlation_id"`
			Status        uint16 `json:"status"`
		}
		if json.Unmarshal(lines.Bytes(), &line) != nil {
			logged.malformed.add(fmt.Sprintf("a line is not JSON: %.80q", lines.Text()))
			continue
		}
		number, ours := strings.CutPrefix(line.CorrelationID, correlationPrefix)
		if id, err := strconv.Atoi(number); err == nil && ours && line.Message == "request" {
			logged.requests[request(id)] = logEntry{logged.requests[request(id)].lines + 1, line.Status}
		}
	}
	return logged, lines.Err()
}
