package pubsubtest

import (
	"testing"
	"time"
)

const (
	leaseVariable = "PUBSUB_LEASE_MS"
	shortLease    = "2000"
	// LongLease is a PUBSUB_LEASE_MS that outlasts the stalls of a busy machine.
	LongLease = "20000"

	// minStall is half of the short lease. A renewal may be 1.5 s late before that runs out.
	minStall   = time.Second
	maxRepeats = 3
)

// withLongLease is for a rule that counts deliveries and waits for no lease to end.
// A busy machine can stall past the short lease, and a message then rightly comes twice.
func withLongLease(check rule) rule {
	return func(t *testing.T, target Target, topic string) {
		check(t, target.with(leaseVariable, LongLease), topic)
	}
}

// repeatAfterStall is for a rule that counts deliveries and must outlast a lease.
// It runs again, on a new topic, only if it fails and the process was seen to stall.
func repeatAfterStall(check func(t *testing.T, target Target, topic string) error) rule {
	return func(t *testing.T, target Target, topic string) {
		for repeats := 0; ; repeats++ {
			var err error
			stall := longestStall(func() { err = check(t, target, topic) })
			if err == nil {
				return
			}
			if stall < minStall || repeats == maxRepeats {
				t.Fatalf("%v; the longest stall was %v", err, stall)
			}
			t.Logf("repeating after a stall of %v: %v", stall, err)
			topic = NewTopic()
		}
	}
}

// longestStall calls run, and returns the longest wait meanwhile for a timer of 20 ms.
func longestStall(run func()) (longest time.Duration) {
	stop, result := make(chan struct{}), make(chan time.Duration)
	go func() {
		var longest time.Duration
		for last, running := time.Now(), true; running; {
			select {
			case <-stop:
				running = false
			case <-time.After(20 * time.Millisecond):
			}
			now := time.Now()
			longest, last = max(longest, now.Sub(last)), now
		}
		result <- longest
	}()
	defer func() { // also if run ends the test
		close(stop)
		longest = <-result
	}()
	run()
	return 0
}
