//go:build linux

package pubsub

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
)

// A brokerProcess is a pubsubtest.Server that is stopped with a signal.
type brokerProcess struct {
	*testserver.Process
	t      *testing.T
	signal syscall.Signal
}

func (p *brokerProcess) Start() { must(p.t, p.Process.Start()) }
func (p *brokerProcess) Stop()  { p.Process.Stop(p.signal) }

// output runs a broker's own client.
func output(t *testing.T, program string, args ...string) string {
	t.Helper()
	text, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, text)
	}
	return string(text)
}

// readableCopy copies a file to where a server that runs as another user can read it.
func readableCopy(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	dir := servertest.CloseAtEnd(t)(testserver.NewProcess("files"))
	path := filepath.Join(dir.Dir, filepath.Base(file))
	must(t, os.WriteFile(path, content, 0o644))
	return path
}
