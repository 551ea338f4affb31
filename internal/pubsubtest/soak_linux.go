package pubsubtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/pubsub"
)

const (
	soakMessages = 20_000
	soakTopic    = "soak"
	childKey     = "ZERO_SOAK_CHILD"

	// The files in which the children record bodies, a line each.
	committedFile  = "committed"
	rolledBackFile = "rolled-back"
	handledFile    = "handled"
)

var errRollBack = errors.New("roll back")

// A Soak publishes 20,000 messages while it kills producers and consumers, which
// are child processes that run the same test, and restarts the broker twice.
type Soak struct {
	// Start starts the broker and returns the apps' settings. Only the parent calls
	// it. With no Server, nothing is restarted.
	Start func(*testing.T) (Server, map[string]string)
	// Backends is as in Target.
	Backends func(*zero.App) ([]pubsub.Backend, error)
	// Tx, if set, runs do in a transaction of the database that Backends opened in
	// this process. Every publish then has one, and a tenth are rolled back.
	Tx func(ctx context.Context, do func(context.Context) error) error
}

type soakChild struct {
	Role, Dir string
	Settings  map[string]string
}

// Run must be called by a top-level test, before anything else. It skips unless ZERO_SOAK=1.
func (s Soak) Run(t *testing.T) {
	if os.Getenv("ZERO_SOAK") != "1" {
		t.Skip("set ZERO_SOAK=1 to run the soak")
	}
	if text := os.Getenv(childKey); text != "" {
		var child soakChild
		Must(t, json.Unmarshal([]byte(text), &child))
		s.runChild(t, child)
		return
	}
	broker, settings := s.Start(t)
	settings["CONSUMER_ID"] = "app"
	dir := t.TempDir()
	read := func(name string) []string {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // there is none at first
		return strings.Fields(string(text))
	}
	Target{Settings: settings, Backends: s.Backends}.register(t, soakTopic).Stop()

	roles := []string{"consumer", "producer", "consumer", "producer"}
	kill := make([]func(), len(roles))
	for i, role := range roles {
		kill[i] = startChild(t, soakChild{role, dir, settings})
	}
	// Steps follow progress, so that a slow machine gets the same soak.
	const steps = 20
	var lastKill time.Time
	for step := 1; step <= steps; step++ {
		Eventually(t, "messages to be published", func() bool { return len(read(committedFile)) >= step*soakMessages/steps })
		if broker != nil && step%7 == 0 {
			broker.Stop()
			time.Sleep(time.Second)
			broker.Start()
		} else if i := step % len(roles); step < steps {
			kill[i]()
			kill[i], lastKill = startChild(t, soakChild{roles[i], dir, settings}), time.Now()
		}
	}
	if err := os.WriteFile(filepath.Join(dir, "stop"), nil, 0o600); err != nil {
		t.Fatal(err)
	}

	var committed []string
	var handled map[string]int
	lost := soakMessages
	for deadline := time.Now().Add(2 * waitLimit); lost > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Second)
		committed, handled, lost = read(committedFile), map[string]int{}, 0
		for _, body := range read(handledFile) {
			handled[body]++
		}
		for _, body := range committed {
			if handled[body] == 0 {
				lost++
			}
		}
	}
	duplicates, appeared := 0, 0
	for body, times := range handled {
		duplicates += times - 1
		if strings.HasPrefix(body, rolledBackFile) {
			appeared++
		}
	}
	t.Logf("committed %d, lost %d, duplicates %d, rolled back %d of which %d appeared; all was handled %v after the last kill",
		len(committed), lost, duplicates, len(read(rolledBackFile)), appeared, time.Since(lastKill).Round(time.Second))
	if lost > 0 || appeared > 0 {
		t.Fail()
	}
}

func startChild(t *testing.T, child soakChild) (kill func()) {
	text, err := json.Marshal(child)
	Must(t, err)
	command := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), childKey+"="+string(text))
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Must(t, command.Start())
	kill = sync.OnceFunc(func() {
		_ = command.Process.Kill() // Wait tells if it had exited
		if _ = command.Wait(); command.ProcessState.Exited() {
			t.Errorf("a %s exited by itself", child.Role)
		}
	})
	t.Cleanup(kill)
	return kill
}

func (s Soak) runChild(t *testing.T, child soakChild) {
	files := map[string]*os.File{}
	for _, name := range []string{committedFile, rolledBackFile, handledFile} {
		var err error
		files[name], err = os.OpenFile(filepath.Join(child.Dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		Must(t, err)
	}
	record := func(name, body string) {
		if _, err := files[name].WriteString(body + "\n"); err != nil {
			panic(err)
		}
	}
	child.Settings["LOG_LEVEL"] = "error"
	app, err := zero.New(zero.WithConfig(config.FromMap(child.Settings)))
	Must(t, err)
	backends, err := s.Backends(app)
	Must(t, err)
	bus, err := pubsub.Open(app, backends...)
	Must(t, err)
	if child.Role == "consumer" {
		Must(t, bus.Subscribe(soakTopic, func(_ *zero.Job, msg *pubsub.Message) error {
			time.Sleep(rand.N(4 * time.Millisecond)) // so that they finish out of order, and kills find some under way
			record(handledFile, string(msg.Body))
			return nil
		}))
	}
	Must(t, app.Start(t.Context()))
	if child.Role == "producer" {
		for range 4 {
			go s.produce(t.Context(), bus, filepath.Join(child.Dir, "stop"), record)
		}
	}
	time.Sleep(time.Hour) // until the kill
}

func (s Soak) produce(ctx context.Context, bus *pubsub.Bus, stopFile string, record func(name, body string)) {
	for _, err := os.Stat(stopFile); err != nil; _, err = os.Stat(stopFile) {
		file, outcome := committedFile, error(nil)
		if s.Tx != nil && rand.N(10) == 0 {
			file, outcome = rolledBackFile, errRollBack
		}
		body := fmt.Sprintf("%s-%x", file, rand.Uint64())
		publish := func(ctx context.Context) error {
			if err := bus.Publish(ctx, soakTopic, body, pubsub.Key(strconv.Itoa(rand.N(1000)))); err != nil {
				return err
			}
			return outcome
		}
		if s.Tx != nil {
			err = s.Tx(ctx, publish)
		} else {
			err = publish(ctx)
		}
		if errors.Is(err, outcome) {
			record(file, body)
		} else {
			time.Sleep(50 * time.Millisecond)
		}
		time.Sleep(10 * time.Millisecond) // spreads the kills over half a minute
	}
}
