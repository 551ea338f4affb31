package harness

import (
	"fmt"
	"syscall"
	"time"
)

// Terminate sends p SIGTERM and returns how long it took to exit. Any exit
// status but 0 is an error, as is a wait of over a minute. The log stays.
func (p *Process) Terminate() (time.Duration, error) {
	start := time.Now()
	if err := p.Signal(syscall.SIGTERM); err != nil {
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

// LogPath returns the file that holds p's output.
func (p *Process) LogPath() string { return p.log }
