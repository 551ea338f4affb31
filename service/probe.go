package service

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/zero/zero/health"
	"github.com/zero/zero/internal/header"
)

// A probe checks the health of a service. It bypasses the breaker and the limits.
type probe struct {
	target   string
	send     step
	strict   bool // only a 2xx is healthy
	critical bool
	balancer *balancer
}

func newProbe(s *settings, balancer *balancer, bare, withCredentials step) *probe {
	switch {
	case s.health.off:
		return nil
	case s.health.target != "":
		return &probe{target: s.health.target, send: withCredentials, strict: true, critical: s.health.critical, balancer: balancer}
	}
	// A third party does not serve this path, so any answer short of a 5xx shows it alive.
	return &probe{target: health.ReadyPath, send: bare, critical: s.health.critical, balancer: balancer}
}

// HealthCheck returns a func that probes the service, or nil if HEALTH_PATH is
// off, and whether the service is critical. A service with several endpoints
// is healthy if any of them is.
func (s *Client) HealthCheck() (check func(context.Context) error, critical bool) {
	if s.pipeline.probe == nil {
		return nil, false
	}
	return s.probeAll, s.pipeline.probe.critical
}

func (s *Client) probeAll(ctx context.Context) (err error) {
	endpoints := s.pipeline.probe.balancer.all(ctx)
	if len(endpoints) == 0 {
		return s.probeOne(ctx, nil)
	}
	var probes sync.WaitGroup
	defer probes.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(endpoints))
	for _, e := range endpoints {
		probes.Go(func() { results <- s.probeOne(ctx, e) })
	}
	for range endpoints {
		if err = <-results; err == nil {
			break
		}
	}
	return err
}

func (s *Client) probeOne(ctx context.Context, e *endpoint) error {
	p := s.pipeline.probe
	c, err := s.newBareCall(ctx, http.MethodGet)
	if err != nil {
		return s.usageError(http.MethodGet, err)
	}
	c.Target, c.endpoint, c.Streamed = p.target, e, true
	c.add(header.Probe, "1")
	if p.strict { // they may hold a secret, so they go only where the credential does
		c.addFixedHeaders()
	}
	c.addStandardHeaders()
	c.continueTrace()
	r, err := p.send(c)
	if err != nil {
		return err
	}
	r.discard()
	if r.StatusCode >= 500 || p.strict && r.StatusCode/100 != 2 {
		return c.fail(fmt.Errorf("the health probe got status %d", r.StatusCode))
	}
	return nil
}
