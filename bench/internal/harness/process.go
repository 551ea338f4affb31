package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// A Command describes a server to start.
type Command struct {
	Name  string   // names its log file, which each start empties
	Args  []string // the program and its arguments
	Env   []string // its whole environment
	Cores string   // in taskset's list form
	Addr  string   // where it will listen
}

// A Process is a running server.
type Process struct {
	Command
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Start runs c in Dir, with its output in a file, and waits until it listens.
func (h *Harness) Start(ctx context.Context, c Command) (*Process, error) {
	p := &Process{Command: c, log: filepath.Join(h.Dir, c.Name+".log"), exited: make(chan struct{})}
	log, err := os.Create(p.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	p.cmd = exec.Command("taskset", append([]string{"--cpu-list", c.Cores}, c.Args...)...)
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = h.Dir, log, log
	p.cmd.Env = append([]string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin"}, c.Env...)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} // even if this process is killed
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = p.cmd.Wait() // an early exit shows as a failed request, with the log
		close(p.exited)
	}()
	h.processes = append(h.processes, p)

	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for {
		if conn, err := net.Dial("tcp", c.Addr); err == nil {
			return p, conn.Close()
		}
		select {
		case <-p.exited:
			return nil, fmt.Errorf("%s exited at start:\n%s", c.Name, p.LogTail())
		case <-ctx.Done():
			return nil, fmt.Errorf("%s is not listening: %w\n%s", c.Name, ctx.Err(), p.LogTail())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// StartServer is Start on a free address, given as HTTP_HOST and HTTP_PORT.
func (h *Harness) StartServer(ctx context.Context, c Command) (*Process, error) {
	addrs, err := FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	c.Addr = addrs[0]
	host, port, _ := strings.Cut(c.Addr, ":")
	c.Env = append([]string{"HTTP_HOST=" + host, "HTTP_PORT=" + port}, c.Env...)
	return h.Start(ctx, c)
}

// StartSelf is StartServer for a copy of this program. c.Args holds only its arguments.
func (h *Harness) StartSelf(ctx context.Context, c Command) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c.Args = append([]string{self}, c.Args...)
	return h.StartServer(ctx, c)
}

// URL returns the address of path on p.
func (p *Process) URL(path string) string { return "http://" + p.Addr + path }

// Terminate sends p SIGTERM and returns how long it took to exit. Any exit
// status but 0 is an error, as is a wait of over a minute. The log stays.
func (p *Process) Terminate() (time.Duration, error) {
	start := time.Now()
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return 0, fmt.Errorf("signal %s: %w", p.Name, err)
	}
	select {
	case <-p.exited:
	case <-time.After(time.Minute):
		return time.Since(start), fmt.Errorf("%s still runs a minute after SIGTERM", p.Name)
	}
	if state := p.cmd.ProcessState; !state.Success() {
		return time.Since(start), fmt.Errorf("%s ended with %s", p.Name, state)
	}
	return time.Since(start), nil
}

// Stop kills p, if it still runs, waits for it and removes its log.
func (p *Process) Stop() {
	if p.cmd.Process.Kill() == nil {
		<-p.exited
		_ = os.Remove(p.log) // Close removes it otherwise
	}
}

// LogPath returns the file that holds p's output.
func (p *Process) LogPath() string { return p.log }

// LogTail returns the end of p's output, to go with an error.
func (p *Process) LogTail() string {
	out, err := output(exec.Command("tail", "-n", "8", p.log))
	if err != nil {
		return err.Error()
	}
	return string(out)
}

// Resident returns how much memory p has in RAM now and had at most, in MiB.
func (p *Process) Resident() (now, peak float64, err error) {
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmRSS) / (1 << 20), float64(status.VmHWM) / (1 << 20), err
}

// WithLog returns err with the end of p's output, or nil if err is.
func (p *Process) WithLog(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nthe log of %s ends:\n%s", err, p.Name, p.LogTail())
}

// signal does nothing if p is nil. A p that has exited shows as failed requests.
func (p *Process) signal(s os.Signal) {
	if p != nil {
		_ = p.cmd.Process.Signal(s)
	}
}

// cpuTime returns the user and system time that p has used, or 0 if p is nil.
func (p *Process) cpuTime() (time.Duration, error) {
	if p == nil {
		return 0, nil
	}
	proc, err := procfs.NewProc(p.cmd.Process.Pid)
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}
