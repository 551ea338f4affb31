// Package harness runs servers, nginx and load on loopback, on chosen cores, and
// stops all that it started. It needs Linux, taskset, nginx and wrk.
package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A Harness owns a scratch directory and the processes started in it. It is not
// safe for concurrent use.
type Harness struct {
	Dir string
	// ServerCore is for the server under test; LoadCore is for all else.
	ServerCore, LoadCore string

	processes []*Process
}

// New takes the first two cores that this process may use.
func New() (*Harness, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, fmt.Errorf("list the cores: %w", err)
	}
	if allowed.Count() < 2 {
		return nil, errors.New("the benchmarks need two cores")
	}
	var cores []string
	for core := 0; len(cores) < 2; core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	dir, err := os.MkdirTemp("", "zero-bench-")
	return &Harness{Dir: dir, ServerCore: cores[0], LoadCore: cores[1]}, err
}

// BothCores returns ServerCore and LoadCore, in taskset's list form.
func (h *Harness) BothCores() string { return h.ServerCore + "," + h.LoadCore }

// Close stops every process and removes the directory.
func (h *Harness) Close() error {
	for _, p := range h.processes {
		p.Stop()
	}
	return os.RemoveAll(h.Dir)
}

// Build compiles the main package pkg, stripped, and returns the binary's path.
// That is outside any Harness, so that an unchanged program is not linked again.
func Build(ctx context.Context, pkg, name string) (binary string, err error) {
	if binary, err = filepath.Abs(filepath.Join("out", "bin", name)); err != nil {
		return "", err
	}
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", binary, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	_, err = output(build)
	return binary, err
}

// LeaveServerCore moves this process to LoadCore. Build first: compilers
// started later would have that core alone.
func (h *Harness) LeaveServerCore(ctx context.Context) error {
	_, err := output(exec.CommandContext(ctx, "taskset", "--all-tasks", "--cpu-list", "--pid", h.LoadCore, strconv.Itoa(os.Getpid())))
	return err
}

// WriteFile writes a file under Dir, with the directories that lead to it.
func (h *Harness) WriteFile(name string, content []byte) error {
	path := filepath.Join(h.Dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o600)
}

// FreeAddrs returns n different loopback addresses on which nothing listens.
func FreeAddrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addrs[i] = listener.Addr().String()
	}
	return addrs, nil
}

func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return out, nil
}
