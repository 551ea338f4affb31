// Package sqltest is the contract that sqldb keeps on every backend.
package sqltest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/zerotest"
)

// A Backend is a database system under test.
type Backend struct {
	Driver sqldb.Option
	// NewDatabase returns the settings of a new, empty database.
	NewDatabase func(t *testing.T) map[string]string
}

// Run checks the whole contract.
func Run(t *testing.T, b Backend) {
	settings := b.NewDatabase(t)
	for _, tests := range []map[string]func(*fixture){queryTests, txTests, waitTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				f := b.open(t, settings, schema)
				f.app.Start()
				f.exec(t.Context(), "delete from notes")
				f.exec(t.Context(), "delete from users")
				test(f)
			})
		}
	}
	for name, test := range migrationTests {
		t.Run(name, func(t *testing.T) { test(t, b, b.NewDatabase(t)) })
	}
}

// Files returns migrations, given each file's name and then its statements.
func Files(namesAndStatements ...string) fstest.MapFS {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(namesAndStatements, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte("-- +goose Up\n" + pair[1] + "\n")}
	}
	return files
}

const usersTable = "create table users (id bigint primary key, name varchar(100) not null unique, is_admin boolean not null default false, seen_at %s, photo %s, score integer not null default 0);"

var schema = Files(
	"migrations/001_users.sql", fmt.Sprintf(usersTable, "datetime(6)", "blob"),
	"migrations/sqlite/001_users.sql", fmt.Sprintf(usersTable, "datetime", "blob"),
	"migrations/postgres/001_users.sql", fmt.Sprintf(usersTable, "timestamptz", "bytea"),
	"migrations/002_notes.sql", "create table notes (user_id bigint not null, foreign key (user_id) references users (id));",
)

type user struct {
	ID      int64
	Name    string
	IsAdmin bool
	Seen    *time.Time `db:"seen_at"`
	Photo   []byte
}

type fixture struct {
	*testing.T
	app *zerotest.App
	db  *sqldb.DB
}

// open returns an app that has not started. The pairs in more are added to settings.
func (b Backend) open(t *testing.T, settings map[string]string, migrations fs.FS, more ...string) *fixture {
	t.Helper()
	settings = maps.Clone(settings)
	for pair := range slices.Chunk(more, 2) {
		settings[pair[0]] = pair[1]
	}
	f := &fixture{T: t, app: zerotest.NewApp(t, settings)}
	var err error
	f.db, err = sqldb.Open(f.app.App, b.Driver, sqldb.Migrations(migrations))
	f.ok(err)
	return f
}

func (f *fixture) sql(statement string) string { return sqltext.Rebind(f.db.Dialect(), statement) }

func (f *fixture) try(ctx context.Context, statement string, args ...any) error {
	_, err := f.db.ExecContext(ctx, f.sql(statement), args...)
	return err
}

func (f *fixture) exec(ctx context.Context, statement string, args ...any) {
	f.Helper()
	f.ok(f.try(ctx, statement, args...))
}

func (f *fixture) insert(ctx context.Context, id int) error {
	return f.try(ctx, "insert into users (id, name) values (?, ?)", id, fmt.Sprint("user", id))
}

func (f *fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) wantError(err, target error) {
	f.Helper()
	if !errors.Is(err, target) {
		f.Fatalf("got the error %v, want %v", err, target)
	}
}

func (f *fixture) wantText(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Fatalf("got the error %v, want one with %q", err, text)
	}
}

func (f *fixture) wantRows(query string, want ...int) {
	f.Helper()
	got, err := sqldb.All[int](f.Context(), f.db, query)
	if err != nil || !slices.Equal(got, want) {
		f.Fatalf("%s gave %v, %v; want %v", query, got, err, want)
	}
}

func (f *fixture) wantUsers(ids ...int) {
	f.Helper()
	f.wantRows("select id from users order by id", ids...)
}
