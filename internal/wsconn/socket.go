package wsconn

import (
	"bytes"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// writeStep is how much the peer must take within each write timeout.
	writeStep = 256 << 10
	// maxReadAhead bounds what is held for a handler that is not reading.
	maxReadAhead = 64 << 10
)

// A Socket is the connection beneath a WebSocket. It allows one Read at a time.
type Socket struct {
	net.Conn
	writeTimeout time.Duration
	onDrop       func()
	keepalive    keepalive
	ended        atomic.Bool
	closed       atomic.Bool

	// The two locks are held during I/O. They are channels so that synctest's
	// clock runs while a goroutine waits for one.
	writeLock chan struct{}
	outbound  frameTracker
	readLock  chan struct{}
	inbound   frameTracker
	readErr   error

	readWanted atomic.Bool // a Read is under way, so reading ahead must stop
	unreadMu   sync.Mutex
	unread     bytes.Buffer // what was read ahead
}

func newSocket(conn net.Conn, alreadyRead []byte, options Options) *Socket {
	s := &Socket{
		Conn: conn, writeTimeout: options.WriteTimeout, onDrop: options.OnDrop,
		writeLock: make(chan struct{}, 1), readLock: make(chan struct{}, 1),
	}
	s.inbound.advance(alreadyRead)
	s.startKeepalive()
	return s
}

// Ended reports whether the connection has failed or been closed.
func (s *Socket) Ended() bool { return s.ended.Load() }

// Close closes the connection and stops the pings.
func (s *Socket) Close() error {
	s.ended.Store(true)
	s.closed.Store(true)
	s.keepalive.checkTimer.Stop()
	s.keepalive.readTimer.Stop()
	return s.Conn.Close()
}

func (s *Socket) drop() {
	if !s.closed.Load() {
		s.ended.Store(true)
		s.onDrop()
		_ = s.Close()
	}
}

func (s *Socket) Write(p []byte) (int, error) {
	s.writeLock <- struct{}{}
	defer func() { <-s.writeLock }()
	return s.writeLocked(p)
}

func (s *Socket) writeLocked(p []byte) (written int, err error) {
	s.outbound.advance(p)
	for step := range slices.Chunk(p, writeStep) {
		_ = s.SetWriteDeadline(time.Now().Add(s.writeTimeout)) // if this fails, so does the write
		n, err := s.Conn.Write(step)
		written += n
		s.keepalive.written.Add(int64(n))
		if err != nil {
			s.ended.Store(true)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				s.drop()
			}
			return written, err
		}
	}
	return written, nil
}

func (s *Socket) Read(p []byte) (int, error) {
	s.readWanted.Store(true)
	defer s.readWanted.Store(false)
	if n := s.takeUnread(p); n > 0 {
		return n, nil
	}
	s.readLock <- struct{}{}
	defer func() { <-s.readLock }()
	if n := s.takeUnread(p); n > 0 { // read ahead during the wait
		return n, nil
	}
	return s.readLocked(p)
}

func (s *Socket) readLocked(p []byte) (n int, err error) {
	if s.readErr == nil {
		n, s.readErr = s.Conn.Read(p)
	}
	if n > 0 {
		s.inbound.advance(p[:n])
		s.keepalive.received.Store(true)
	}
	if s.readErr != nil {
		s.ended.Store(true)
	}
	return n, s.readErr
}

// readAhead reads for as long as the handler does not, so that pongs are seen.
func (s *Socket) readAhead() {
	select {
	case s.readLock <- struct{}{}:
		defer func() { <-s.readLock }()
	default:
		return
	}
	buffer := make([]byte, 1<<10)
	for s.readErr == nil && !s.readWanted.Load() && !s.readAheadIsFull() {
		startsFrame := s.inbound.betweenFrames()
		n, _ := s.readLocked(buffer) // Read returns the error, after the data
		if startsFrame && n == emptyPongSize && bytes.HasPrefix(buffer, []byte(emptyPongHead)) {
			continue // or pongs would fill the buffer of a handler that never reads
		}
		s.unreadMu.Lock()
		s.unread.Write(buffer[:n])
		s.unreadMu.Unlock()
	}
}

func (s *Socket) takeUnread(p []byte) int {
	s.unreadMu.Lock()
	defer s.unreadMu.Unlock()
	n, _ := s.unread.Read(p)
	return n
}

func (s *Socket) readAheadIsFull() bool {
	s.unreadMu.Lock()
	defer s.unreadMu.Unlock()
	return s.unread.Len() >= maxReadAhead
}
