package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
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

func (t *trial) load() harness.Load {
	return harness.Load{Server: t.process, URL: t.process.URL(t.path), Body: t.body, Upload: t.upload, Connections: cmp.Or(t.connections, 64), WantErrors: t.status != 0}
}

func (t *trial) record(readings ...reading) {
	for _, r := range readings {
		log.Printf("%-11s %-14s %9s %s", t.name, t.process.Name, formatFigure(r.value), r.unit)
		t.figures.Add(row{t.name, r.unit}, t.process.Name, r.value)
	}
}

// checkResponse fails unless the server gives the expected response. Where that
// is an error status, it first lets enough calls fail to open a breaker.
func (t *trial) checkResponse(ctx context.Context) error {
	for tries := 1; ; tries++ {
		var body bytes.Buffer
		status, err := harness.Fetch(ctx, t.load(), &body)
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

func (t *trial) measureFootprint(ctx context.Context) error {
	binary, err := os.Stat(t.process.Args[0])
	if err := errors.Join(err, t.checkResponse(ctx)); err != nil {
		return err
	}
	time.Sleep(t.duration) // idle, having answered once
	resident, _, err := t.process.Resident()
	if err == nil {
		t.record(reading{float64(binary.Size()) / 1e6, megabytesOnDisk}, reading{resident, idleMebibytes})
	}
	return err
}

func (t *trial) measureDownload(ctx context.Context) error {
	// The first download also fills the page cache, which is no server's cost.
	if _, err := harness.Fetch(ctx, t.load(), io.Discard); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	var profiling errgroup.Group
	profiling.Go(func() error { return t.saveProfiles(ctx, t.duration) })
	var zeros zeroCounter
	start := time.Now()
	status, err := harness.Fetch(ctx, t.load(), &zeros)
	took := time.Since(start)
	if err := errors.Join(err, profiling.Wait()); err != nil {
		return err
	}
	if status != http.StatusOK || zeros.zeros != downloadSize || zeros.all != downloadSize {
		return fmt.Errorf("wrong response: status %d, %d bytes of which %d are right", status, zeros.all, zeros.zeros)
	}
	t.record(reading{downloadSize / 1e6 / took.Seconds(), megabytesPerSecond})
	return t.recordPeakMemory(ctx)
}

type zeroCounter struct{ zeros, all int }

func (z *zeroCounter) Write(p []byte) (int, error) {
	z.zeros += bytes.Count(p, []byte{0})
	z.all += len(p)
	return len(p), nil
}

func (t *trial) recordPeakMemory(context.Context) error {
	_, peak, err := t.process.Resident()
	if err == nil {
		t.record(reading{peak, peakMebibytes})
	}
	return err
}

// saveProfiles profiles the server for duration, if that is wanted.
func (t *trial) saveProfiles(ctx context.Context, duration time.Duration) error {
	if t.profilerAddr == "" {
		return nil
	}
	for _, p := range [][2]string{{"cpu", fmt.Sprint("profile?seconds=", duration.Seconds())}, {"allocs", "allocs"}} {
		var profile bytes.Buffer
		if _, err := harness.Fetch(ctx, harness.Load{URL: "http://" + t.profilerAddr + "/debug/pprof/" + p[1]}, &profile); err != nil {
			return err
		}
		file := filepath.Join(t.profileDir, t.name+"."+p[0]+".prof")
		if err := errors.Join(os.MkdirAll(t.profileDir, 0o755), os.WriteFile(file, profile.Bytes(), 0o644)); err != nil {
			return err
		}
	}
	return nil
}
