package logger

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// An output calls before ahead of each write, which may block or fail it.
type output struct {
	before func() error
	mu     sync.Mutex
	text   strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	if err := o.before(); err != nil {
		return 0, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func logTo(t *testing.T, before func() error) (log *Logger, out, stderr *output) {
	out, stderr = &output{before: before}, &output{before: func() error { return nil }}
	log, err := New(out, func(string) string { return "" })
	if err != nil {
		t.Fatal(err)
	}
	log.core.sink.stderr = stderr
	return log, out, stderr
}

var longPath = "/" + strings.Repeat("x", 1000)

func TestABlockedOutputCostsBoundedTimeAndMemoryAndEachLossIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lines = 10000
		unblock := make(chan struct{})
		log, out, stderr := logTo(t, func() error { <-unblock; return nil })
		start := time.Now()
		log.Info("first")
		if time.Since(start) != lineTimeout || !log.Healthy() {
			t.Errorf("the first line took %v", time.Since(start))
		}
		for range lines - 1 {
			log.Access(&Access{Path: longPath})
		}
		if err := log.Sync(); !errors.Is(err, errBlocked) || time.Since(start) != blockedAfter || log.Healthy() {
			t.Errorf("after %v, Sync returned %v", time.Since(start), err)
		}
		log.FlushBeforeExit()
		if want := "zero: log lines are being lost: the log's output is blocked\nzero: 10000 log lines were lost\n"; stderr.String() != want {
			t.Errorf("standard error has %q", stderr)
		}

		close(unblock)
		text := out.String()
		kept := strings.Count(text, "\n") - 1
		if kept+log.Dropped() != lines || len(text) < maxBacklog || len(text) > maxBacklog+2000 || !log.Healthy() ||
			!strings.HasSuffix(text, fmt.Sprintf("] %d log lines were lost\n", log.Dropped())) {
			t.Errorf("%d lines in %d bytes were kept and %d dropped; the log ends with %q", kept, len(text), log.Dropped(), text[len(text)-50:])
		}
	})
}

func TestASlowOutputSlowsItsWritersAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, out, stderr := logTo(t, func() error { time.Sleep(400 * time.Millisecond); return nil })
		for range 10000 { // more than the backlog holds
			log.Access(&Access{Path: longPath})
		}
		healthy := log.Healthy()
		log.FlushBeforeExit()
		if got := strings.Count(out.String(), longPath+"\n"); got != 10000 || !healthy || stderr.String() != "" {
			t.Errorf("got %d lines, and %q", got, stderr)
		}
	})
}

func TestAFailingOutputIsReportedOnceAndItsGapIsMarked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var err error = syscall.ENOSPC
		log, out, stderr := logTo(t, func() error { return err })
		log.Access(&Access{})
		log.Info("lost")
		log.Info("lost")
		err = nil
		log.Info("kept")
		if text := out.String(); log.Dropped() != 3 || !strings.Contains(text, "kept\nERROR") || !strings.HasSuffix(text, "3 log lines were lost\n") ||
			stderr.String() != "zero: log lines are being lost: "+syscall.ENOSPC.Error()+"\n" {
			t.Errorf("dropped %d, and got %q and %q", log.Dropped(), text, stderr)
		}
	})
}
