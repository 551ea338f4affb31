package service

import (
	"sync/atomic"
	"time"
)

const maxRefusalPause = 5 * time.Minute

// tokenRefusals paces the fetches that 401s begin. A service may refuse every
// token, as with a wrong audience, and providers bill for each one.
type tokenRefusals struct {
	// target is that of the call whose 401 began the latest fetch, until the
	// service accepts a token there. Another target may need no token at all.
	target atomic.Pointer[string]

	// The token cache's lock guards these.
	token     *token // that this 401 refused
	lastFetch time.Time
	pause     time.Duration
}

// allowFetch reports whether a 401 for refused at target may begin a fetch now.
func (r *tokenRefusals) allowFetch(refused *token, target string) bool {
	if r.target.Load() == nil {
		r.token, r.pause = nil, refreshPause
	}
	if time.Since(r.lastFetch) < r.pause {
		return false
	}
	if r.token != nil && r.token != refused { // a new token did not help
		r.pause = min(2*r.pause, maxRefusalPause)
	}
	r.token, r.lastFetch = refused, time.Now()
	r.target.Store(&target)
	return true
}

// accepted notes that the service took a token at target. It takes no lock.
func (r *tokenRefusals) accepted(target string) {
	if refused := r.target.Load(); refused != nil && *refused == target {
		r.target.CompareAndSwap(refused, nil)
	}
}
