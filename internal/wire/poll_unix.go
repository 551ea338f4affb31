//go:build unix

package wire

import (
	"io"
	"net"
	"syscall"

	"github.com/zero/zero/internal/tcpio"
)

const canPoll = true

// A poller does what net.Conn cannot: it reads without waiting, and waits
// without reading. Its func is made once, so that neither allocates.
type poller struct {
	conn    *tcpio.Conn
	raw     syscall.RawConn
	send    func(fd uintptr) (done bool)
	to      io.Writer
	request []byte
	err     error
}

func (p *poller) open(tcp net.Conn) (err error) {
	p.send = func(uintptr) bool {
		if p.to == nil { // the second call, after the wait
			return true
		}
		_, p.err = p.to.Write(p.request)
		p.to = nil
		return p.err != nil
	}
	p.conn = tcp.(*tcpio.Conn)
	p.raw, err = p.conn.SyscallConn()
	return err
}

func (p *poller) read(into []byte) (int, error) { return p.conn.ReadArrived(into) }

// writeAndWait writes a request through to, and waits until the socket may have
// its response. A Read at this point would only spend a system call on finding
// nothing. The write is inside the wait so that the response cannot slip between
// the two. Why a wait ended is left for the next Read to find.
func (p *poller) writeAndWait(to io.Writer, request []byte) error {
	p.to, p.request = to, request
	_ = p.raw.Read(p.send)
	if p.to != nil { // the wait was over before it began
		p.send(0)
	}
	p.request = nil
	return p.err
}
