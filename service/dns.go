package service

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/wire"
)

const (
	lookupInterval    = 5 * time.Second
	failedLookupPause = time.Second
	maxLookupWait     = time.Second
)

// A resolver keeps a balancer's addresses equal to those of the service's
// host. Calls set it going, so an idle client asks DNS nothing. A look-up that
// fails changes nothing.
type resolver struct {
	host, port string
	timeout    time.Duration
	lookup     func(ctx context.Context, host string) ([]string, error)
	update     func(addresses []string)
	log        *zap.Logger

	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mu           sync.Mutex
	due          time.Time
	pending      chan struct{} // closed when the look-up under way ends
	awaitedUntil time.Time     // calls wait for that look-up until then
	resolved     bool
}

func newResolver(s *settings, update func([]string), log *zap.Logger) *resolver {
	r := &resolver{
		host: s.base.origin.Hostname(), port: wire.Port(s.base.origin), timeout: s.timeout,
		lookup: net.DefaultResolver.LookupHost, update: update, log: log,
	}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

// ensure begins a look-up if one is due. It waits, briefly, only if no address
// is known, or the client was idle so long that they may be someone else's now.
func (r *resolver) ensure(ctx context.Context) {
	r.mu.Lock()
	now := time.Now()
	if r.pending == nil && !now.Before(r.due) && r.life.Err() == nil {
		r.pending = make(chan struct{})
		if !r.resolved || now.Sub(r.due) > lookupInterval {
			r.awaitedUntil = now.Add(maxLookupWait)
		}
		r.workers.Go(r.resolve)
	}
	pending, maxWait := r.pending, r.awaitedUntil.Sub(now)
	r.mu.Unlock()
	if pending != nil && maxWait > 0 {
		select {
		case <-pending:
		case <-ctx.Done():
		case <-time.After(maxWait):
		}
	}
}

func (r *resolver) resolve() {
	ctx, cancel := context.WithTimeout(r.life, r.timeout)
	defer cancel()
	addresses, err := r.lookup(ctx, r.host)
	found, pause := err == nil && len(addresses) > 0, failedLookupPause
	if found {
		for i, ip := range addresses {
			addresses[i] = net.JoinHostPort(ip, r.port)
		}
		slices.Sort(addresses)
		r.update(slices.Compact(addresses))
		pause = lookupInterval
	} else if r.life.Err() == nil {
		r.log.Warn("could not look up the service's endpoints", zap.Error(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.pending)
	r.pending, r.due, r.resolved = nil, time.Now().Add(pause), r.resolved || found
}

func (r *resolver) close() {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	r.workers.Wait()
}
