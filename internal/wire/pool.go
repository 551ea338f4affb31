package wire

import (
	"crypto/tls"
	"slices"
	"sync"
	"time"
)

const sweepInterval = 15 * time.Second

// A pool holds idle direct connections. It hands out the most recently used,
// so that those a burst left behind grow old and are swept.
type pool struct {
	maxAge time.Duration

	mu      sync.Mutex
	idle    []*conn
	sweeper *time.Timer // runs while any connection is idle
	closed  bool
}

// take returns a connection that can serve a request, or nil.
func (p *pool) take(now time.Time, config *tls.Config) *conn {
	for {
		p.mu.Lock()
		last := len(p.idle) - 1
		if last < 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.idle[last]
		p.idle[last], p.idle = nil, p.idle[:last]
		p.mu.Unlock()
		if c.config == config && p.reusable(c, now) {
			c.idleUntil = now.Add(maxIdleTime)
			return c
		}
		_ = c.Close()
	}
}

// put ends the request that owns c, and keeps c if it can serve another.
func (p *pool) put(c *conn, reusable bool) {
	if !c.end() || !reusable || !p.keep(c) {
		_ = c.Close()
	}
}

func (p *pool) keep(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) >= maxIdleConns {
		return false
	}
	p.idle = append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(sweepInterval, p.sweep)
	}
	return true
}

func (p *pool) reusable(c *conn, now time.Time) bool {
	return now.Before(c.idleUntil) && (p.maxAge <= 0 || now.Sub(c.created) < p.maxAge) && c.isIdle()
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		stale := !p.reusable(c, now)
		if stale {
			_ = c.Close()
		}
		return stale
	})
	p.sweeper = nil
	if len(p.idle) > 0 {
		p.sweeper = time.AfterFunc(sweepInterval, p.sweep)
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		_ = c.Close()
	}
	p.idle, p.closed = nil, true
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
}
