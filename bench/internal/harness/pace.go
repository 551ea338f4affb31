package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// Pace GETs the loads' URLs in turns, each for duration in all, perSecond times a
// second. It returns each one's latencies, sorted. The first load's Connections count.
// A latency counts from when its request was due, not from when it left, so a stall
// is charged for every request that it held up. Any status but 200 is an error.
func Pace(ctx context.Context, duration time.Duration, perSecond float64, loads ...Load) ([][]time.Duration, error) {
	perTurn := int(math.Ceil(perSecond * turnLength.Seconds()))
	loadOf := func(i int) int { return i / perTurn % len(loads) }
	latencies := make([]time.Duration, perTurn*int(duration/turnLength)*len(loads))
	start := time.Now()
	due := func(i int) time.Time { return start.Add(time.Duration(float64(i) / perSecond * float64(time.Second))) }

	client := &fasthttp.Client{MaxConnsPerHost: loads[0].Connections, MaxIdemponentCallAttempts: 1, ReadTimeout: 30 * time.Second}
	defer client.CloseIdleConnections()
	ready := make(chan int, len(latencies))
	senders, ctx := errgroup.WithContext(ctx)
	for range loads[0].Connections {
		senders.Go(func() error {
			var body []byte
			for i := range ready {
				status, response, err := client.Get(body[:0], loads[loadOf(i)].URL)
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
	byLoad := make([][]time.Duration, len(loads))
	for i, latency := range latencies {
		byLoad[loadOf(i)] = append(byLoad[loadOf(i)], latency)
	}
	for _, own := range byLoad {
		slices.Sort(own)
	}
	return byLoad, err
}
