package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/bench/internal/harness"
)

// A method is a way to measure a workload.
type method int

const (
	throughput method = iota
	throughputAndMemory
	latency
	footprint
	download
)

// A trial is one workload on one running server.
type trial struct {
	*bench
	workload
	process      *harness.Process
	profilerAddr string // empty if it is not profiled
}

func (t *trial) run(ctx context.Context) ([]reading, error) {
	if t.method == download {
		return t.measureDownload(ctx)
	}
	if err := t.checkResponse(ctx); err != nil {
		return nil, err
	}
	if t.method == footprint {
		return t.measureFootprint()
	}

	load := harness.Load{URL: t.process.URL(t.path), Body: t.body, Upload: t.upload, Connections: cmp.Or(t.connections, 64), Duration: time.Second, WantErrors: t.status != 0}
	if _, err := t.measureLoad(ctx, load); err != nil {
		return nil, fmt.Errorf("warming up: %w", err)
	}
	load.Duration = t.duration
	profiled := t.startProfile(ctx)
	cpuBefore, beforeErr := t.process.CPUTime()
	result, err := t.measureLoad(ctx, load)
	cpuAfter, afterErr := t.process.CPUTime()
	if err := errors.Join(err, beforeErr, afterErr, profiled(), t.checkResponse(ctx)); err != nil {
		return nil, err
	}
	if t.method == throughputAndMemory {
		return t.withPeakMemory(result)
	}
	if t.cpu && t.method == throughput {
		requests := result.value * t.duration.Seconds()
		return []reading{result, {float64((cpuAfter - cpuBefore).Microseconds()) / requests, cpuMicroseconds}}, nil
	}
	return []reading{result}, nil
}

func (t *trial) measureLoad(ctx context.Context, load harness.Load) (reading, error) {
	if t.method != latency {
		rate, err := t.harness.Saturate(ctx, load)
		return reading{rate, requestsPerSecond}, err
	}
	latencies, err := harness.Pace(ctx, load, t.pacedRate)
	if err != nil {
		return reading{}, err
	}
	return reading{latencies[len(latencies)*99/100].Seconds() * 1000, milliseconds}, nil
}

// checkResponse fails unless the server gives the expected response. Where that
// is an error status, it first lets enough calls fail to open a breaker.
func (t *trial) checkResponse(ctx context.Context) error {
	for tries := 1; ; tries++ {
		var body bytes.Buffer
		status, err := fetch(ctx, t.process.URL(t.path), t.body, &body)
		switch {
		case err != nil:
			return err
		case status == http.StatusBadGateway && t.status != 0 && tries < 10:
		case !t.isExpected(status, body.Bytes()):
			return fmt.Errorf("wrong response: status %d, %d bytes: %.200s", status, body.Len(), &body)
		default:
			return nil
		}
	}
}

func (w workload) isExpected(status int, body []byte) bool {
	if status != cmp.Or(w.status, http.StatusOK) {
		return false
	}
	if w.part != "" {
		return bytes.Contains(body, []byte(w.part))
	}
	return bytes.Equal(bytes.TrimSuffix(body, []byte("\n")), w.want)
}

func (t *trial) measureFootprint() ([]reading, error) {
	binary, err := os.Stat(t.process.Args[0])
	if err != nil {
		return nil, err
	}
	time.Sleep(t.duration) // idle, having answered once
	resident, _, err := t.process.Resident()
	return []reading{{float64(binary.Size()) / 1e6, megabytesOnDisk}, {resident, idleMebibytes}}, err
}

func (t *trial) measureDownload(ctx context.Context) ([]reading, error) {
	// The first download also fills the page cache, which is no server's cost.
	if _, err := fetch(ctx, t.process.URL(t.path), nil, io.Discard); err != nil {
		return nil, fmt.Errorf("warming up: %w", err)
	}
	profiled := t.startProfile(ctx)
	var zeros zeroCounter
	start := time.Now()
	status, err := fetch(ctx, t.process.URL(t.path), nil, &zeros)
	took := time.Since(start)
	if err := errors.Join(err, profiled()); err != nil {
		return nil, err
	}
	if status != http.StatusOK || zeros.zeros != downloadSize || zeros.all != downloadSize {
		return nil, fmt.Errorf("wrong response: status %d, %d bytes of which %d are right", status, zeros.all, zeros.zeros)
	}
	return t.withPeakMemory(reading{downloadSize / 1e6 / took.Seconds(), megabytesPerSecond})
}

type zeroCounter struct{ zeros, all int }

func (z *zeroCounter) Write(p []byte) (int, error) {
	z.zeros += bytes.Count(p, []byte{0})
	z.all += len(p)
	return len(p), nil
}

func (t *trial) withPeakMemory(first reading) ([]reading, error) {
	_, peak, err := t.process.Resident()
	return []reading{first, {peak, peakMebibytes}}, err
}

// startProfile records the next round's profiles, if they are wanted. The
// function that it returns waits until they are saved.
func (t *trial) startProfile(ctx context.Context) (wait func() error) {
	var saving errgroup.Group
	if t.profilerAddr == "" {
		return saving.Wait
	}
	saving.Go(func() error {
		for _, p := range [][2]string{{"cpu", fmt.Sprint("profile?seconds=", t.duration.Seconds())}, {"allocs", "allocs"}} {
			var profile bytes.Buffer
			if _, err := fetch(ctx, "http://"+t.profilerAddr+"/debug/pprof/"+p[1], nil, &profile); err != nil {
				return err
			}
			file := filepath.Join(t.profileDir, t.name+"."+p[0]+".prof")
			if err := errors.Join(os.MkdirAll(t.profileDir, 0o755), os.WriteFile(file, profile.Bytes(), 0o644)); err != nil {
				return err
			}
		}
		return nil
	})
	return saving.Wait
}

// fetch GETs url, or POSTs body if there is one, and copies the response to w. Like
// wrk, it asks for no compression.
func fetch(ctx context.Context, url string, body []byte, w io.Writer) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	if body != nil {
		request.Method = http.MethodPost
		request.Header.Set("Content-Type", "application/json")
	}
	client := http.Client{Timeout: 5 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(w, response.Body)
	return response.StatusCode, err
}
