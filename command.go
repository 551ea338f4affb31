package zero

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode"
)

const helpCommand = "help"

type command struct {
	name, summary string
	run           func(job *Job, args []string) error
}

// AddCommand lets the program do one task in place of serving. Given name as its
// first argument, [App.Run] starts the components, calls run with the other
// arguments, stops the components and returns run's error. No port opens, and no
// start-up hook, worker or cron job runs. SIGINT or SIGTERM ends the job.
//
// The argument help lists the commands. AddCommand refuses a name that is taken
// or is not one word.
func (a *App) AddCommand(name, summary string, run func(job *Job, args []string) error) error {
	l := &a.lifecycle
	l.mu.Lock()
	defer l.mu.Unlock()
	var err error
	switch {
	case !validName(name) || run == nil:
		err = errNoNameOrFunc
	case name[0] == '-' || strings.ContainsFunc(name, unicode.IsSpace):
		err = errors.New("the name must be one word that does not start with a dash")
	case name == helpCommand || slices.ContainsFunc(l.commands, func(other command) bool { return other.name == name }):
		err = errNameTaken
	case l.phase != notStarted:
		err = errAlreadyRunning
	}
	if err != nil {
		return fmt.Errorf("command %q: %w", name, err)
	}
	l.commands = append(l.commands, command{name, summary, run})
	return nil
}

// Command returns the name of the command that [App.Run] is running, or "". A
// component may ask in Start, to leave out what only serving needs.
func (a *App) Command() string {
	a.lifecycle.mu.Lock()
	defer a.lifecycle.mu.Unlock()
	return a.lifecycle.command
}

// namesCommand reports whether the program's arguments are zero's to read.
func (a *App) namesCommand(args []string) bool {
	return len(snapshot(&a.lifecycle, &a.lifecycle.commands)) > 0 && len(args) > 0 && !strings.HasPrefix(args[0], "-")
}

func (a *App) runCommand(ctx context.Context, name string, args []string) error {
	if !a.lifecycle.begin(name, false) {
		return errAlreadyUsed
	}
	commands := snapshot(&a.lifecycle, &a.lifecycle.commands)
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	var err error
	switch {
	case i >= 0:
		err = a.startAndRun(ctx, commands[i], args)
	case name == helpCommand:
		err = listCommands(os.Stdout, commands)
	default:
		err = fmt.Errorf("zero: there is no command %q; the command %s lists them", name, helpCommand)
	}
	if i < 0 {
		a.lifecycle.dropShutdownHooks() // they would use components that never started
	}
	if stopErr := a.stopWithinLimit(ctx, nil); stopErr != nil {
		return errors.Join(err, stopErr)
	}
	return err
}

func (a *App) startAndRun(ctx context.Context, c command, args []string) error {
	defer a.limitJobsAfter(ctx)()
	if err := a.startComponents(ctx); err != nil {
		return err
	}
	return a.runTraced(ctx, c.name, func(job *Job) error { return c.run(job, args) })
}

func listCommands(out io.Writer, commands []command) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "Usage: %s [command [arguments]]\n\nWith no command, the app serves. The commands are:\n\n", filepath.Base(os.Args[0]))
	for _, c := range commands {
		fmt.Fprintf(table, "  %s\t%s\n", c.name, c.summary)
	}
	fmt.Fprintf(table, "  %s\tlist the commands\n", helpCommand)
	return table.Flush()
}
