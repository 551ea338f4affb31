//go:build unix

// Package tcpio reads and writes a TCP connection with less overhead than
// net.TCPConn, where the system allows (syscall_linux.go). Deadlines, errors and
// waiting are still the runtime's.
package tcpio

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
)

// A Conn is a *net.TCPConn with its own Read and Write.
type Conn struct {
	*net.TCPConn
	raw         syscall.RawConn
	read, write transfer
}

// A transfer is the state of one direction. Its funcs are made once, so that no
// call allocates.
type transfer struct {
	mu    sync.Mutex
	bytes []byte
	n     int
	err   error
	try   func(fd uintptr) (done bool)
	once  func(fd uintptr)
}

// Wrap returns a [*Conn] for a *net.TCPConn, and any other connection as it is.
func Wrap(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &Conn{TCPConn: tcp, raw: raw}
	c.read.try, c.write.try = c.read.receive, c.write.sendAll
	c.read.once = func(fd uintptr) { c.read.receive(fd) }
	return c
}

func (t *transfer) receive(fd uintptr) (done bool) {
	for {
		t.n, t.err = receive(fd, t.bytes)
		if t.err != syscall.EINTR { //nolint:errorlint // a bare errno
			return t.err != syscall.EAGAIN //nolint:errorlint // a bare errno
		}
	}
}

func (t *transfer) sendAll(fd uintptr) (done bool) {
	for t.n < len(t.bytes) {
		n, err := send(fd, t.bytes[t.n:])
		switch {
		case err == nil:
			t.n += n
		case errors.Is(err, syscall.EAGAIN):
			return false
		case !errors.Is(err, syscall.EINTR):
			t.err = err
			return true
		}
	}
	return true
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Read(p)
	}
	t := &c.read
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = p
	return c.readResult(c.raw.Read(t.try))
}

// ReadArrived is Read without waiting, whatever the deadline. If nothing has
// arrived, its error is os.ErrDeadlineExceeded itself, which crypto/tls survives.
// P must not be empty.
func (c *Conn) ReadArrived(p []byte) (int, error) {
	t := &c.read
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes = p
	return c.readResult(c.raw.Control(t.once))
}

func (c *Conn) readResult(waitErr error) (int, error) {
	t := &c.read
	t.bytes = nil
	switch {
	case waitErr != nil:
		return 0, c.opError("read", waitErr, nil)
	case t.err == syscall.EAGAIN: //nolint:errorlint // a bare errno
		return 0, os.ErrDeadlineExceeded
	case t.err != nil:
		return 0, c.opError("read", nil, t.err)
	case t.n == 0:
		return 0, io.EOF
	}
	return t.n, nil
}

func (c *Conn) Write(p []byte) (int, error) {
	t := &c.write
	t.mu.Lock()
	defer t.mu.Unlock()
	t.bytes, t.n, t.err = p, 0, nil
	waitErr := c.raw.Write(t.try)
	t.bytes = nil
	if waitErr != nil || t.err != nil {
		return t.n, c.opError("write", waitErr, t.err)
	}
	return t.n, nil
}

// opError is what net.TCPConn would return, since net/http looks at its Op.
func (c *Conn) opError(op string, waitErr, errno error) error {
	cause := os.NewSyscallError(op, errno)
	if waitErr != nil {
		cause = waitErr
	}
	if inner, ok := cause.(*net.OpError); ok { //nolint:errorlint // RawConn wraps it once
		cause = inner.Err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cause}
}
