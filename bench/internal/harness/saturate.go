package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const wrkScript = `
local body = io.open("body"):read("*a")
if #body > 0 then
	wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", body, "application/json"
end
local upload = io.open("upload"):read("*a")
if #upload > 0 then
	local usual
	local chunked = "POST /post HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n" ..
		string.format("%x\r\n%s\r\n0\r\n\r\n", #upload, upload)
	function init() usual = wrk.format() end
	function request() return math.random(100) == 1 and chunked or usual end
end
function done(summary)
	local e = summary.errors
	print(string.format('\nsummary {"Responses":%d,"ErrorStatuses":%d,"SocketErrors":%d}',
		summary.requests, e.status, e.connect + e.read + e.write + e.timeout))
end`

// A Throughput is what a server achieved under a Load.
type Throughput struct {
	PerSecond       float64
	CPUMicroseconds float64 // for one request
}

// Saturate sends the loads with wrk, as fast as they are answered. Their servers
// run in turns, each for duration in all, and are stopped by a signal in between.
// One broken connection or unexpected status is an error.
func (h *Harness) Saturate(ctx context.Context, duration time.Duration, loads ...Load) ([]Throughput, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runs := make([]*wrkRun, len(loads))
	for i, l := range loads {
		l.Server.signal(syscall.SIGSTOP)
		defer l.Server.signal(syscall.SIGCONT)
		runs[i] = &wrkRun{Load: l}
		if err := runs[i].start(ctx, h, "wrk"+strconv.Itoa(i), duration*time.Duration(len(loads))); err != nil {
			return nil, err
		}
	}
	time.Sleep(turnLength) // for wrk to connect
	for turn := 0; turn < len(runs)*int(duration/turnLength) && ctx.Err() == nil; turn++ {
		runs[turn%len(runs)].takeTurn()
	}
	results, failures := make([]Throughput, len(runs)), make([]error, len(runs))
	for i, run := range runs {
		results[i], failures[i] = run.finish()
	}
	return results, errors.Join(failures...)
}

type wrkRun struct {
	Load
	wrk       *exec.Cmd
	output    bytes.Buffer
	cpuBefore time.Duration
	running   time.Duration // the sum of its server's turns
}

func (r *wrkRun) start(ctx context.Context, h *Harness, dir string, expected time.Duration) (err error) {
	r.cpuBefore, err = r.Server.cpuTime()
	if err := errors.Join(err, h.WriteFile(dir+"/wrk.lua", []byte(wrkScript)), h.WriteFile(dir+"/body", r.Body), h.WriteFile(dir+"/upload", r.Upload)); err != nil {
		return err
	}
	r.wrk = exec.CommandContext(ctx, "taskset", "--cpu-list", h.LoadCore, "wrk", "--threads=1", "--timeout=30s", "--script=wrk.lua",
		"--connections="+strconv.Itoa(r.Connections), fmt.Sprintf("--duration=%.0fs", (2*expected+time.Minute).Seconds()), r.URL)
	r.wrk.Dir, r.wrk.Stdout, r.wrk.Stderr = filepath.Join(h.Dir, dir), &r.output, &r.output
	return r.wrk.Start()
}

func (r *wrkRun) takeTurn() {
	start := time.Now()
	r.Server.signal(syscall.SIGCONT)
	time.Sleep(turnLength)
	r.Server.signal(syscall.SIGSTOP)
	r.running += time.Since(start)
}

func (r *wrkRun) finish() (Throughput, error) {
	cpuAfter, cpuErr := r.Server.cpuTime()
	if err := errors.Join(cpuErr, r.wrk.Process.Signal(os.Interrupt), r.wrk.Wait()); err != nil {
		return Throughput{}, fmt.Errorf("%s: %w\n%s", r.wrk, err, &r.output)
	}
	var summary struct{ Responses, ErrorStatuses, SocketErrors float64 }
	_, line, _ := bytes.Cut(r.output.Bytes(), []byte("\nsummary "))
	if err := json.Unmarshal(line, &summary); err != nil {
		return Throughput{}, fmt.Errorf("read wrk's summary: %w\n%s", err, &r.output)
	}
	wantErrors := 0.0
	if r.WantErrors {
		wantErrors = summary.Responses
	}
	if summary.Responses == 0 || summary.SocketErrors > 0 || summary.ErrorStatuses != wantErrors {
		failure := fmt.Errorf("requests failed under load:\n%s", &r.output)
		if r.Server != nil {
			failure = r.Server.WithLog(failure)
		}
		return Throughput{}, failure
	}
	return Throughput{summary.Responses / r.running.Seconds(), float64((cpuAfter - r.cpuBefore).Microseconds()) / summary.Responses}, nil
}
