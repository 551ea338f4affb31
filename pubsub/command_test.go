package pubsub_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zero/zero/pubsub"
)

func TestTheCommand(t *testing.T) {
	args, stdout := os.Args, os.Stdout
	defer func() { os.Args, os.Stdout = args, stdout }()
	broker := newMemory()
	must(t, broker.AddDeadLetter(t.Context(), &pubsub.Message{Topic: topic, Headers: readFixture(t, "dead_letter_v1.json")}))
	const heading = "ID\tGROUP\tTIME\tREASON\n"
	for _, step := range []struct{ args, want string }{
		{"dead-letters orders", heading + "019b7c3a-5f10-7c2e-9d41-0a6f3e8b2c55\tapp\t2000-01-01T00:00:00Z\tout of stock\n"},
		{"remove-group orders app", "no such group"}, // a command registers no group
		{"resend orders other", "resent: 0\n"},
		{"resend orders app", "resent: 1\n"},
		{"dead-letters orders", heading},
		{"remove-group orders app", ""},
		{"resend orders", "resend <topic> <group> [id ...]"},
	} {
		out, err := os.Create(filepath.Join(t.TempDir(), "stdout"))
		must(t, err)
		app := broker.target().NewApp(t)
		app.Subscribe(topic, nil)
		os.Args, os.Stdout = append([]string{"app", "pubsub"}, strings.Fields(step.args)...), out
		failure := app.Run()
		must(t, out.Close())
		printed, err := os.ReadFile(out.Name())
		must(t, err)
		if failure == nil && string(printed) != step.want || failure != nil && (step.want == "" || !strings.Contains(failure.Error(), step.want)) {
			t.Errorf("%s printed %q with the error %v, want %q", step.args, printed, failure, step.want)
		}
	}
}
