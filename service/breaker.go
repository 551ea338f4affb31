package service

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
)

// The values of a breakerState are those of the gauge app_circuit_state.
type breakerState int

const (
	breakerClosed breakerState = iota
	breakerHalfOpen
	breakerOpen
)

func (s breakerState) String() string { return [...]string{"closed", "half-open", "open"}[s] }

// A breaker stops attempts while the service keeps failing. A nil breaker is off.
type breaker struct {
	breakerSettings
	name   string
	log    *zap.Logger
	trips  prometheus.Counter
	refuse refuser

	mu          sync.Mutex
	current     breakerPeriod
	cancelDelay time.Duration // see runTrial
}

// A breakerPeriod lasts from one change of state to the next.
type breakerPeriod struct {
	state  breakerState
	number int
	// nextTrial is a cooldown after the breaker opened, or after its latest trial began.
	nextTrial time.Time

	failures                    int // in a row, while closed
	trials, successes, refusals int // while half-open
}

// A permit lets one attempt through. Its outcome counts only in the period that issued it.
type permit struct {
	period int
	trial  bool
}

func newBreaker(name string, s breakerSettings, t *telemetry) *breaker {
	if s.threshold == 0 {
		return nil
	}
	return &breaker{breakerSettings: s, name: name, log: t.log, trips: t.trips, refuse: t.refusal("circuit_open"), cancelDelay: minCancelDelay}
}

func (b *breaker) policy() policy {
	if b == nil {
		return nil
	}
	return b.run
}

func (b *breaker) run(c *call, next step) (r response, err error) {
	p, retryAfter, ok := b.allow()
	if !ok {
		return response{}, b.refuse(c, ErrCircuitOpen, retryAfter)
	}
	result := outcomeIgnored // so that a trial that panics gives up its place
	defer func() { b.record(p, result) }()

	if p.trial {
		r, err = b.runTrial(c, next, p)
	} else {
		r, err = next(c)
	}
	switch result = classifyAttempt(r, err); {
	case err == nil && !b.strict:
		result = outcomeSuccess // even a 5xx shows that calls are not piling up
	case result == outcomeFailure && c.skipBreaker:
		result = outcomeIgnored
	}
	return r, err
}

func (b *breaker) state() breakerState {
	if b == nil {
		return breakerClosed
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endCooldown()
	return b.current.state
}

// allow returns a permit, which must be given to record, or else the time left
// until a call may be let through.
func (b *breaker) allow() (p permit, retryAfter time.Duration, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.endCooldown()
	period := &b.current
	switch period.state {
	case breakerClosed:
		return permit{period: period.number}, 0, true
	case breakerOpen:
		return permit{}, max(0, time.Until(period.nextTrial)), false
	}
	now := time.Now()
	if period.trials >= b.trials && (b.strict || now.Before(period.nextTrial)) {
		period.refusals++
		return permit{}, 0, false
	}
	period.trials++
	period.nextTrial = now.Add(b.cooldown)
	return permit{period: period.number, trial: true}, 0, true
}

func (b *breaker) record(p permit, result outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch period := &b.current; {
	case p.period != period.number:
	case result == outcomeFailure:
		if period.failures++; p.trial || period.failures >= b.threshold {
			b.enter(breakerOpen)
		}
	case result == outcomeSuccess && p.trial:
		if period.successes++; period.successes >= b.trials {
			b.enter(breakerClosed)
		}
	case result == outcomeSuccess:
		period.failures = 0
	case p.trial:
		period.trials--
	}
}

func (b *breaker) endCooldown() {
	if b.current.state == breakerOpen && !time.Now().Before(b.current.nextTrial) {
		b.enter(breakerHalfOpen)
	}
}

func (b *breaker) enter(state breakerState) {
	b.current = breakerPeriod{state: state, number: b.current.number + 1}
	b.cancelDelay = minCancelDelay
	if state != breakerOpen {
		b.log.Info("the " + b.name + " is " + state.String())
		return
	}
	b.current.nextTrial = time.Now().Add(b.cooldown)
	b.trips.Inc()
	b.log.Warn("the "+b.name+" is open", zap.Duration("cooldown", b.cooldown))
}
