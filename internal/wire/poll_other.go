//go:build !unix

package wire

import (
	"errors"
	"io"
	"net"
)

// canPoll is false where an idle connection cannot be checked without waiting.
// There http.Transport sends every request.
const canPoll = false

type poller struct{}

func (poller) open(net.Conn) error                  { return errors.ErrUnsupported }
func (poller) read([]byte) (int, error)             { return 0, errors.ErrUnsupported }
func (poller) writeAndWait(io.Writer, []byte) error { return errors.ErrUnsupported }
