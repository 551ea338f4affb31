package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/bench/internal/harness"
)

// A bench runs trials against one downstream.
type bench struct {
	options
	harness    *harness.Harness
	downstream *harness.Nginx
	binaries   map[string]string // by program
	figures    *figures
	pacedRate  float64 // half the Gin stack's peak on call
}

// measureAll returns the figures, or with an error those taken until then.
func measureAll(ctx context.Context, opts options) (*figures, error) {
	b := &bench{options: opts, figures: new(figures)}
	var err error
	if b.harness, err = harness.New(); err != nil {
		return b.figures, err
	}
	defer b.harness.Close()
	if err := b.prepare(ctx); err != nil {
		return b.figures, err
	}
	for _, w := range b.workloads {
		if w.method == latency {
			if err := b.findPacedRate(ctx); err != nil {
				return b.figures, err
			}
		}
		if err := b.runRounds(ctx, w, b.servers); err != nil {
			return b.figures, err
		}
	}
	return b.figures, nil
}

func (b *bench) prepare(ctx context.Context) (err error) {
	b.binaries = map[string]string{}
	for _, w := range b.workloads {
		for _, s := range serversFor(w, b.servers) {
			b.binaries[cmp.Or(w.program, s.program)] = ""
		}
		if w.method == latency {
			b.binaries[gin] = ""
		}
	}
	for program := range b.binaries {
		log.Print("building ", program)
		if b.binaries[program], err = harness.Build(ctx, "./servers/"+program, program); err != nil {
			return err
		}
	}
	runtime.GOMAXPROCS(2) // on one core too: harness.Pace keeps a thread asleep
	if err := b.harness.LeaveServerCore(ctx); err != nil {
		return err
	}
	b.downstream, err = startDownstream(ctx, b.harness)
	return err
}

func serversFor(w workload, servers []server) []server {
	return slices.DeleteFunc(slices.Clone(servers), func(s server) bool { return slices.Contains(w.without, s.name) })
}

func (b *bench) findPacedRate(ctx context.Context) error {
	call := row{"call", requestsPerSecond}
	if _, measured := b.figures.Median(call, gin); !measured {
		w := workloads()[slices.IndexFunc(workloads(), func(w workload) bool { return w.name == call.workload })]
		ginOnly := slices.DeleteFunc(servers(), func(s server) bool { return s.name != gin })
		if err := b.runRounds(ctx, w, ginOnly); err != nil {
			return err
		}
	}
	peak, _ := b.figures.Median(call, gin)
	b.pacedRate = peak / 2
	return nil
}

// runRounds shuffles the servers, so that none always follows the same one.
func (b *bench) runRounds(ctx context.Context, w workload, servers []server) error {
	servers = serversFor(w, servers)
	random := rand.New(rand.NewPCG(1, 1))
	for range b.rounds {
		random.Shuffle(len(servers), func(i, j int) { servers[i], servers[j] = servers[j], servers[i] })
		if err := b.runRound(ctx, w, servers); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// runRound measures w on a fresh process of each server.
func (b *bench) runRound(ctx context.Context, w workload, servers []server) (err error) {
	trials := make([]*trial, len(servers))
	for i, s := range servers {
		if trials[i], err = b.startTrial(ctx, w, s); err != nil {
			return err
		}
		defer trials[i].process.Stop()
	}
	switch {
	case len(trials) == 0:
		return nil
	case w.method == footprint:
		return forEach(ctx, trials, (*trial).measureFootprint)
	case w.method == download:
		return forEach(ctx, trials, (*trial).measureDownload)
	}
	return b.measureLoad(ctx, w, trials)
}

func forEach(ctx context.Context, trials []*trial, do func(*trial, context.Context) error) error {
	for _, t := range trials {
		if err := do(t, ctx); err != nil {
			return t.process.WithLog(err)
		}
	}
	return nil
}

// measureLoad has the trials' servers take turns.
func (b *bench) measureLoad(ctx context.Context, w workload, trials []*trial) error {
	if err := forEach(ctx, trials, (*trial).checkResponse); err != nil {
		return err
	}
	loads := make([]harness.Load, len(trials))
	for i, t := range trials {
		loads[i] = t.load()
	}
	factor := time.Duration(cmp.Or(w.timeFactor, 1))
	_, err := b.sendLoads(ctx, w, factor*time.Second, loads)
	// The check also lets each server finish what the warm-up left.
	if err := errors.Join(err, forEach(ctx, trials, (*trial).checkResponse)); err != nil {
		return fmt.Errorf("warming up: %w", err)
	}
	var profiling errgroup.Group
	for _, t := range trials {
		profiling.Go(func() error { return t.saveProfiles(ctx, factor*b.duration*time.Duration(len(trials))) })
	}
	readings, err := b.sendLoads(ctx, w, factor*b.duration, loads)
	if err := errors.Join(err, profiling.Wait(), forEach(ctx, trials, (*trial).checkResponse)); err != nil {
		return err
	}
	for i, t := range trials {
		t.record(readings[i]...)
	}
	if w.method == throughputAndMemory {
		return forEach(ctx, trials, (*trial).recordPeakMemory)
	}
	return nil
}

// sendLoads returns the readings of each load.
func (b *bench) sendLoads(ctx context.Context, w workload, duration time.Duration, loads []harness.Load) (readings [][]reading, _ error) {
	if w.method == latency {
		latencies, err := harness.Pace(ctx, duration, b.pacedRate, loads...)
		for _, own := range latencies {
			readings = append(readings, []reading{{own[len(own)*99/100].Seconds() * 1000, milliseconds}})
		}
		return readings, err
	}
	results, err := b.harness.Saturate(ctx, duration, loads...)
	for _, result := range results {
		own := []reading{{result.PerSecond, requestsPerSecond}}
		if b.cpu {
			own = append(own, reading{result.CPUMicroseconds, cpuMicroseconds})
		}
		readings = append(readings, own)
	}
	return readings, err
}

func (b *bench) startTrial(ctx context.Context, w workload, s server) (_ *trial, err error) {
	binary := b.binaries[cmp.Or(w.program, s.program)]
	command := harness.Command{Name: s.name, Args: append([]string{binary}, s.args...), Env: append(b.environment(w), s.env...), Cores: b.harness.ServerCore}
	if w.bothCores {
		command.Cores = b.harness.BothCores()
	}
	command.Env = append(command.Env, fmt.Sprint("GOMAXPROCS=", 1+strings.Count(command.Cores, ",")))

	t := &trial{bench: b, workload: w}
	if b.profileDir != "" && s.name == zero && w.method != footprint {
		addrs, err := harness.FreeAddrs(1)
		if err != nil {
			return nil, err
		}
		t.profilerAddr = addrs[0]
		command.Env = append(command.Env, "PPROF_ADDR="+t.profilerAddr)
	}
	t.process, err = b.harness.StartServer(ctx, command)
	return t, err
}

func (b *bench) environment(w workload) []string {
	env := append([]string{
		"SERVICE_URL=$HTTP",
		"SERVICE_KEYS_API_KEY=" + apiKey,
		"SERVICE_KEYS_MAX_RETRIES=2",
		"DOCUMENT=" + cmp.Or(w.document, "/keys"),
	}, w.env...)
	details := map[string]string{"HTTP": b.downstream.HTTP, "HTTPS": b.downstream.HTTPS, "HTTP2": b.downstream.HTTP2, "CA_FILE": b.downstream.CAFile}
	for i := range env {
		env[i] = os.Expand(env[i], func(name string) string { return details[name] })
	}
	return env
}
