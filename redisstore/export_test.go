package redisstore

import "time"

// NewWithTimeout returns a Store whose calls wait for timeout.
func NewWithTimeout(timeout time.Duration) *Store {
	s := New()
	s.timeout = timeout
	return s
}
