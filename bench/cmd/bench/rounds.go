package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"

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

// runRounds gives each server a turn in each round, and another server the
// first turn, so that drift in the machine's speed falls on all alike.
func (b *bench) runRounds(ctx context.Context, w workload, servers []server) error {
	servers = serversFor(w, servers)
	for round := range b.rounds {
		for turn := range servers {
			s := servers[(round+turn)%len(servers)]
			readings, err := b.runTrial(ctx, w, s)
			if err != nil {
				return fmt.Errorf("%s on %s: %w", w.name, s.name, err)
			}
			for _, r := range readings {
				log.Printf("%-11s round %d  %-14s %9s %s", w.name, round+1, s.name, formatFigure(r.value), r.unit)
				b.figures.Add(row{w.name, r.unit}, s.name, r.value)
			}
		}
	}
	return nil
}

// runTrial measures w on a fresh process of s.
func (b *bench) runTrial(ctx context.Context, w workload, s server) ([]reading, error) {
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
	process, err := b.harness.StartServer(ctx, command)
	if err != nil {
		return nil, err
	}
	t.process = process
	defer t.process.Stop()
	readings, err := t.run(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w\nthe server's log ends:\n%s", err, t.process.LogTail())
	}
	return readings, nil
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
