package pubsubtest

import (
	"strconv"
	"testing"
	"time"
)

// A message rightly comes twice if the machine stalls for three quarters of its lease.
const (
	// defaultLease allows a stall of 6 s, and a test can still wait for it to end.
	defaultLease = 8 * time.Second
	// LongLease is for a test that counts deliveries and waits for no lease to end.
	LongLease = 20 * time.Second
	// ShortLease is for a test that waits for many leases, and that a lease ending early cannot fail.
	ShortLease = 2 * time.Second
)

// WithLease returns target with PUBSUB_LEASE_MS set.
func (target Target) WithLease(lease time.Duration) Target {
	return target.with("PUBSUB_LEASE_MS", strconv.FormatInt(lease.Milliseconds(), 10))
}

func withLongLease(check rule) rule {
	return func(t *testing.T, target Target, topic string) { check(t, target.WithLease(LongLease), topic) }
}
