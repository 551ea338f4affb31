package service

import (
	"errors"
	"slices"
)

// A step takes a call the rest of the way to the service. If it returns no
// error, the caller owns the response.
type step func(c *call) (response, error)

// A policy is a step that decides whether, when and how often next runs. A nil
// policy is one that is turned off.
type policy func(c *call, next step) (response, error)

// A pipeline is everything that stands between a call and the network.
type pipeline struct {
	origin      step // to the registered origin
	crossOrigin step // to where a redirect led, without the service's credentials or limits
	probe       *probe

	breaker     *breaker
	credentials credentials
	closers     []func()
}

func newPipeline(s *settings, host *Host, t *telemetry) (pipeline, error) {
	network, err := newNetwork(s, host, t)
	if err != nil {
		return pipeline{}, err
	}
	credentials, err := newCredentials(s, network, t)
	if err != nil {
		return pipeline{}, err
	}
	send := chain(network.send, newSigner(s.signer, t))
	breaker := newBreaker("circuit breaker", s.breaker, t)
	balancer := newBalancer(s, network, t)
	retry := newRetry(s.retry, t)

	return pipeline{
		origin: chain(send,
			credentials.identify,
			newCache(s.cacheMaxBytes, t),
			newIdempotencyKeys(s.idempotencyKeys),
			retry,
			credentials.replay,
			newHedge(s.hedgeAfter, t),
			newConcurrencyLimit(s.maxConcurrent, t),
			breaker.policy(),
			credentials.attach,
			newRateLimit(s, host.Store, t),
			balancer.policy(),
			t.observe,
		),
		crossOrigin: chain(network.send, retry, t.observe),
		probe:       newProbe(s, balancer, network.send, credentials.probeStep(send)),
		breaker:     breaker,
		credentials: credentials,
		closers:     []func(){credentials.close, balancer.close, network.close},
	}, nil
}

// chain runs the policies from first to last, and then send.
func chain(send step, policies ...policy) step {
	for _, policy := range slices.Backward(policies) {
		if next := send; policy != nil {
			send = func(c *call) (response, error) { return policy(c, next) }
		}
	}
	return send
}

// run takes one hop of a call through the pipeline.
func (s *Client) run(c *call) (response, error) {
	c.addStandardHeaders()
	if err := c.Validate(); err != nil {
		return response{}, s.usageError(c.Method, err)
	}
	if err := c.Context.Err(); err != nil {
		return response{}, c.fail(err)
	}
	if c.crossOrigin {
		return s.pipeline.crossOrigin(c)
	}
	r, err := s.pipeline.origin(c)
	if c.writeAccepted && isRefusal(err) {
		// Only the text: a refusal says that nothing was sent, and invites the write again.
		err = c.fail(errors.New("the write was accepted, but fetching its result was refused: " + errors.Unwrap(err).Error()))
	}
	return r, err
}

func (p *pipeline) close() {
	for _, closer := range p.closers {
		closer()
	}
}

// retryOnce runs next once more for a call whose last attempt ended in previous or
// previousErr. If a policy refuses it, the caller learns more from the last
// real failure, so that is returned, and ok is false.
func retryOnce(c *call, next step, previous response, previousErr error) (r response, ok bool, err error) {
	if r, err = next(c); isRefusal(err) {
		return previous, false, previousErr
	}
	previous.discard()
	return r, true, err
}
