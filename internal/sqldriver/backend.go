// Package sqldriver is what sqldb's dialects share: the description of a backend,
// and a database/sql/driver wrapper that translates, redacts, times and traces.
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io/fs"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
)

// ConnectTimeout bounds the opening of one connection to a server.
const ConnectTimeout = 5 * time.Second

// Options are what sqldb.Open is given.
type Options struct {
	Drivers    []Driver
	Migrations []fs.FS
	Prefix     string // of every environment variable, with its underscore
}

// A Driver is a dialect that the program lists.
type Driver struct {
	Names   []string // the dialect, and then other values of DB_DIALECT that pick it
	EnvVars []string // those that show an intent to use it
	// Open reads the settings, and records their errors in the reader. It does not connect.
	Open func(settings *config.Reader, log *zap.Logger, prefix string) *Backend
}

// A Backend is one configured database.
type Backend struct {
	Dialect   string
	Connector driver.Connector
	// Classify explains an error that the database itself gave, in words that quote
	// no value. For any other error, the text is empty.
	Classify func(error) (kind Kind, text string)
	// TableExists is a query that counts the tables named by its argument.
	TableExists string
	// TryLock is a query that reports whether it took the migration lock. It runs in
	// a transaction on LockConnector, and the lock must end with the connection.
	TryLock       string
	LockConnector driver.Connector

	// Listen is nil if the database has no notifications.
	Listen func(ctx context.Context, channel string, notify func(payload string)) error
	// File is nil for a server.
	File *File
}

// A File is a database that is embedded, and has one writer at a time.
type File struct {
	Exists func() bool
	// Sibling returns the backend of another file beside this one.
	Sibling func(name string) *Backend
	// ReadOnly and ReadWrite are statements that switch a connection's mode.
	ReadOnly, ReadWrite string
}

// Listen opens a connection outside the pool, and calls notify for each NOTIFY on
// channel, and once with "" when it has begun to listen. It returns when ctx ends
// or the connection breaks. Its error is [errors.ErrUnsupported] unless pool, which
// must be sqldb's, is connected to PostgreSQL with no pooler in between.
func Listen(ctx context.Context, pool *sql.DB, channel string, notify func(payload string)) error {
	backend := pool.Driver().(*Connector).Backend
	if backend.Listen == nil {
		return errors.ErrUnsupported
	}
	err := backend.Listen(ctx, channel, notify)
	if errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return backend.translateConnect(ctx, err)
}
