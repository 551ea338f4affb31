package service

import (
	"context"
	"errors"
	"time"
)

// minCancelDelay is how long the first trial after a cooldown may outlast its cancellation.
const minCancelDelay = time.Second

// runTrial keeps the breaker's own refusals from cancelling its trial. A caller
// that fans out, as with errgroup.WithContext, cancels all of its calls when one
// is refused. If that ended the trial, the breaker would never close.
//
// So a cancellation that follows a refusal reaches the trial late. The delay
// doubles whenever it proves too short, so that a slow service recovers too.
// The attempt's timeout and the caller's deadline hold as usual.
func (b *breaker) runTrial(c *call, next step, p permit) (response, error) {
	caller, finished := c.Context, make(chan struct{})
	delayed := &delayedContext{caller, make(chan struct{})}
	stop := context.AfterFunc(caller, func() {
		defer close(delayed.done)
		if delay := b.delayFor(p); delay > 0 && errors.Is(caller.Err(), context.Canceled) {
			select {
			case <-finished:
			case <-time.After(delay):
				b.lengthenDelay(delay)
			}
		}
	})
	c.Context = delayed
	defer func() {
		c.Context = caller
		close(finished)
	}()
	r, err := next(c)
	r.onDone(delayed, func() { stop() })
	return r, err
}

func (b *breaker) delayFor(p permit) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.period != b.current.number || b.current.refusals == 0 {
		return 0
	}
	return b.cancelDelay
}

func (b *breaker) lengthenDelay(tooShort time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cancelDelay = 2 * tooShort
}

// A delayedContext ends as its parent did, but only once done is closed.
type delayedContext struct {
	context.Context
	done chan struct{}
}

func (c *delayedContext) Done() <-chan struct{} { return c.done }

func (c *delayedContext) Err() error {
	select {
	case <-c.done:
		return c.Context.Err()
	default:
		return nil
	}
}
