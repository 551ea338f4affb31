package service

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.uber.org/zap"
)

// gobreaker takes an outcome as an error.
var (
	errUnhealthy = errors.New("unhealthy")
	errNeutral   = errors.New("outcomeIgnored")
)

// A breaker stops attempts while the service keeps failing. A nil breaker is off.
type breaker struct {
	circuit   *gobreaker.TwoStepCircuitBreaker[struct{}]
	openUntil atomic.Pointer[time.Time]
	refuse    refuser
}

func newBreaker(name string, s breakerSettings, t *telemetry) *breaker {
	if s.threshold == 0 {
		return nil
	}
	b := &breaker{refuse: t.refusal("circuit_open")}
	b.circuit = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		MaxRequests: uint32(s.trials),
		Timeout:     s.cooldown,
		ReadyToTrip: func(counts gobreaker.Counts) bool { return counts.ConsecutiveFailures >= uint32(s.threshold) },
		IsExcluded:  func(err error) bool { return err == errNeutral }, //nolint:errorlint // never wrapped
		OnStateChange: func(_ string, _, to gobreaker.State) {
			if to != gobreaker.StateOpen {
				t.log.Info("the " + name + " is " + to.String())
				return
			}
			b.openUntil.Store(new(time.Now().Add(s.cooldown)))
			t.trips.Inc()
			t.log.Warn("the "+name+" is open", zap.Duration("cooldown", s.cooldown))
		},
	})
	return b
}

func (b *breaker) state() gobreaker.State {
	if b == nil {
		return gobreaker.StateClosed
	}
	return b.circuit.State()
}

func (b *breaker) policy() policy {
	if b == nil {
		return nil
	}
	return b.run
}

func (b *breaker) run(c *call, next step) (response, error) {
	report, err := b.circuit.Allow()
	if err != nil {
		return response{}, b.refuse(c, ErrCircuitOpen, max(0, time.Until(*b.openUntil.Load())))
	}
	result := errNeutral // so that a trial that panics gives up its place
	defer func() { report(result) }()

	r, err := next(c)
	switch outcome := classifyAttempt(r, err); {
	case outcome == outcomeSuccess:
		result = nil
	case outcome == outcomeFailure && !c.skipBreaker:
		result = errUnhealthy
	}
	return r, err
}
