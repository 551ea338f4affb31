package server

import (
	"errors"
	"net"
	"os"
	"slices"
	"time"
)

const inputSize = 4 << 10

// input holds what a client has sent from the start of its next request. Those
// bytes stay until the fast path takes the request, so net/http can have them instead.
type input struct {
	source  net.Conn
	bytes   []byte
	buffer  []byte    // where bytes lies, unless it has outgrown it
	applied time.Time // the read deadline that source has; zero if unknown
}

// fill reads until there are n bytes.
func (in *input) fill(n int, deadline time.Time) error {
	for len(in.bytes) < n {
		in.makeRoom(n)
		// A connection's deadlines mostly grow, so the old one stays until it passes.
		if in.applied.IsZero() || deadline.Before(in.applied) {
			in.applied = deadline
			_ = in.source.SetReadDeadline(deadline) // the read fails too
		}
		read, err := in.source.Read(in.bytes[len(in.bytes):cap(in.bytes)])
		in.bytes = in.bytes[:len(in.bytes)+read]
		switch {
		case err == nil || len(in.bytes) >= n:
		case errors.Is(err, os.ErrDeadlineExceeded) && in.applied.Before(deadline):
			in.applied = time.Time{}
		default:
			return err
		}
	}
	return nil
}

func (in *input) makeRoom(n int) {
	if in.buffer == nil {
		in.buffer = make([]byte, 0, inputSize)
	}
	if n <= inputSize {
		in.bytes = append(in.buffer, in.bytes...) // moves them to the buffer's start
	} else if n > cap(in.bytes) {
		in.bytes = slices.Grow(in.bytes, max(n-len(in.bytes), len(in.bytes)))
	}
}

// take removes n bytes, which are valid until the next fill.
func (in *input) take(n int) []byte {
	taken := in.bytes[:n:n]
	in.bytes = in.bytes[n:]
	return taken
}
