package kvtest

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/kv/sqlkv"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/zerotest"
)

// RunSQL checks sqlkv against the contract, and against what only it must do, on
// the empty database that settings name.
func RunSQL(t *testing.T, driver sqldb.Option, settings map[string]string) {
	var db *sqldb.DB // of the replica opened last
	target := Target{Settings: settings, Backend: func(t *testing.T, app *zero.App) kv.Backend {
		var err error
		db, err = sqldb.Open(app, driver)
		Must(t, err)
		return sqlkv.Backend(db)
	}}
	t.Run("contract", func(t *testing.T) { Run(t, target) })

	t.Run("it neither joins nor waits for a transaction", func(t *testing.T) {
		target := target
		target.Settings = map[string]string{"DB_MAX_CONNECTIONS": "1"}
		maps.Copy(target.Settings, settings)
		r, rollback := target.Open(t, "shop"), errors.New("roll back")
		r.Start()
		_, err := db.ExecContext(t.Context(), "create table orders (id integer)")
		Must(t, err)
		countOrders := func(ctx context.Context) (int, error) {
			return kv.Cached(ctx, r.Store, "orders", time.Hour, func(ctx context.Context) (int, error) {
				return sqldb.One[int](ctx, db, "select count(*) from orders")
			})
		}
		err = db.Tx(t.Context(), func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, "insert into orders values (1)")
			Must(t, err)
			Must(t, r.Store.Set(ctx, "kept", one, time.Hour))
			if count, err := countOrders(ctx); count != 1 {
				t.Errorf("the transaction counts %d orders, %v", count, err)
			}
			return rollback
		})
		_, getErr := r.Store.Get(t.Context(), "kept")
		count, countErr := countOrders(t.Context())
		if !errors.Is(err, rollback) || getErr != nil || count != 0 || countErr != nil {
			t.Errorf("after %v: %v; %d orders, %v", err, getErr, count, countErr)
		}
	})

	t.Run("expired rows are deleted", func(t *testing.T) {
		table := openTable(t, driver, settings)
		rows := "('shop:kv:data:fixture', 'one', 4102444800000)" // version 1, expiring in 2100
		for i := range 2500 {
			rows += ", ('old" + strconv.Itoa(i) + "', '', 1)"
		}
		if table.Dialect() == "sqlite" { // where text is no blob
			rows = regexp.MustCompile(`'[^']*'`).ReplaceAllString(rows, "cast($0 as blob)")
		}
		_, err := table.ExecContext(t.Context(), "insert into zero_kv (name, value, expires_at) values "+rows)
		Must(t, err)
		r := target.Open(t, "shop")
		r.Start()
		Eventually(t, "they are gone", func() bool {
			left, err := sqldb.One[int](t.Context(), table, "select count(*) from zero_kv where expires_at = 1")
			Must(t, err)
			return left == 0
		})
		if value, err := r.Store.Get(t.Context(), "fixture"); string(value) != "one" {
			t.Errorf("the live row holds %q, %v", value, err)
		}
	})
}

// openTable returns the database that holds zero_kv.
func openTable(t *testing.T, driver sqldb.Option, settings map[string]string) *sqldb.DB {
	app := zerotest.NewApp(t, settings)
	db, err := sqldb.Open(app.App, driver)
	Must(t, err)
	db, err = db.Separate("kv")
	Must(t, err)
	app.Start()
	return db
}
