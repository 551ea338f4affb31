package service

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/refresh"
	"github.com/zero/zero/internal/wire"
)

const (
	lookupInterval    = 5 * time.Second
	failedLookupPause = time.Second
	maxLookupWait     = time.Second
)

// A resolver keeps a balancer's addresses equal to those of the service's
// host. Calls start the look-ups, so an idle client asks DNS nothing. A look-up that
// fails changes nothing.
type resolver struct {
	host, port string
	timeout    time.Duration
	lookup     func(ctx context.Context, host string) ([]string, error)
	update     func(addresses []string)
	log        *zap.Logger
	lookups    *refresh.Refresher

	mu        sync.Mutex
	due       time.Time
	waitUntil time.Time // calls wait for the look-up under way until then
	resolved  bool
}

func newResolver(s *settings, update func([]string), log *zap.Logger) *resolver {
	return &resolver{
		host: s.base.origin.Hostname(), port: wire.Port(s.base.origin), timeout: s.timeout,
		lookup: net.DefaultResolver.LookupHost, update: update, log: log, lookups: refresh.New(),
	}
}

// ensure begins a look-up if one is due. It waits, briefly, only if no address
// is known, or the client was idle so long that they may be someone else's now.
func (r *resolver) ensure(ctx context.Context) {
	r.mu.Lock()
	now, lookup := time.Now(), r.lookups.Running()
	if lookup == nil && !now.Before(r.due) {
		if !r.resolved || now.Sub(r.due) > lookupInterval {
			r.waitUntil = now.Add(maxLookupWait)
		}
		lookup = r.lookups.Start(r.resolve)
	}
	wait := r.waitUntil.Sub(now)
	r.mu.Unlock()
	if lookup != nil && wait > 0 {
		select {
		case <-lookup.Done:
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

func (r *resolver) resolve(ctx context.Context) error {
	limited, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()
	addresses, err := r.lookup(limited, r.host)
	found, pause := err == nil && len(addresses) > 0, failedLookupPause
	if found {
		for i, ip := range addresses {
			addresses[i] = net.JoinHostPort(ip, r.port)
		}
		slices.Sort(addresses)
		r.update(slices.Compact(addresses))
		pause = lookupInterval
	} else if ctx.Err() == nil {
		r.log.Warn("could not look up the service's endpoints", zap.Error(err))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.due, r.resolved = time.Now().Add(pause), r.resolved || found
	return err
}
