package service

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/wire"
)

const (
	ejectAfterFailures = 5
	ejectionTime       = 10 * time.Second
)

// A balancer spreads attempts over a service's replicas. A nil balancer is off.
type balancer struct {
	transport wire.Options
	dns       *resolver // nil for a fixed list
	log       *zap.Logger
	ejections prometheus.Counter

	mu        sync.Mutex
	endpoints []*endpoint
}

type endpoint struct {
	address   string
	transport *wire.Transport
	busy      atomic.Int64

	// The balancer's lock guards these.
	failures     int // in a row
	ejectedUntil time.Time
}

// triedEndpoints is shared by a call and its hedge, under the balancer's lock.
type triedEndpoints []*endpoint

func (c *call) trackEndpoints() {
	if c.tried == nil {
		c.tried = new(triedEndpoints)
	}
}

func newBalancer(s *settings, network *network, t *telemetry) *balancer {
	if len(s.endpoints) == 0 {
		return nil
	}
	b := &balancer{
		transport: network.options,
		log:       t.log,
		ejections: t.counter("app_http_service_ejections_total", "Endpoints ejected for failing."),
	}
	t.gauge("app_http_service_endpoints", "Endpoints that are not ejected.", func() float64 {
		b.mu.Lock()
		defer b.mu.Unlock()
		return float64(len(b.eligible(nil, time.Now())))
	})
	if s.endpoints[0] == endpointsFromDNS {
		b.dns = newResolver(s, b.setAddresses, t.log)
	} else {
		b.setAddresses(s.endpoints)
	}
	return b
}

// setAddresses keeps the state and the connections of the endpoints that stay.
func (b *balancer) setAddresses(addresses []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	removed := make(map[string]*endpoint, len(b.endpoints))
	for _, e := range b.endpoints {
		removed[e.address] = e
	}
	b.endpoints = nil
	for _, address := range addresses {
		e := removed[address]
		delete(removed, address)
		if e == nil {
			options := b.transport
			options.Address = address
			e = &endpoint{address: address, transport: wire.New(options)}
		}
		b.endpoints = append(b.endpoints, e)
	}
	for _, e := range removed {
		e.transport.Close()
	}
}

// all returns the current endpoints. There are none if the service is not
// balanced or its name has yet to resolve; then the base URL is dialled.
func (b *balancer) all(ctx context.Context) []*endpoint {
	if b == nil {
		return nil
	}
	if b.dns != nil {
		b.dns.ensure(ctx)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.endpoints
}

func (b *balancer) policy() policy {
	if b == nil {
		return nil
	}
	return b.run
}

func (b *balancer) run(c *call, next step) (r response, err error) {
	c.skipBreaker = false
	if len(b.all(c.Context)) == 0 {
		return next(c)
	}
	start := time.Now()
	e := b.pick(c, start)
	defer func() { r.onDone(c.Context, func() { e.busy.Add(-1) }) }()
	c.endpoint = e
	r, err = next(c)
	c.endpoint, c.skipBreaker = nil, b.record(e, start, classifyAttempt(r, err))
	return r, err
}

// pick takes the less busy of two endpoints chosen at random.
func (b *balancer) pick(c *call, now time.Time) *endpoint {
	c.trackEndpoints()
	b.mu.Lock()
	defer b.mu.Unlock()
	var scratch [16]*endpoint
	choices := b.eligible(scratch[:0], now)
	if len(choices) == 0 {
		choices = append(choices, b.endpoints...) // ejecting all would only make the outage longer
	}
	tried := func(e *endpoint) bool { return slices.Contains(*c.tried, e) }
	if slices.ContainsFunc(choices, func(e *endpoint) bool { return !tried(e) }) {
		choices = slices.DeleteFunc(choices, tried)
	}
	i := rand.N(len(choices))
	chosen := choices[i]
	if len(choices) > 1 {
		if other := choices[(i+1+rand.N(len(choices)-1))%len(choices)]; other.busy.Load() < chosen.busy.Load() {
			chosen = other
		}
	}
	chosen.busy.Add(1)
	*c.tried = append(*c.tried, chosen)
	return chosen
}

func (b *balancer) eligible(into []*endpoint, now time.Time) []*endpoint {
	for _, e := range b.endpoints {
		if !now.Before(e.ejectedUntil) {
			into = append(into, e)
		}
	}
	return into
}

// record notes how e did in an attempt begun at start, and reports whether a
// failure was e's alone: some endpoint's latest attempt did not fail.
func (b *balancer) record(e *endpoint, start time.Time, outcome outcome) (othersHealthy bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	// A slow success is older than the failures that have since ejected e.
	if outcome == outcomeSuccess && !start.Before(e.ejectedUntil.Add(-ejectionTime)) {
		e.failures, e.ejectedUntil = 0, time.Time{}
	}
	if outcome != outcomeFailure {
		return false
	}
	if e.failures++; e.failures >= ejectAfterFailures && !time.Now().Before(e.ejectedUntil) {
		e.ejectedUntil = time.Now().Add(ejectionTime)
		b.ejections.Inc()
		b.log.Warn("ejected an endpoint", zap.String("endpoint", e.address), zap.Duration("for", ejectionTime))
	}
	return slices.ContainsFunc(b.endpoints, func(other *endpoint) bool { return other.failures == 0 })
}

func (b *balancer) close() {
	if b == nil {
		return
	}
	if b.dns != nil {
		b.dns.lookups.Close()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, e := range b.endpoints {
		e.transport.Close()
	}
}
