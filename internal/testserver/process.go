//go:build linux

// Package testserver runs real servers, such as PostgreSQL and Redis, on
// loopback for the interop tests, the benchmarks and the soak. No app links it.
package testserver

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/zero/zero/internal/testport"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// A Process is a server with a port and a directory of its own. It can be
// stopped and started again on both. One goroutine at a time may control it.
type Process struct {
	Addr string // 127.0.0.1:Port
	Port int
	Dir  string

	// Set these before Start.
	Args  []string     // the program and its arguments
	Env   []string     // added to this process's
	Ready func() error // nil to wait only for the port

	releasePorts []func()
	credential   *syscall.Credential
	command      *exec.Cmd
	exited       chan struct{}
}

// NewProcess reserves a port and makes a directory. The caller closes the
// Process. Under root, the server runs as nobody, since databases refuse root.
func NewProcess(name string) (*Process, error) {
	port, release, err := testport.Reserve()
	if err != nil {
		return nil, err
	}
	p := &Process{Addr: "127.0.0.1:" + strconv.Itoa(port), Port: port, releasePorts: []func(){release}}
	if p.Dir, err = os.MkdirTemp("", "zero-"+name+"-"); err != nil || os.Geteuid() != 0 {
		return p, err
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	uid, _ := strconv.Atoi(nobody.Uid) // both are numbers on Linux
	gid, _ := strconv.Atoi(nobody.Gid)
	p.credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return p, os.Chown(p.Dir, uid, gid)
}

// startPrepared starts a server once prepare has set it up.
func startPrepared(name string, prepare func(*Process) error) (*Process, error) {
	p, err := NewProcess(name)
	if err != nil {
		return nil, err
	}
	if err = prepare(p); err == nil {
		err = p.Start()
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Command returns a command that runs as the server does, such as one that
// prepares its directory.
func (p *Process) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = p.Dir, append(append(os.Environ(), "HOME="+p.Dir), p.Env...)
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.credential, Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return command
}

func (p *Process) run(program string, args ...string) error {
	if output, err := p.Command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Start returns once the server is ready.
func (p *Process) Start() error {
	log, err := os.OpenFile(filepath.Join(p.Dir, "output.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	command, exited := p.Command(p.Args[0], p.Args[1:]...), make(chan struct{})
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return err
	}
	go func() { _ = command.Wait(); close(exited) }()
	p.command, p.exited = command, exited

	for deadline := time.After(startTimeout); ; {
		if err = p.checkReady(); err == nil {
			return nil
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-exited:
		case <-deadline:
		}
		p.Kill()
		return fmt.Errorf("%s did not start: %w\n%s", p.Args[0], err, p.Output())
	}
}

func (p *Process) checkReady() error {
	if p.Ready != nil {
		return p.Ready()
	}
	conn, err := net.Dial("tcp", p.Addr)
	if err != nil {
		return err
	}
	return conn.Close()
}

// Output returns all that the server has printed.
func (p *Process) Output() string {
	text, _ := os.ReadFile(filepath.Join(p.Dir, "output.log")) // there is none before Start
	return string(text)
}

// Stop sends signal and waits for the server to exit. It kills one that takes too long.
func (p *Process) Stop(signal syscall.Signal) {
	if p.command == nil {
		return
	}
	_ = p.command.Process.Signal(signal) // it may have exited
	select {
	case <-p.exited:
	case <-time.After(stopTimeout):
	}
	p.Kill()
}

// Kill ends the server and its children at once.
func (p *Process) Kill() {
	if p.command == nil {
		return
	}
	_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) // they may have exited
	<-p.exited
	p.command = nil
}

// Close kills the server, frees its ports and removes its directory.
func (p *Process) Close() error {
	p.Kill()
	for _, release := range p.releasePorts {
		release()
	}
	return os.RemoveAll(p.Dir)
}
