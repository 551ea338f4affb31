// Package refresh fetches a shared value, such as a token or a key set, in the
// background and one fetch at a time. A fetch has a context of its own, so a
// caller that stops waiting fails no other.
package refresh

import (
	"context"
	"sync"
	"time"
)

// A Refresher owns the fetches of one value. Its user decides when a fetch is
// due, and stores the result. It is safe for concurrent use.
type Refresher struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu      sync.Mutex
	running *Fetch
}

// A Fetch is one run of a fetch function.
type Fetch struct {
	Started time.Time
	Done    chan struct{} // closed when the function has returned
	Err     error         // set before Done is closed
}

// Wait returns f's error, or that of ctx if it ends first. A nil Fetch needs no wait.
func (f *Fetch) Wait(ctx context.Context) error {
	if f == nil {
		return nil
	}
	select {
	case <-f.Done:
		return f.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// New returns a Refresher with no fetch under way. The caller closes it.
func New() *Refresher {
	r := new(Refresher)
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Running returns the fetch that is under way, or nil.
func (r *Refresher) Running() *Fetch {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.running
}

// Start runs fetch on a new goroutine, unless a fetch is under way, and returns
// the one that then is. After Close it returns nil.
func (r *Refresher) Start(fetch func(context.Context) error) *Fetch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.running != nil || r.ctx.Err() != nil {
		return r.running
	}
	f := &Fetch{Started: time.Now(), Done: make(chan struct{})}
	r.running = f
	go func() {
		f.Err = fetch(r.ctx)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.running = nil
		close(f.Done)
	}()
	return f
}

// Close cancels the fetch that is under way, and waits for it.
func (r *Refresher) Close() {
	r.cancel()
	if f := r.Running(); f != nil {
		<-f.Done
	}
}
