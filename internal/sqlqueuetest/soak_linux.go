package sqlqueuetest

import (
	"context"
	"testing"

	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/sqldb"
)

// Soak runs pubsubtest's soak with every publish in a transaction. The settings
// are those that start returns.
func (d Database) Soak(t *testing.T, start func(*testing.T) (pubsubtest.Server, map[string]string)) {
	var db *sqldb.DB
	pubsubtest.Soak{
		Start:    start,
		Backends: d.target(func(opened *sqldb.DB) { db = opened }).Backends,
		Tx:       func(ctx context.Context, do func(context.Context) error) error { return db.Tx(ctx, do) },
	}.Run(t)
}
