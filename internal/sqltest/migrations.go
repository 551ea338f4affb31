package sqltest

import (
	"context"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

const createRuns = "create table runs (n integer);"

func (f *fixture) start() error { return f.app.App.Start(f.Context()) }

var migrationTests = map[string]func(*testing.T, Backend, map[string]string){
	"ten replicas apply each migration once": func(t *testing.T, b Backend, settings map[string]string) {
		files := Files(
			"1_runs.sql", createRuns,
			"2_first.sql", "insert into runs values (2);",
			"postgres/2_first.sql", "insert into runs select 2 from pg_sleep(0.5);", // until the others wait
			"postgres/3_index.sql", "-- +goose NO TRANSACTION\ncreate index concurrently runs_n on runs (n);",
			"4_second.sql", "insert into runs select n from feature;",
		)
		var replicas errgroup.Group
		var all []*fixture
		for range 10 {
			f := b.open(t, settings, files)
			f.ok(f.db.AddMigrations("feature", Files("1_feature.sql", "create table feature (n integer);\ninsert into feature values (4);")))
			all = append(all, f)
		}
		for _, f := range all {
			replicas.Go(f.start)
		}
		f := all[0]
		f.ok(replicas.Wait())
		f.wantRows("select n from runs order by n", 2, 4)
		f.wantRows("select version_id from zero_feature_version order by id", 0, 1)
		if f.db.Dialect() == sqltext.Postgres {
			f.wantRows("select count(*) from pg_index where indexrelid = 'runs_n'::regclass and indisvalid", 1)
		}
	},
	"a failed or late migration stops start-up": func(t *testing.T, b Backend, settings map[string]string) {
		f := b.open(t, settings, Files("1_runs.sql", createRuns, "3_broken.sql", "insert into runs values (3);\ninsert into absent values (1);"))
		err := f.start()
		f.wantText(err, "3_broken.sql")
		f.wantText(err, "absent")

		b.open(t, settings, Files("1_runs.sql", createRuns, "3_fixed.sql", "insert into runs values (3);")).app.Start()
		late := Files("1_runs.sql", createRuns, "2_late.sql", "insert into runs values (2);", "3_fixed.sql", "insert into runs values (3);")
		f.wantText(b.open(t, settings, late).start(), "2_late.sql")
		f = b.open(t, settings, late, "DB_MIGRATE", "false")
		f.app.Start()
		f.wantRows("select n from runs", 3)
		b.open(t, settings, late, "DB_MIGRATE_OUT_OF_ORDER", "true").app.Start()
		f.wantRows("select n from runs order by n", 2, 3)
	},
	"migrations have no statement timeout": func(t *testing.T, b Backend, settings map[string]string) {
		b.open(t, settings, Files(
			"sqlite/1_slow.sql", "create table slow as with recursive n(i) as (select 1 union all select i + 1 from n limit 10000) select i from n;",
			"postgres/1_slow.sql", "select pg_sleep(0.05);",
			"mysql/1_slow.sql", "do sleep(0.05);",
		), "DB_STATEMENT_TIMEOUT_MS", "1").app.Start()
	},
	"a separate database neither joins nor waits": func(t *testing.T, b Backend, settings map[string]string) {
		f := b.open(t, settings, schema, "DB_MAX_CONNECTIONS", "1")
		separate, err := f.db.Separate("cache")
		f.ok(err)
		f.ok(separate.AddMigrations("cache", Files("1_runs.sql", createRuns)))
		f.app.Start()
		f.wantError(f.db.Tx(t.Context(), f.insertThen(1, func(ctx context.Context) error {
			f.ok(separate.Tx(ctx, func(ctx context.Context) error {
				f.ok(f.insert(ctx, 2))
				_, err := separate.ExecContext(ctx, "insert into runs values (1)")
				return err
			}))
			return errUndo
		})), errUndo)
		f.wantUsers()
		_, err = sqldb.One[int](t.Context(), separate, "select n from runs")
		f.ok(err)
	},
}
