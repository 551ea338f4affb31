package sqldb

import (
	"context"
	"database/sql"
	"iter"

	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqlscan"
)

// One returns a query's only row. Its error is [sql.ErrNoRows] for none, and
// [ErrTooManyRows] for several.
//
// T is a struct, a pointer to one, or the type of a single column. A column fills
// the field that has its name as a db tag, or whose name in snake case it is. A
// column with no field is an error.
func One[T any](ctx context.Context, db *DB, query string, args ...any) (T, error) {
	var only, empty T
	count := 0
	err := scanRows(ctx, db, readAll, query, args, func(row T) bool {
		only = row
		count++
		return count == 1
	})
	switch {
	case err != nil:
		return empty, err
	case count == 0:
		return empty, sql.ErrNoRows
	case count > 1:
		return empty, ErrTooManyRows
	}
	return only, nil
}

// All returns a query's rows, filled as by [One]. For none it returns an empty
// slice, which is [] in JSON.
func All[T any](ctx context.Context, db *DB, query string, args ...any) ([]T, error) {
	all := []T{}
	err := scanRows(ctx, db, readAll, query, args, func(row T) bool {
		if len(all) == 0 {
			all = make([]T, 0, 8) // skips the smallest steps of growth
		}
		all = append(all, row)
		return true
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// Each iterates over a query's rows in constant memory, filled as by [One]. An
// error is the last item. The loop holds a connection, and counts toward the
// statement timeout.
func Each[T any](ctx context.Context, db *DB, query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		more := true
		err := scanRows(ctx, db, readLazily, query, args, func(row T) bool {
			more = yield(row, nil)
			return more
		})
		if err != nil && more {
			var empty T
			yield(empty, err)
		}
	}
}

// A readMode tells whether the caller's own code runs between rows.
type readMode int

const (
	readAll readMode = iota
	readLazily
)

func scanRows[T any](ctx context.Context, db *DB, mode readMode, query string, args []any, yield func(T) bool) error {
	r, ctx, cancel := db.runner(ctx)
	defer cancel()
	if mode == readAll && r == db.pool { // database/sql watches a transaction's rows anyway
		ctx = sqldriver.Unwatched(ctx)
	}
	rows, err := r.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	scanner, err := sqlscan.New[T](rows)
	if err != nil {
		return err
	}
	for rows.Next() {
		row, err := scanner.Scan()
		if err != nil {
			return err
		}
		if !yield(row) {
			return rows.Close()
		}
	}
	return rows.Err()
}
