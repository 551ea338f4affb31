//go:build unix

package wire

import (
	"io"
	"net"
	"syscall"
)

const canPoll = true

// A poller reads a socket without waiting, which net.Conn cannot do.
type poller struct {
	raw     syscall.RawConn
	attempt func(fd uintptr) // made once, so that a read allocates nothing
	into    []byte
	n       int
	err     error
}

func (p *poller) open(tcp net.Conn) (err error) {
	p.attempt = func(fd uintptr) { p.n, p.err = syscall.Read(int(fd), p.into) }
	p.raw, err = tcp.(*net.TCPConn).SyscallConn()
	return err
}

func (p *poller) read(into []byte) (int, error) {
	p.into = into
	err := p.raw.Control(p.attempt)
	p.into = nil
	switch {
	case err != nil:
		return 0, err
	case p.err == syscall.EAGAIN: //nolint:errorlint // a bare errno
		return 0, errWouldBlock
	case p.err != nil:
		return 0, p.err
	case p.n == 0:
		return 0, io.EOF
	}
	return p.n, nil
}
