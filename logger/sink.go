package logger

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const (
	batchSize = 64 << 10
	// batchDelay leaves a busy scheduler room to keep the promised 100 ms.
	batchDelay = 50 * time.Millisecond
)

// A sink gathers whole lines into few writes.
type sink struct {
	mu      sync.Mutex
	out     io.Writer
	pending []byte
	timer   *time.Timer // runs while lines are pending
	failing bool
}

func newSink(out io.Writer) *sink { return &sink{out: out} }

func (s *sink) batch(line []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.pending) == 0 {
		s.timer = time.AfterFunc(batchDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.writeOrComplain()
		})
	}
	s.pending = append(s.pending, line...)
	if len(s.pending) >= batchSize {
		s.writeOrComplain()
	}
}

func (s *sink) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.write()
}

// writeOrComplain is for writes that have no caller to hand an error to.
func (s *sink) writeOrComplain() {
	err := s.write()
	if err != nil && !s.failing {
		fmt.Fprintln(os.Stderr, "zero: log lines are being lost:", err)
	}
	s.failing = err != nil
}

func (s *sink) write() error {
	if len(s.pending) == 0 {
		return nil
	}
	s.timer.Stop()
	_, err := s.out.Write(s.pending)
	s.pending = s.pending[:0]
	if cap(s.pending) > 4*batchSize {
		s.pending = nil
	}
	return err
}
