package sqlqueue

import (
	"context"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/zero/zero/sqldb"
)

const acksPerVacuum = 50_000

// A vacuum clears PostgreSQL's dead rows from a busy queue. Each claim steps over
// all of them, and autovacuum comes only once a minute.
type vacuum struct {
	db   *sqldb.DB
	log  *zap.Logger
	acks atomic.Int64
	due  chan struct{}
}

func newVacuum(db *sqldb.DB, log *zap.Logger) *vacuum {
	return &vacuum{db: db, log: log, due: make(chan struct{}, 1)}
}

func (v *vacuum) count(acks int) {
	if v.acks.Add(int64(acks)) >= acksPerVacuum {
		v.acks.Store(0)
		signal(v.due)
	}
}

func (v *vacuum) run(ctx context.Context) {
	for waitFor(ctx, v.due) {
		// For a role that does not own the tables this does nothing, and is no error.
		_, err := v.db.ExecContext(sqldb.WithStatementTimeout(ctx, 0), "vacuum (skip_locked) zero_pubsub_deliveries, zero_pubsub_messages")
		if err != nil && ctx.Err() == nil {
			v.log.Warn("vacuuming the message queue failed", zap.Error(err))
		}
	}
}
