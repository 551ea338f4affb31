// Package sqlite is sqldb's driver for SQLite, in pure Go.
package sqlite

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.uber.org/zap"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

const (
	// A transaction takes the write lock as it begins, since one that asks later fails without waiting.
	lockParams = "_txlock=immediate"
	params     = lockParams + "&_busy_timeout=30000&_foreign_keys=on&_journal_mode=wal&_synchronous=full&_time_format=sqlite&_timezone=UTC"
)

// Driver lists SQLite, as DB_DIALECT=sqlite. The database is the file SQLITE_PATH,
// with foreign keys, WAL, durable commits and a busy timeout on.
func Driver() sqldb.Option {
	return func(o *sqldriver.Options) {
		o.Drivers = append(o.Drivers, sqldriver.Driver{Names: []string{sqltext.SQLite, "sqlite3"}, EnvVars: []string{"SQLITE_PATH"}, Open: open})
	}
}

func open(settings *config.Reader, _ *zap.Logger, prefix string) *sqldriver.Backend {
	name := "app"
	if prefix != "" {
		name = strings.ToLower(strings.TrimSuffix(prefix, "_"))
	}
	path := settings.String(prefix+"SQLITE_PATH", "./data/"+name+".db")
	absolute, err := filepath.Abs(path)
	if err != nil || path == ":memory:" || strings.HasPrefix(path, "file:") { // each connection would have its own memory
		settings.Fail(prefix+"SQLITE_PATH", "must be the path of a file")
	}
	return newBackend(absolute)
}

func newBackend(path string) *sqldriver.Backend {
	return &sqldriver.Backend{
		Dialect:       sqltext.SQLite,
		Connector:     connector{path, params},
		Classify:      classify,
		TableExists:   "select count(*) from sqlite_master where type = 'table' and name = ?",
		LockConnector: connector{path + "-migrate", lockParams},
		TryLock:       "select true", // beginning the transaction took it
		File: &sqldriver.File{
			Exists: func() bool {
				_, err := os.Stat(path)
				return !errors.Is(err, os.ErrNotExist)
			},
			Sibling: func(name string) *sqldriver.Backend {
				extension := filepath.Ext(path)
				return newBackend(strings.TrimSuffix(path, extension) + "." + name + extension)
			},
			ReadOnly:  "pragma query_only = on",
			ReadWrite: "pragma query_only = off",
		},
	}
}

type connector struct{ path, params string }

func (c connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	if err := os.MkdirAll(filepath.Dir(c.path), 0o750); err != nil {
		return nil, err
	}
	address := url.URL{Path: filepath.ToSlash(c.path)}
	inner, err := sqlite.NewConnector("file:" + address.EscapedPath() + "?" + c.params)
	if err != nil {
		return nil, err
	}
	return inner.Connect(ctx)
}

// aboutSchema matches the messages that name only parts of the schema or the
// statement. Others, such as those of JSON paths and triggers, can quote a value.
var aboutSchema = regexp.MustCompile(`^[\w ]+: ((UNIQUE|NOT NULL|CHECK|FOREIGN KEY) constraint failed|no such (table|column|function|index|savepoint)|near "\w*": syntax error|incomplete input|ambiguous column name|duplicate column name|(table|index) \S+ (already exists|has ))`)

func classify(err error) (sqldriver.Kind, string) {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return sqldriver.Other, ""
	}
	code := failure.Code()
	primary := code & 0xff
	text := fmt.Sprintf("%s, code %d", sqlite.ErrorCodeString[primary], code)
	if code != sqlite3.SQLITE_CONSTRAINT_TRIGGER && aboutSchema.MatchString(failure.Error()) {
		text = failure.Error()
	}
	switch {
	case code == sqlite3.SQLITE_CONSTRAINT_UNIQUE, code == sqlite3.SQLITE_CONSTRAINT_PRIMARYKEY, code == sqlite3.SQLITE_CONSTRAINT_ROWID:
		return sqldriver.Conflict, text
	case code == sqlite3.SQLITE_CONSTRAINT_FOREIGNKEY,
		code == sqlite3.SQLITE_CONSTRAINT_TRIGGER && strings.Contains(failure.Error(), "FOREIGN KEY constraint failed"): // on delete restrict
		return sqldriver.ForeignKey, text
	case code == sqlite3.SQLITE_CONSTRAINT_CHECK:
		return sqldriver.BadValue, text
	case primary == sqlite3.SQLITE_BUSY:
		return sqldriver.Locked, text
	case primary == sqlite3.SQLITE_IOERR, primary == sqlite3.SQLITE_FULL:
		return sqldriver.Down, text
	}
	return sqldriver.Other, text
}
