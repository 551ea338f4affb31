package kv

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/delay"
)

const (
	responseLifetime = 24 * time.Hour
	leaseLifetime    = 20 * time.Second
	renewInterval    = leaseLifetime / 5
	saveInterval     = 250 * time.Millisecond
	minPoll, maxPoll = 5 * time.Millisecond, 250 * time.Millisecond
)

var errLeaseLost = errors.New("kv: the claim on the Idempotency-Key was lost")

// A lease is one request's claim on its key. It expires unless it is renewed, so
// that a crash does not block the key.
type lease struct {
	slot        slot
	fingerprint string
	claim       []byte    // what the key holds meanwhile
	acquired    time.Time // no later than the store began to count
}

func newLease(slot slot, fingerprint string) *lease {
	return &lease{slot: slot, fingerprint: fingerprint, claim: record{state: stateRunning, fingerprint: fingerprint, owner: rand.Text()}.encode()}
}

// An empty value is a released key. Storage cannot compare and delete.
func isReleased(stored []byte) bool { return len(stored) == 0 }

// acquire returns the first request's outcome, or nil once the key is this one's.
// While another request holds the key, it waits.
func (l *lease) acquire(ctx context.Context, waitUntil time.Time) (*record, error) {
	// A write that the client's leaving cut short could leave a claim that nobody holds.
	detached := context.WithoutCancel(ctx)
	l.acquired = time.Now()
	if won, err := l.slot.claim(detached, l.claim, leaseLifetime); won || err != nil {
		return nil, err
	}
	for pause := minPoll; ; pause = min(2*pause, maxPoll) {
		l.acquired = time.Now()
		stored, err := l.slot.acquire(detached, l.claim, leaseLifetime, isReleased)
		if err != nil || bytes.Equal(stored, l.claim) {
			return nil, err
		}
		first, err := decodeRecord(stored)
		switch {
		case err != nil:
			return nil, err
		case first.fingerprint != l.fingerprint:
			return nil, errKeyReused
		case first.state != stateRunning:
			return first, nil
		case time.Until(waitUntil) <= pause:
			return nil, errInProgress
		}
		if err := delay.Sleep(ctx, pause); err != nil {
			return nil, err
		}
	}
}

// replace puts value in the claim's place. If the claim has expired or the store
// has lost it, that still succeeds unless another request has taken the key.
func (l *lease) replace(ctx context.Context, value []byte, lifetime time.Duration) error {
	if swapped, err := l.slot.compareAndSwap(ctx, l.claim, value, lifetime); swapped || err != nil {
		return err
	}
	stored, err := l.slot.acquire(ctx, value, lifetime, isReleased)
	if err == nil && !bytes.Equal(stored, value) {
		return errLeaseLost
	}
	return err
}

// keepRenewing renews the lease until stop is called. It cancels the handler once another
// request has the key, or could have.
func (l *lease) keepRenewing(job *zero.Job, cancel context.CancelCauseFunc) (stop func()) {
	lose := func() {
		job.Logger().Error("cancelled a handler that lost the claim on its Idempotency-Key")
		cancel(errLeaseLost)
	}
	expiry := time.AfterFunc(time.Until(l.acquired.Add(leaseLifetime)), lose)
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		defer expiry.Stop()
		for {
			select {
			case <-stopping:
				return
			case <-time.After(renewInterval):
			}
			// Not cut short by stop: a renewal that landed after a release would claim the key again.
			began := time.Now()
			if err := l.replace(job, l.claim, leaseLifetime); err == nil {
				expiry.Reset(time.Until(began.Add(leaseLifetime)))
			} else if errors.Is(err, errLeaseLost) {
				lose()
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// release lets a repeat run the handler. If it fails, the repeat waits for the lease to expire.
func (l *lease) release(ctx context.Context) {
	l.slot.store.countRequest("released")
	_, _ = l.slot.compareAndSwap(ctx, l.claim, nil, time.Second)
}

// save keeps the response. If the store is down, it goes on trying in the
// background, for as long as a lease lasts: the client still needs its answer.
func (l *lease) save(ctx context.Context, response record) {
	store := l.slot.store
	response.fingerprint = l.fingerprint
	stored := response.encode()
	err := l.replace(ctx, stored, responseLifetime)
	if err == nil {
		store.countRequest("saved")
		return
	}
	started := make(chan struct{}) // so that a drain cannot slip in before the job counts
	retry := func(job *zero.Job) error {
		close(started)
		for giveUp := time.Now().Add(leaseLifetime); errors.Is(err, ErrUnavailable) && time.Now().Before(giveUp); {
			time.Sleep(saveInterval)
			err = l.replace(job, stored, responseLifetime)
		}
		if err != nil {
			store.countRequest("unsaved")
			job.Logger().Error("a response was not saved, so its request can take effect twice", zap.Error(err))
			return err
		}
		store.countRequest("saved")
		return nil
	}
	go func() { _ = store.app.RunAsJob(ctx, "kv save", retry) }() // it logs its own failure
	<-started
}
