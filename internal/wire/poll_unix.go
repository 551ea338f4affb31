//go:build unix

package wire

import (
	"io"
	"net"
	"syscall"
)

const canPoll = true

// A poller does what net.Conn cannot: it reads without waiting, and waits
// without reading. Its funcs are made once, so that neither allocates.
type poller struct {
	raw     syscall.RawConn
	attempt func(fd uintptr)
	send    func(fd uintptr) (done bool)
	to      io.Writer
	bytes   []byte
	n       int
	err     error
}

func (p *poller) open(tcp net.Conn) (err error) {
	p.attempt = func(fd uintptr) { p.n, p.err = syscall.Read(int(fd), p.bytes) }
	p.send = func(uintptr) bool {
		if p.to == nil { // the second call, after the wait
			return true
		}
		_, p.err = p.to.Write(p.bytes)
		p.to = nil
		return p.err != nil
	}
	p.raw, err = tcp.(*net.TCPConn).SyscallConn()
	return err
}

func (p *poller) read(into []byte) (int, error) {
	p.bytes = into
	err := p.raw.Control(p.attempt)
	p.bytes = nil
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

// writeAndWait writes a request through to, and waits until the socket may have
// its response. A Read at this point would only spend a system call on finding
// nothing. The write is inside the wait so that the response cannot slip between
// the two. Why a wait ended is left for the next Read to find.
func (p *poller) writeAndWait(to io.Writer, request []byte) error {
	p.to, p.bytes = to, request
	_ = p.raw.Read(p.send)
	if p.to != nil { // the wait was over before it began
		p.send(0)
	}
	p.bytes = nil
	return p.err
}
