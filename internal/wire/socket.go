package wire

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"time"

	"github.com/zero/zero/internal/tcpio"
)

// watchDelay is how long a request runs before its context is watched. Most
// responses within a data centre come sooner, and so never pay for the watch;
// the price is that a cancellation can be noticed this much late.
const watchDelay = 10 * time.Millisecond

var (
	// errWouldBlock is a timeout because crypto/tls survives those.
	errWouldBlock     = os.ErrDeadlineExceeded
	errHeaderTooLarge = fmt.Errorf("the response's headers are larger than %d bytes", maxHeaderBytes)
)

// A socket holds a TCP connection to the deadline and the context of the
// request that owns it. It lies below TLS, which never sees the early deadline of watchDelay.
type socket struct {
	net.Conn
	poller poller

	ctx         context.Context
	deadline    time.Time
	applied     time.Time     // the deadline that Conn has
	readTimeout time.Duration // if set, the limit on each Read, in place of deadline
	stopWatch   func() bool   // nil until ctx is watched

	polling   bool  // Read takes only what has arrived
	readLimit int64 // bytes that may still be read
	sent      bool
	// readErr is why Read gave up. The parser hides it by calling a cut line malformed.
	readErr error
}

func (s *socket) open(tcp net.Conn) error {
	s.Conn, s.readLimit = tcpio.Wrap(tcp), math.MaxInt64
	return s.poller.open(s.Conn)
}

func (s *socket) begin(ctx context.Context, now, deadline time.Time) {
	s.ctx, s.deadline, s.readTimeout, s.sent = ctx, deadline, 0, false
	first := now.Add(watchDelay)
	if deadline.Before(first) {
		first = deadline
	}
	if own, ok := ctx.Deadline(); ok && own.Before(first) {
		first = own
	}
	// An earlier deadline only starts the watch sooner, so the last request's may stay.
	if s.applied.After(first) || s.applied.Sub(now) < watchDelay/2 {
		s.setDeadline(first)
	}
}

func (s *socket) setDeadline(deadline time.Time) {
	s.applied = deadline
	_ = s.SetDeadline(deadline) // fails only on a closed connection, as the next Read or Write will
}

// end reports whether the context left the connection open.
func (s *socket) end() bool {
	intact := s.stopWatch == nil || s.stopWatch()
	s.ctx, s.stopWatch = nil, nil
	return intact
}

// watch reports whether it was this call that began watching the context.
func (s *socket) watch() bool {
	if s.ctx == nil || s.stopWatch != nil {
		return false
	}
	s.stopWatch = context.AfterFunc(s.ctx, func() { _ = s.Close() })
	s.setDeadline(s.deadline)
	return true
}

// setReadTimeout swaps the deadline for a limit on each Read. Nobody may be reading when
// the context ends, so it is watched from now.
func (s *socket) setReadTimeout(readTimeout time.Duration) {
	s.watch()
	s.readTimeout = readTimeout
}

func (s *socket) Read(p []byte) (n int, err error) {
	switch {
	case s.polling:
		return s.poller.read(p)
	case s.readLimit <= 0:
		s.readErr = errHeaderTooLarge
		return 0, s.readErr
	case s.readTimeout > 0:
		s.setDeadline(time.Now().Add(s.readTimeout))
	}
	n, err = s.Conn.Read(p)
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) && s.watch() {
		n, err = s.Conn.Read(p)
	}
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) {
		s.readErr = err
	}
	s.readLimit -= int64(n)
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.Conn.Write(p)
	if err != nil && errors.Is(err, os.ErrDeadlineExceeded) && s.watch() {
		var rest int
		rest, err = s.Conn.Write(p[n:])
		n += rest
	}
	s.sent = s.sent || n > 0
	return n, err
}
