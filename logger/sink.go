package logger

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// batchSize is also the most that one write takes, unless a line is longer,
	// so that a slow output can be told from a blocked one.
	batchSize = 64 << 10
	// batchDelay leaves a busy scheduler room to keep the promised 100 ms.
	batchDelay = 50 * time.Millisecond

	// Past softBacklog unwritten bytes, access lines wait for the output as
	// other lines do. Past maxBacklog, lines are dropped.
	softBacklog = 4 * batchSize
	maxBacklog  = 8 << 20

	// lineTimeout lets a probe that logs answer within the second that Kubernetes allows.
	lineTimeout = 250 * time.Millisecond
	// blockedAfter is how long a write takes before nobody waits for the output.
	blockedAfter = time.Second
	syncTimeout  = 3 * time.Second
)

var errBlocked = errors.New("the log's output is blocked")

// A sink gathers whole lines into few writes. It writes on a goroutine of its
// own, which runs only while there is something to write, because a write to a
// full pipe cannot be interrupted.
type sink struct {
	out      io.Writer
	stderr   io.Writer
	lossLine func(lines int) []byte // for the log, once it can be written again

	writeStarted atomic.Pointer[time.Time] // nil between writes
	warning      atomic.Bool               // a write to stderr is under way

	mu             sync.Mutex
	pending, spare []byte
	timer          *time.Timer // runs while batched lines are pending
	writing        bool
	// These count bytes since the start: accepted, to be written without
	// delay, and written or failed.
	queued, due, done int64
	progress          chan struct{} // closed when done grows; nil if nobody waits
	err               error         // of the latest write

	unwritten  int // lines
	dropped    int
	unreported int // dropped since the last lossLine
}

// batch queues a line for the next batch.
func (s *sink) batch(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.add(line) {
		return
	}
	if len(s.pending) >= batchSize {
		s.startWriting()
	} else if len(s.pending) == len(line) {
		s.timer = time.AfterFunc(batchDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.startWriting()
		})
	}
	s.waitUnlessBlocked(s.queued-softBacklog, lineTimeout)
}

// write queues a line, and waits for it to be written.
func (s *sink) write(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.add(line) {
		s.startWriting()
		s.waitUnlessBlocked(s.queued, lineTimeout)
	}
}

// sync waits for the lines that are queued.
func (s *sink) sync() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.startWriting()
	if !s.waitUnlessBlocked(s.queued, syncTimeout) {
		return errBlocked
	}
	return s.err
}

// flushBeforeExit gives even a blocked output time to recover, and then says
// on stderr how many lines the log lacks.
func (s *sink) flushBeforeExit() {
	s.mu.Lock()
	s.startWriting()
	for deadline := time.Now().Add(syncTimeout); s.writing && time.Now().Before(deadline); {
		s.waitForProgress(deadline)
	}
	lost := s.unreported + s.unwritten
	s.mu.Unlock()
	if lost == 0 {
		return
	}
	select {
	case <-s.warn(fmt.Sprintf("%d log lines were lost", lost)):
	case <-time.After(lineTimeout):
	}
}

// healthy reports whether the output takes lines, even if only to fail them.
func (s *sink) healthy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.blocked() && !s.full()
}

func (s *sink) droppedLines() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}

func (s *sink) blocked() bool {
	started := s.writeStarted.Load()
	return started != nil && time.Since(*started) >= blockedAfter
}

func (s *sink) full() bool { return s.queued-s.done >= maxBacklog }

func (s *sink) add(line []byte) (added bool) {
	if s.full() {
		s.drop(1, errBlocked)
		return false
	}
	s.pending = append(s.pending, line...)
	s.queued += int64(len(line))
	s.unwritten++
	return true
}

func (s *sink) drop(lines int, cause error) {
	if s.unreported == 0 {
		s.warn("log lines are being lost: " + cause.Error())
	}
	s.dropped += lines
	s.unreported += lines
}

// warn writes to stderr in the background, since that may be the same blocked
// pipe. The channel closes when it has written.
func (s *sink) warn(text string) <-chan struct{} {
	written := make(chan struct{})
	if s.warning.CompareAndSwap(false, true) {
		go func() {
			defer close(written)
			defer s.warning.Store(false)
			fmt.Fprintln(s.stderr, "zero:", text)
		}()
	}
	return written
}

// waitUnlessBlocked reports whether the bytes up to offset were written in time.
func (s *sink) waitUnlessBlocked(offset int64, timeout time.Duration) bool {
	if s.done >= offset {
		return true
	}
	for deadline := time.Now().Add(timeout); s.done < offset && !s.blocked() && time.Now().Before(deadline); {
		s.waitForProgress(deadline)
	}
	return s.done >= offset
}

// waitForProgress releases the lock while it waits.
func (s *sink) waitForProgress(deadline time.Time) {
	if s.progress == nil {
		s.progress = make(chan struct{})
	}
	progress := s.progress
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-progress:
	case <-time.After(time.Until(deadline)):
	}
}

func (s *sink) startWriting() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	s.due = s.queued
	if !s.writing && s.done < s.due {
		s.writing = true
		go s.writeDue()
	}
}

func (s *sink) writeDue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.done < s.due {
		lines := s.pending
		s.pending, s.spare = s.spare, nil
		for rest := lines; len(rest) > 0; {
			rest = rest[s.writeSome(rest):]
		}
		if cap(lines) <= 2*softBacklog {
			s.spare = lines[:0]
		}
		if s.unreported > 0 && s.err == nil && !s.full() {
			s.add(s.lossLine(s.unreported))
			s.unreported, s.due = 0, s.queued
		}
	}
	s.writing = false
}

// writeSome writes whole lines from the start of lines, and returns their size.
// It releases the lock while it writes.
func (s *sink) writeSome(lines []byte) int {
	s.mu.Unlock()
	if len(lines) > batchSize {
		lines = lines[:batchSize+bytes.IndexByte(lines[batchSize:], '\n')+1]
	}
	count := countLines(lines)
	s.writeStarted.Store(new(time.Now()))
	written, err := s.out.Write(lines)
	s.writeStarted.Store(nil)

	s.mu.Lock()
	if err != nil {
		s.drop(countLines(lines[max(written, 0):]), err)
	}
	s.err = err
	s.done += int64(len(lines))
	s.unwritten -= count
	if s.progress != nil {
		close(s.progress)
		s.progress = nil
	}
	return len(lines)
}

func countLines(lines []byte) int { return bytes.Count(lines, []byte{'\n'}) }
