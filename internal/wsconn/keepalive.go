package wsconn

import (
	"math"
	"sync/atomic"
	"time"
)

const (
	// pingInterval is well within the 60 s after which nginx and AWS's load
	// balancer cut a quiet connection.
	pingInterval  = 20 * time.Second
	maxUnanswered = 2
	// maxBacklog is the most that is taken to wait in buffers on the way to the
	// peer. It is Linux's largest send buffer by default.
	maxBacklog = 4 << 20
)

// A keepalive holds what a Socket knows about whether its peer is alive.
type keepalive struct {
	checkTimer, readTimer *time.Timer

	received atomic.Bool  // anything, since the last check
	written  atomic.Int64 // bytes, since the last check

	// Only checkPeer uses these.
	pinged     bool
	unanswered int
	backlog    int64 // what the slowest peer allowed would still have to read
}

func (s *Socket) startKeepalive() {
	// Neither may fire before both fields are set.
	s.keepalive.checkTimer = time.AfterFunc(math.MaxInt64, s.checkPeer)
	s.keepalive.readTimer = time.AfterFunc(math.MaxInt64, s.readAhead)
	s.keepalive.scheduleCheck()
}

func (k *keepalive) scheduleCheck() {
	k.readTimer.Reset(pingInterval / 2) // so that the check sees what has arrived
	k.checkTimer.Reset(pingInterval)
}

// checkPeer drops a peer that has had time to answer two pings and has sent
// nothing. Otherwise it keeps the connection in use.
func (s *Socket) checkPeer() {
	k := &s.keepalive
	drained := int64(writeStep * pingInterval / s.writeTimeout)
	k.backlog = max(0, min(k.backlog+k.written.Swap(0), maxBacklog)-drained)
	frame := emptyPing
	switch {
	case k.received.Swap(false) || s.readAheadIsFull():
		// A pong could be stuck behind what the peer is sending, and some clients then give up.
		frame, k.unanswered = heartbeat, 0
	case k.pinged && k.backlog == 0:
		k.unanswered++
	}
	if k.unanswered == maxUnanswered {
		s.drop()
		return
	}
	sent, err := s.writeControl(frame)
	if err != nil || s.closed.Load() {
		s.drop()
		return
	}
	k.pinged = sent && frame == emptyPing
	k.scheduleCheck()
}

// writeControl sends frame, unless another is partly written. The library's
// Ping will not do: it sees a pong only while the handler reads, and closes the
// connection if a slow peer delays the write by 5 s.
func (s *Socket) writeControl(frame string) (sent bool, err error) {
	s.writeLock <- struct{}{}
	defer func() { <-s.writeLock }()
	if !s.outbound.betweenFrames() {
		return false, nil
	}
	_, err = s.writeLocked([]byte(frame))
	return true, err
}
