package sqltest

import (
	"context"
	"database/sql"
	"net/http"
	"reflect"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

var queryTests = map[string]func(*fixture){
	"values come back alike": func(f *fixture) {
		ctx := f.Context()
		seen := time.Date(2024, 3, 1, 1, 2, 3, 456789999, time.FixedZone("east", 9*3600))
		f.exec(ctx, "insert into users (id, name, is_admin, seen_at, photo) values (?, ?, ?, ?, ?)", 1<<40, "Zoë 🙂 '?\\", true, &seen, []byte{0, 255})
		f.ok(f.insert(ctx, 1))
		inUTC := time.Date(2024, 2, 29, 16, 2, 3, 456789000, time.UTC)
		want := []*user{{ID: 1, Name: "user1"}, {1 << 40, "Zoë 🙂 '?\\", true, &inUTC, []byte{0, 255}}}
		got, err := sqldb.All[*user](ctx, f.db, "select id, name, is_admin, seen_at, photo from users order by id")
		if err != nil || !reflect.DeepEqual(got, want) {
			f.Fatalf("got %+v, %v", got, err)
		}
		_, err = sqldb.One[int64](ctx, f.db, f.sql("select id from users where seen_at = ? and seen_at > ?"), seen.In(time.FixedZone("west", -3600)), seen.Truncate(time.Second))
		f.ok(err)
	},
	"an update counts the rows it matched": func(f *fixture) {
		f.ok(f.insert(f.Context(), 1))
		result, err := f.db.ExecContext(f.Context(), "update users set score = 0")
		f.ok(err)
		if n, err := result.RowsAffected(); n != 1 {
			f.Fatal(n, err)
		}
	},
	"One wants one row that fits": func(f *fixture) {
		ctx := f.Context()
		one := func(query string) error { _, err := sqldb.One[user](ctx, f.db, query); return err }
		f.wantError(one("select id from users"), sql.ErrNoRows)
		f.ok(f.insert(ctx, 1))
		f.wantText(one("select id, score from users"), `no field for the column "score"`)
		f.wantText(one("select id, id from users"), "two columns")
		f.ok(f.insert(ctx, 2))
		f.wantError(one("select id from users"), sqldb.ErrTooManyRows)
	},
	"leaving Each frees its connection": func(f *fixture) {
		f.ok(f.insert(f.Context(), 1))
		f.ok(f.insert(f.Context(), 2))
		for id, err := range sqldb.Each[int](f.Context(), f.db, "select id from users order by id") {
			if id != 1 || err != nil {
				f.Fatal(id, err)
			}
			break
		}
		if used := f.db.SQL().Stats().InUse; used != 0 {
			f.Fatalf("%d connections are in use", used)
		}
	},
	"foreign keys hold": func(f *fixture) {
		err := f.try(f.Context(), "insert into notes values (7)")
		if err == nil || !strings.Contains(strings.ToLower(err.Error()), "foreign key") {
			f.Fatal(err)
		}
	},
	"errors get a status and quote no value": func(f *fixture) {
		const secret = "hunter2"
		f.exec(f.Context(), "insert into users (id, name) values (1, ?)", secret)
		badValue := map[string]string{
			sqltext.SQLite:   "select json_extract('{}', name) from users",
			sqltext.Postgres: "select name::int from users",
			sqltext.MySQL:    "update users set score = name",
		}[f.db.Dialect()]
		query := func(query string, args ...any) zero.Handler {
			return func(ctx *zero.Context) error {
				_, err := sqldb.One[int](ctx, f.db, f.sql(query), args...)
				return err
			}
		}
		cases := []struct {
			path    string
			status  int
			handler zero.Handler
		}{
			{"/missing", http.StatusNotFound, query("select id from users where id = 2")},
			{"/conflict", http.StatusConflict, query("insert into users (id, name) values (2, ?) returning id", secret)},
			{"/scan", http.StatusInternalServerError, query("select name from users")},
			{"/value", http.StatusInternalServerError, query(badValue)},
			{"/argument", http.StatusInternalServerError, query("select id from users where id = ?", struct{ S string }{secret})},
		}
		for _, c := range cases {
			f.app.Get(c.path, c.handler)
		}
		for _, c := range cases {
			if got := f.app.Call(http.MethodGet, c.path, nil); got.Status != c.status || strings.Contains(got.Body+f.app.Logs(), secret) {
				f.Errorf("%s answered %d %s", c.path, got.Status, got.Body)
			}
		}
		const series = `app_sql_response_count{database="sql",operation="insert",status="error"} 1`
		if metrics := f.app.Call(http.MethodGet, "/metrics", nil).Body; !strings.Contains(metrics, series) {
			f.Errorf("the metrics lack %s", series)
		}
	},
	"a program's own Scan logs no value": func(f *fixture) {
		f.app.Get("/scan", func(ctx *zero.Context) error {
			err := f.db.QueryRowContext(ctx, "select 'hunter2' as pin").Scan(new(int))
			ctx.Logger().Sugar().Warnf("as text: %v", err)
			return err
		})
		f.app.Call(http.MethodGet, "/scan", nil)
		if logs := f.app.Logs(); strings.Contains(logs, "hunter2") || strings.Count(logs, "pin") < 2 {
			f.Errorf("want the column and not its value in %s", logs)
		}
	},
	"a slow statement times out": func(f *fixture) {
		slow := map[string]string{
			sqltext.SQLite:   "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n",
			sqltext.Postgres: "select 1 from pg_sleep(60)",
			sqltext.MySQL:    "select sleep(60)",
		}[f.db.Dialect()]
		_, err := sqldb.One[int](sqldb.WithStatementTimeout(f.Context(), 50*time.Millisecond), f.db, slow)
		f.wantError(err, context.DeadlineExceeded)
		f.wantUsers()
	},
	"endless rows end with their context": func(f *fixture) {
		endless := "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
		if f.db.Dialect() == sqltext.MySQL {
			endless = "select seq from seq_1_to_4000000000"
		}
		ctx, cancel := context.WithCancel(f.Context())
		time.AfterFunc(50*time.Millisecond, cancel)
		_, err := sqldb.All[int](ctx, f.db, endless)
		f.wantError(err, context.Canceled)
		f.wantUsers()
	},
	"cached statements outlive a change of schema": func(f *fixture) {
		ctx := f.Context()
		f.exec(ctx, "create table changing (id integer)")
		f.exec(ctx, "insert into changing values (1)")
		for _, change := range []struct{ statement, name string }{{"update changing set id = 1", ""}, {"alter table changing add name varchar(9) default 'new'", "new"}} {
			f.exec(ctx, change.statement)
			got, err := sqldb.One[user](ctx, f.db, f.sql("select * from changing where id = ?"), 1)
			if err != nil || got.Name != change.name {
				f.Fatal(got, err)
			}
		}
	},
	"64 writers all succeed": func(f *fixture) {
		f.ok(f.insert(f.Context(), 0))
		add, err := f.db.PrepareContext(f.Context(), f.sql("update users set score = score + ? where id = 0"))
		f.ok(err)
		defer add.Close()
		var writers errgroup.Group
		for i := range 64 {
			writers.Go(func() error {
				if _, err := add.ExecContext(f.Context(), 1); err != nil {
					return err
				}
				return f.db.Tx(f.Context(), func(ctx context.Context) error {
					if _, err := sqldb.One[int](ctx, f.db, "select count(*) from users"); err != nil {
						return err
					}
					return f.insert(ctx, i+1)
				})
			})
		}
		f.ok(writers.Wait())
		f.wantRows("select count(*) + max(score) from users", 65+64)
	},
}
