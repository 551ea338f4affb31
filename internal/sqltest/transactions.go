package sqltest

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/internal/transaction"
	"github.com/zero/zero/sqldb"
)

var errUndo = errors.New("undo")

// insertThen returns a function for Tx that inserts a user and then calls next.
func (f *fixture) insertThen(id int, next func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		f.ok(f.insert(ctx, id))
		return next(ctx)
	}
}

func keep(context.Context) error    { return nil }
func undo(context.Context) error    { return errUndo }
func explode(context.Context) error { panic("boom") }

var txTests = map[string]func(*fixture){
	"Tx rolls back on an error, a panic or cancellation": func(f *fixture) {
		f.wantError(f.db.Tx(f.Context(), f.insertThen(1, undo)), errUndo)
		f.wantText(panics.Catch(func() error { return f.db.Tx(f.Context(), f.insertThen(2, explode)) }), "boom")
		ctx, cancel := context.WithCancel(f.Context())
		f.wantError(f.db.Tx(ctx, f.insertThen(3, func(context.Context) error { cancel(); return nil })), context.Canceled)
		f.ok(f.db.Tx(f.Context(), f.insertThen(4, keep)))
		f.wantUsers(4)
	},
	"Tx nests, with its callbacks": func(f *fixture) {
		var called []int
		nest := func(ctx context.Context, id int, next func(context.Context) error) error {
			return f.db.Tx(ctx, f.insertThen(id, func(ctx context.Context) error {
				f.db.AfterCommit(ctx, func() { called = append(called, id) })
				return next(ctx)
			}))
		}
		f.ok(nest(f.Context(), 1, func(ctx context.Context) error {
			f.wantError(nest(ctx, 2, func(ctx context.Context) error { f.ok(nest(ctx, 3, keep)); return errUndo }), errUndo)
			f.wantError(nest(ctx, 4, func(ctx context.Context) error { return f.insert(ctx, 1) }), sqldb.ErrConflict)
			f.wantText(panics.Catch(func() error { return nest(ctx, 5, explode) }), "boom")
			f.ok(nest(ctx, 6, keep))
			if len(called) > 0 {
				f.Error("a callback ran before the commit")
			}
			return nil
		}))
		f.wantError(nest(f.Context(), 7, undo), errUndo)
		f.wantUsers(1, 6)
		if !slices.Equal(called, []int{1, 6}) {
			f.Fatalf("called %v", called)
		}
	},
	"an ignored failure fails the Tx": func(f *fixture) {
		f.wantError(f.db.Tx(f.Context(), f.insertThen(1, func(ctx context.Context) error {
			f.wantError(f.insert(ctx, 1), sqldb.ErrConflict)
			f.wantText(f.insert(ctx, 2), "an earlier statement")
			return nil
		})), sqldb.ErrConflict)
		f.wantUsers()
	},
	"an ended context never autocommits": func(f *fixture) {
		var outer, nested context.Context
		f.ok(f.db.Tx(f.Context(), func(ctx context.Context) error {
			outer = context.WithoutCancel(ctx)
			f.ok(f.db.Tx(ctx, func(ctx context.Context) error {
				nested = ctx
				f.wantText(f.insert(outer, 1), "a nested Tx is running")
				return nil
			}))
			f.wantError(f.insert(nested, 2), sql.ErrTxDone)
			_, err := f.db.SQL().ExecContext(ctx, "insert into users (id, name) values (3, 'a')")
			f.wantText(err, "carries a transaction")
			return nil
		}))
		f.wantError(f.insert(outer, 4), sql.ErrTxDone)
		f.wantError(f.db.QueryRowContext(outer, "select 1").Scan(new(int)), sql.ErrTxDone)
		f.wantError(f.db.Tx(outer, keep), sql.ErrTxDone)
		if !f.db.InTx(outer) || !transaction.In(outer) {
			f.Error("the context hides its transaction")
		}
		f.ok(f.insert(transaction.Without(outer), 5))
		f.wantUsers(5)
	},
	"no statement ends a Tx early": func(f *fixture) {
		f.wantError(f.db.Tx(f.Context(), f.insertThen(1, func(ctx context.Context) error {
			// Each is refused, or else is part of the transaction.
			for _, statement := range []string{"/* a */ COMMIT", "create table early (n integer)", "rollback"} {
				_ = f.try(ctx, statement)
			}
			f.ok(f.insert(ctx, 2))
			return errUndo
		})), errUndo)
		f.wantUsers()
	},
	"concurrent use is safe or an error": func(f *fixture) {
		f.ok(f.db.Tx(f.Context(), func(ctx context.Context) error {
			var writers errgroup.Group
			for id := range 4 {
				writers.Go(func() error { return f.insert(ctx, id) })
			}
			f.ok(writers.Wait())
			for _, err := range sqldb.Each[int](ctx, f.db, "select id from users") {
				f.ok(err)
				f.wantText(f.insert(ctx, 9), "still open")
			}
			return nil
		}))
		f.wantUsers(0, 1, 2, 3)
	},
	"ReadOnly refuses writes, and only for itself": func(f *fixture) {
		f.db.SQL().SetMaxOpenConns(1)
		if f.db.Tx(f.Context(), func(ctx context.Context) error { return f.insert(ctx, 1) }, sqldb.ReadOnly()) == nil {
			f.Error("the write succeeded")
		}
		f.ok(f.insert(f.Context(), 2))
		f.wantUsers(2)
	},
	"the outermost Tx retries a deadlock": func(f *fixture) {
		if f.db.Dialect() == sqltext.SQLite {
			f.Skip("SQLite has one writer at a time")
		}
		f.ok(errors.Join(f.insert(f.Context(), 0), f.insert(f.Context(), 1)))
		const add = "update users set score = score + 1 where id = ?"
		var outerRuns, nestedRuns atomic.Int32
		var bothLocked sync.WaitGroup
		var writers errgroup.Group
		bothLocked.Add(2)
		for id := range 2 {
			locked := sync.OnceFunc(bothLocked.Done)
			writers.Go(func() error {
				return f.db.Tx(f.Context(), func(ctx context.Context) error {
					outerRuns.Add(1)
					err := f.try(ctx, add, id)
					locked()
					bothLocked.Wait()
					return errors.Join(err, f.db.Tx(ctx, func(ctx context.Context) error {
						nestedRuns.Add(1)
						_ = f.try(ctx, add, 1-id) // ignored, so that MySQL would autocommit the next
						return f.insert(ctx, 10+id)
					}, sqldb.Retry(5)))
				}, sqldb.Retry(5))
			})
		}
		f.ok(writers.Wait())
		f.wantRows("select score from users order by id", 2, 2, 0, 0)
		if outerRuns.Load() < 3 || nestedRuns.Load() > outerRuns.Load() {
			f.Fatalf("%d outer runs and %d nested", outerRuns.Load(), nestedRuns.Load())
		}
	},
}
