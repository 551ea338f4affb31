// Soak keeps a zero app under load while its downstreams fail, die and come
// back, then stops it under load. It prints a line a check and fails if one
// does. Run it from the bench directory; -h lists the choices.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/bench/internal/harness"
)

const (
	// minDuration has room for every kind of fault.
	minDuration = 20 * time.Second
	// settledDuration puts the early samples past the 90 s for which a broken
	// HTTP/2 connection's idle timer keeps its buffers.
	settledDuration = 6 * time.Minute
	// unpacedTime is how long the load runs unpaced, so that SIGTERM finds every caller busy.
	unpacedTime = 500 * time.Millisecond
	keptLog     = "out/soak.log"
)

type options struct {
	duration time.Duration
	rate     int
	seed     uint64
}

func main() { harness.Main("soak", run) }

func run(ctx context.Context) error {
	var opts options
	flag.DurationVar(&opts.duration, "duration", 10*time.Minute, "length of the load")
	flag.IntVar(&opts.rate, "rate", 400, "requests a second; each adds about 450 bytes to a temporary log")
	flag.Uint64Var(&opts.seed, "seed", 1, "decides the faults and the kills")
	flag.Parse()
	if opts.duration < minDuration || opts.rate < 100 || opts.rate > 5000 || flag.NArg() > 0 {
		return fmt.Errorf("give only flags, with a duration of at least %s and a rate from 100 to 5000", minDuration)
	}

	h, err := harness.New()
	if err != nil {
		return err
	}
	defer h.Close()
	c, err := startCluster(ctx, h, opts.seed)
	if err != nil {
		return err
	}
	log.Printf("soaking for %s at %d requests/s, seed %d", opts.duration, opts.rate, opts.seed)
	if opts.duration < settledDuration {
		log.Printf("in less than %s, memory may still be settling and fail its checks", settledDuration)
	}
	res, err := soak(ctx, c, opts)
	if err == nil && !report(os.Stdout, res.checks()) {
		err = errors.New("a check failed")
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%w; the app's log is in %s", err, keptLog), exec.Command("cp", c.app.LogPath(), keptLog).Run())
	}
	return nil
}

// soak runs the load to the app's end and gathers the results.
func soak(ctx context.Context, c *cluster, opts options) (*results, error) {
	res := new(results)
	l := startLoad(ctx, c.app.Addr, opts.rate)
	defer l.stop()

	steady, ctx := errgroup.WithContext(ctx)
	end := time.Now().Add(opts.duration)
	steady.Go(func() error { return c.killAndRestartUntil(ctx, end) })
	steady.Go(func() (err error) {
		res.samples, err = takeSamples(ctx, c.metricsURL, opts.duration)
		return err
	})
	if err := steady.Wait(); err != nil {
		return nil, err
	}

	l.unpaced.Store(true)
	time.Sleep(unpacedTime)
	l.signalled.Store(true)
	res.inFlightAtSignal = int(l.inFlight.Load())
	res.shutdown, res.exit = c.app.Terminate()
	res.outcomes, res.wrongResponses = l.stop()
	res.kills = c.kills

	var logErr, journalErr error
	res.logged, logErr = readFile(c.app.LogPath(), readLog)
	res.deliveries, journalErr = readFile(c.journalPath(), readJournal)
	return res, errors.Join(logErr, journalErr)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
