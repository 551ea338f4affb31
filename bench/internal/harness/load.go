package harness

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A Load is a stream of requests for one URL.
type Load struct {
	URL         string
	Body        []byte // JSON to POST; nil to GET
	Upload      []byte // JSON that 1% of Saturate's requests POST to /post instead, in chunks
	Connections int
	Duration    time.Duration // wrk takes whole seconds
	WantErrors  bool          // every response must have an error status, rather than none
}

const wrkScript = `
local body = io.open("wrk.body"):read("*a")
if #body > 0 then
	wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", body, "application/json"
end
local upload = io.open("wrk.upload"):read("*a")
if #upload > 0 then
	local usual
	local chunked = "POST /post HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n" ..
		string.format("%x\r\n%s\r\n0\r\n\r\n", #upload, upload)
	function init() usual = wrk.format() end
	function request() return math.random(100) == 1 and chunked or usual end
end
function done(summary)
	local e = summary.errors
	print(string.format('\nsummary {"Responses":%d,"Micros":%d,"ErrorStatuses":%d,"SocketErrors":%d}',
		summary.requests, summary.duration, e.status, e.connect + e.read + e.write + e.timeout))
end`

// Saturate sends l with wrk, as fast as it is answered, and returns the responses
// per second. One broken connection or unexpected status is an error.
func (h *Harness) Saturate(ctx context.Context, l Load) (float64, error) {
	if err := errors.Join(h.WriteFile("wrk.lua", []byte(wrkScript)), h.WriteFile("wrk.body", l.Body), h.WriteFile("wrk.upload", l.Upload)); err != nil {
		return 0, err
	}
	wrk := exec.CommandContext(ctx, "taskset", "--cpu-list", h.LoadCore, "wrk", "--threads=1", "--timeout=30s", "--script=wrk.lua",
		"--connections="+strconv.Itoa(l.Connections), fmt.Sprintf("--duration=%.0fs", l.Duration.Seconds()), l.URL)
	wrk.Dir = h.Dir
	out, err := output(wrk)
	if err != nil {
		return 0, err
	}
	var summary struct{ Responses, Micros, ErrorStatuses, SocketErrors float64 }
	_, line, _ := bytes.Cut(out, []byte("\nsummary "))
	if err := json.Unmarshal(line, &summary); err != nil {
		return 0, fmt.Errorf("read wrk's summary: %w\n%s", err, out)
	}
	wantErrors := 0.0
	if l.WantErrors {
		wantErrors = summary.Responses
	}
	if summary.Responses == 0 || summary.SocketErrors > 0 || summary.ErrorStatuses != wantErrors {
		return 0, fmt.Errorf("requests failed under load:\n%s", out)
	}
	return summary.Responses / summary.Micros * 1e6, nil
}

// Pace GETs l.URL perSecond times a second and returns the latencies, sorted.
// Each counts from when its request was due, not from when it left, so a stall
// is charged for every request that it held up. Any status but 200 is an error.
func Pace(ctx context.Context, l Load, perSecond float64) ([]time.Duration, error) {
	latencies := make([]time.Duration, int(perSecond*l.Duration.Seconds()))
	start := time.Now()
	due := func(i int) time.Time { return start.Add(time.Duration(float64(i) / perSecond * float64(time.Second))) }

	client := &fasthttp.Client{MaxConnsPerHost: l.Connections, MaxIdemponentCallAttempts: 1, ReadTimeout: 30 * time.Second}
	defer client.CloseIdleConnections()
	ready := make(chan int, len(latencies))
	senders, ctx := errgroup.WithContext(ctx)
	for range l.Connections {
		senders.Go(func() error {
			var body []byte
			for i := range ready {
				status, response, err := client.Get(body[:0], l.URL)
				if err := errors.Join(err, ctx.Err()); err != nil {
					return err
				}
				if status != http.StatusOK {
					return fmt.Errorf("status %d under load: %s", status, response)
				}
				body, latencies[i] = response, time.Since(due(i))
			}
			return nil
		})
	}
	for i := 0; i < len(latencies) && ctx.Err() == nil; i++ {
		// Go's timers can be a millisecond late, which is more than a response takes.
		for wait := time.Until(due(i)); wait > 0; wait = time.Until(due(i)) {
			pause := unix.NsecToTimespec(wait.Nanoseconds())
			_ = unix.Nanosleep(&pause, nil) // the loop resumes after a signal
		}
		ready <- i
	}
	interrupted := context.Cause(ctx)
	close(ready)
	err := cmp.Or(senders.Wait(), interrupted)
	slices.Sort(latencies)
	return latencies, err
}
