package kv

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
)

// checkShared refuses a backend on which claims would not hold.
func (s *Store) checkShared() error {
	if _, inMemory := s.storage.(*memory); inMemory && !s.options.allowMemory {
		return errors.New("the memory backend evicts keys and is not shared; pick another with KV_BACKEND, or give kv.Open the option kv.AllowMemory()")
	}
	return nil
}

// checkUses runs at start-up, when the routes and cron jobs are known.
func (s *Store) checkUses(ctx context.Context) error {
	if err := s.checkRoutes(); err != nil || !s.holdsClaims.Load() {
		return err
	}
	if err := s.checkEviction(ctx); !errors.Is(err, ErrUnavailable) {
		return err
	}
	return nil // the first claim asks again
}

// claim is setIfAbsent for a key whose loss would let work run twice.
func (s slot) claim(ctx context.Context, value []byte, lifetime time.Duration) (bool, error) {
	if err := s.store.checkEviction(ctx); err != nil {
		return false, err
	}
	return s.setIfAbsent(ctx, value, lifetime)
}

// checkEviction asks the backend until it has passed once.
func (s *Store) checkEviction(ctx context.Context) error {
	evicter, ok := s.storage.(interface {
		Evicts(context.Context) (bool, error)
	})
	if !ok || s.options.allowEviction || s.evictionChecked.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	if err := s.CheckHealth(ctx); err != nil { // which tells an outage from a refusal to answer
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	evicts, err := evicter.Evicts(ctx)
	if evicts {
		return fmt.Errorf("kv: %s evicts keys when it is full, so OneReplica and Idempotent could run work twice; set its maxmemory-policy to noeviction, or give kv.Open the option kv.AllowEviction()", s.backend)
	}
	if err != nil && delay.ContextErr(ctx) != nil {
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err != nil {
		s.app.Logger.Warn("could not learn whether the key-value store evicts keys", zap.Error(err))
	}
	s.evictionChecked.Store(true)
	return nil
}
