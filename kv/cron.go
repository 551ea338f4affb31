package kv

import (
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero"
)

const (
	cronClaimPrefix   = "zero-cron/1 "
	cronClaimLifetime = 24 * time.Hour
	// maxLateness keeps a replica that was suspended from running a due time whose claim has expired.
	maxLateness = cronClaimLifetime / 2
)

// OneReplica runs each due time of a cron job on at most one of the replicas that
// share store. The others skip it, and so do all while the store is down. A run
// that fails is not tried again.
//
// It refuses an @every schedule, whose due times differ among replicas, and the
// memory backend unless the store has [AllowMemory].
func OneReplica(store *Store) zero.CronOption {
	return func(cron *zero.CronJob) error {
		if cron.Interval {
			return errors.New("kv.OneReplica: @every falls due at other times on each replica; use a schedule such as */5 * * * *")
		}
		name, run := cron.Name, cron.Run
		if longest := maxKeySize - len(":"+time.RFC3339Nano); len(name) > longest {
			return fmt.Errorf("kv.OneReplica: the name must be at most %d bytes", longest)
		}
		if err := store.checkShared(); err != nil {
			return fmt.Errorf("kv.OneReplica: %w", err)
		}
		store.holdsClaims.Store(true)
		outages := store.metrics.cronOutages.WithLabelValues(name)
		cron.Run = func(job *zero.Job, due time.Time) error {
			if time.Since(due) > maxLateness {
				job.Logger().Warn("skipped a cron job that is too late to claim", zap.Time("due", due))
				return zero.ErrSkipped
			}
			key := slot{store, "cron:", name + ":" + due.UTC().Format(time.RFC3339Nano)}
			won, err := key.claim(job, []byte(cronClaimPrefix+job.CorrelationID()), cronClaimLifetime)
			switch {
			case errors.Is(err, ErrUnavailable):
				outages.Inc()
				job.Logger().Error("skipped a cron job because the key-value store is down", zap.Error(err))
				return fmt.Errorf("%w: %w", zero.ErrSkipped, err)
			case err != nil:
				return err
			case !won:
				return fmt.Errorf("%w: another replica has it", zero.ErrSkipped)
			}
			return run(job, due)
		}
		return nil
	}
}
