package zero_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

// printedComponent says what is done to it. One that is slow waits in Start for a signal.
type printedComponent struct {
	app  *zero.App
	name string
}

func (c printedComponent) Start(ctx context.Context) error {
	if fmt.Printf("[start %s for %q]\n", c.name, c.app.Command()); c.app.Config.Get("SLOW") == c.name {
		<-ctx.Done()
		return ctx.Err()
	}
	return nil
}

func (c printedComponent) Stop(context.Context) error { fmt.Printf("[stop %s]\n", c.name); return nil }

// runCommandChild is a program with commands.
func runCommandChild() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	app.OnStartup(func(context.Context) error { fmt.Println("[hook]"); return nil })
	app.OnShutdown(func(context.Context) error { fmt.Println("(shutdown hook)"); return nil })
	err = errors.Join(
		app.AddComponent("a", printedComponent{app, "a"}),
		app.AddComponent("b", printedComponent{app, "b"}),
		app.AddWorker("worker", func(*zero.Job) error { fmt.Println("[worker]"); return nil }),
		app.AddCommand("greet", "say hello", func(job *zero.Job, args []string) error {
			if fmt.Printf("[greet %q %d]\n", args, len(job.CorrelationID())); len(args) == 0 {
				return errors.New("greet whom?")
			}
			return nil
		}),
		app.AddCommand("wait-a-while", "wait for a signal", func(job *zero.Job, _ []string) error { fmt.Println("[waiting]"); <-job.Done(); return job.Err() }),
		app.AddCommand("job", "run a job", func(job *zero.Job, _ []string) error {
			return app.RunAsJob(job, "long", func(job *zero.Job) error { fmt.Println("[waiting]"); return worksForAnHour(job) })
		}),
		app.Run())
	if err != nil {
		log.Fatal(err)
	}
}

func TestTheFirstArgumentChoosesACommandOrServing(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		args, env   []string
		signalAfter string
		events      string
		output      []string
		fails       bool
	}{
		"a command": {args: []string{"greet", "ann", "-v"}, events: `[start a for "greet"][start b for "greet"][greet ["ann" "-v"] 36][stop b][stop a]`},
		"its error": {args: []string{"greet"}, events: `[start a for "greet"][start b for "greet"][greet [] 36][stop b][stop a]`, output: []string{"greet whom?"}, fails: true},
		"a signal": {
			args: []string{"wait-a-while"}, signalAfter: "[waiting]", fails: true,
			events: `[start a for "wait-a-while"][start b for "wait-a-while"][waiting][stop b][stop a]`,
		},
		"a signal during its job": {
			args: []string{"job"}, env: []string{"SHUTDOWN_DRAIN_TIMEOUT_MS=1"}, signalAfter: "[waiting]", fails: true,
			events: `[start a for "job"][start b for "job"][waiting][stop b][stop a]`,
		},
		"help":                    {args: []string{"help"}, output: []string{"greet          say hello", "wait-a-while   wait for a signal"}},
		"a typo":                  {args: []string{"gret"}, output: []string{`no command "gret"`}, fails: true},
		"none":                    {signalAfter: "[worker]", events: `[start a for ""][start b for ""][hook][worker][stop b][stop a]`},
		"a flag":                  {args: []string{"-v", "greet"}, signalAfter: "[worker]", events: `[start a for ""][start b for ""][hook][worker][stop b][stop a]`},
		"SIGTERM during start-up": {env: []string{"SLOW=b"}, signalAfter: "[start b", events: `[start a for ""][start b for ""][stop a]`, fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			program, err := os.Executable()
			must(t, err)
			var output logBuffer
			child := exec.CommandContext(t.Context(), program, test.args...)
			child.Dir, child.Stdout, child.Stderr = t.TempDir(), &output, &output
			child.Env = slices.Concat(test.env, []string{childKey + "=commands", "HTTP_HOST=127.0.0.1", "HTTP_PORT=0", "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + t.TempDir()})
			must(t, child.Start())
			if test.signalAfter != "" {
				eventually(t, test.signalAfter, func() bool { return strings.Contains(output.String(), test.signalAfter) })
				must(t, child.Process.Signal(syscall.SIGTERM))
			}
			err = child.Wait()
			var events string
			for line := range strings.Lines(output.String()) {
				if line[0] == '[' {
					events += strings.TrimSpace(line)
				}
			}
			if ran := strings.Contains(output.String(), "(shutdown hook)"); ran != strings.Contains(test.events, "[start") {
				t.Errorf("the shutdown hook ran: %t", ran)
			}
			served := strings.Contains(test.events, "[worker]")
			if (err != nil) != test.fails || events != test.events || !holdsAll(output.String(), test.output) || strings.Contains(output.String(), "listening") != served {
				t.Errorf("it ended with %v, after:\n%s", err, output.String())
			}
		})
	}
}

func TestABadCommandIsRefused(t *testing.T) {
	t.Parallel()
	app, run := zerotest.NewApp(t, nil), func(*zero.Job, []string) error { return nil }
	must(t, app.AddCommand("seed", "", run))
	for name, want := range map[string]string{"seed": "taken", "help": "taken", "": "name", "-x": "dash", "two words": "one word"} {
		wantError(t, app.AddCommand(name, "", run), want)
	}
	wantError(t, app.AddCommand("idle", "", nil), "func")
}
