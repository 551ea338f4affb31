package server

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/zero/zero/internal/buffer"
)

// A socket is an accepted connection on which no write waits for ever. While
// nobody has set a write deadline, the client must read each WriteChunk within
// the timeout. It lies beneath TLS and both paths, so it sees every write.
type socket struct {
	net.Conn

	mu       sync.Mutex
	timeout  time.Duration // 0 once hijacked
	explicit bool          // a deadline from SetWriteDeadline replaces the timeout
	deadline time.Time     // the last one that the timeout gave
}

// applyTimeout runs before each write. It sets the deadline a little late, so
// that most writes can leave it as it is.
func (s *socket) applyTimeout() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.explicit && s.timeout > 0 && time.Until(s.deadline) < s.timeout {
		_ = s.renewDeadline() // the write fails too
	}
}

func (s *socket) renewDeadline() error {
	s.deadline = time.Now().Add(s.timeout + s.timeout/32)
	return s.Conn.SetWriteDeadline(s.deadline)
}

// closeIfTimedOut returns err, which is a write's. The timeout closes the
// socket, or each later write would wait too, such as TLS's last message.
func (s *socket) closeIfTimedOut(err error) error {
	s.mu.Lock()
	timedOut := !s.explicit && s.timeout > 0 && errors.Is(err, os.ErrDeadlineExceeded)
	s.mu.Unlock()
	if timedOut {
		_ = s.Close()
	}
	return err
}

// removeTimeout leaves the deadlines to whoever hijacked the connection.
func (s *socket) removeTimeout() {
	s.mu.Lock()
	s.timeout = 0
	s.mu.Unlock()
	_ = s.SetDeadline(time.Time{})
}

// SetWriteDeadline with a zero time brings the timeout back.
func (s *socket) SetWriteDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	wasExplicit := s.explicit
	s.explicit = !deadline.IsZero()
	switch {
	case s.explicit || s.timeout == 0:
		return s.Conn.SetWriteDeadline(deadline)
	case wasExplicit:
		return s.renewDeadline() // a write may be under way
	}
	return nil
}

func (s *socket) SetDeadline(deadline time.Time) error {
	return errors.Join(s.SetReadDeadline(deadline), s.SetWriteDeadline(deadline))
}

func (s *socket) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, WriteChunk) {
		s.applyTimeout()
		n, err := s.Conn.Write(chunk)
		written += n
		if err != nil {
			return written, s.closeIfTimedOut(err)
		}
	}
	return written, nil
}

// writeBoth starts head and body in one system call, and copies neither.
func (s *socket) writeBoth(head, body []byte) error {
	first := min(len(body), WriteChunk)
	s.applyTimeout()
	if _, err := (&net.Buffers{head, body[:first]}).WriteTo(s.Conn); err != nil {
		return s.closeIfTimedOut(err)
	}
	_, err := s.Write(body[first:])
	return err
}

// ReadFrom sends a file with sendfile.
func (s *socket) ReadFrom(source io.Reader) (int64, error) {
	return copyInChunks(s, source, func(chunk io.Reader) (int64, error) {
		s.applyTimeout()
		n, err := io.Copy(s.Conn, chunk)
		return n, s.closeIfTimedOut(err)
	})
}

// CloseWrite lets the client read a refusal before the connection is reset.
func (s *socket) CloseWrite() error {
	if conn, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}

// copyInChunks gives a regular file to send, a WriteChunk at a time. It copies
// any other source to w, since a wait for the source must not count against the client.
func copyInChunks(w io.Writer, source io.Reader, send func(chunk io.Reader) (int64, error)) (copied int64, err error) {
	rest, ok := source.(*io.LimitedReader)
	if !ok {
		rest = &io.LimitedReader{R: source, N: math.MaxInt64}
	}
	if !isRegularFile(rest.R) {
		return buffer.Copy(struct{ io.Writer }{w}, source)
	}
	for n := int64(WriteChunk); n == WriteChunk && rest.N > 0 && err == nil; {
		// One LimitedReader within another would hide the file from sendfile.
		n, err = send(io.LimitReader(rest.R, min(rest.N, WriteChunk)))
		rest.N -= n
		copied += n
	}
	return copied, err
}

func isRegularFile(source io.Reader) bool {
	file, ok := source.(fs.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}
