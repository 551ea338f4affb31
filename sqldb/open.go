// Package sqldb gives an app a SQL database: SQLite, PostgreSQL or MySQL, picked
// and set up by environment variables, with transactions that travel in the
// context, migrations, a health check, metrics and spans.
//
//	db, err := sqldb.Open(app, sqlite.Driver(), postgres.Driver(), sqldb.Migrations(migrations))
//	user, err := sqldb.One[User](ctx, db, "select id, name from users where id = $1", id)
package sqldb

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/backend"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqlmigrate"
)

// An Option is a driver, such as sqlite.Driver(), or changes how [Open] works.
type Option func(*sqldriver.Options)

// Migrations gives the app's migrations: goose's .sql files, at the top of fsys or
// of its only directory. A file in a directory named sqlite, postgres or mysql is
// for that dialect alone, and replaces a common one of the same number.
func Migrations(fsys fs.FS) Option {
	return func(o *sqldriver.Options) { o.Migrations = append(o.Migrations, fsys) }
}

// Prefix opens another database, whose environment variables all start with prefix
// and an underscore: Prefix("REPORTS") reads REPORTS_DB_HOST.
func Prefix(prefix string) Option {
	return func(o *sqldriver.Options) { o.Prefix = strings.ToUpper(strings.TrimSuffix(prefix, "_")) + "_" }
}

// validName fits an environment variable, a file name and a table name.
var validName = regexp.MustCompile(`^[a-z][a-z0-9_]{0,31}$`)

const nameRule = "must be up to 32 letters, digits and underscores, starting with a letter"

type settings struct {
	prefix           string
	maxConnections   int
	statementTimeout time.Duration
	startTimeout     time.Duration
	migrate          bool
	allowLate        bool
}

const lateKey = "DB_MIGRATE_OUT_OF_ORDER"

func readSettings(r *config.Reader, prefix string) settings {
	return settings{
		prefix:           prefix,
		maxConnections:   r.Int(prefix+"DB_MAX_CONNECTIONS", 16, 1, math.MaxInt),
		statementTimeout: r.Millis(prefix+"DB_STATEMENT_TIMEOUT_MS", 30*time.Second, 0),
		startTimeout:     r.Millis(prefix+"DB_START_TIMEOUT_MS", 30*time.Second, 0),
		migrate:          r.Bool(prefix+"DB_MIGRATE", true),
		allowLate:        r.Bool(prefix+lateKey, false),
	}
}

// Open checks the settings and adds the database to app. DB_DIALECT picks among
// the drivers, and the first is the default. The database connects and migrates
// when the app starts, and closes when it stops.
func Open(app *zero.App, opts ...Option) (*DB, error) {
	var options sqldriver.Options
	for _, opt := range opts {
		opt(&options)
	}
	db, err := open(app, options)
	if err != nil {
		return nil, fmt.Errorf("sqldb: %w", err)
	}
	return db, nil
}

func open(app *zero.App, options sqldriver.Options) (*DB, error) {
	name := "sql"
	if options.Prefix != "" {
		suffix := strings.ToLower(strings.TrimSuffix(options.Prefix, "_"))
		if !validName.MatchString(suffix) {
			return nil, errors.New("a prefix " + nameRule)
		}
		name += "-" + suffix
	}
	driver, err := pickDriver(app.Config, options)
	if err != nil {
		return nil, err
	}
	reader := app.Config.Reader()
	s, database := readSettings(reader, options.Prefix), driver.Open(reader, app.Logger, options.Prefix)
	if err := reader.Err(); err != nil {
		return nil, err
	}
	db, err := newDB(app, name, database, s)
	if err != nil {
		return nil, err
	}
	for _, fsys := range options.Migrations {
		if err := db.addMigrations(appMigrations, "goose_db_version", fsys); err != nil {
			return nil, err
		}
	}
	return db, nil
}

func pickDriver(cfg *config.Config, options sqldriver.Options) (sqldriver.Driver, error) {
	choices := make([]backend.Choice, len(options.Drivers))
	for i, driver := range options.Drivers {
		choices[i].Names = driver.Names
		for _, key := range driver.EnvVars {
			choices[i].EnvVars = append(choices[i].EnvVars, options.Prefix+key)
		}
	}
	picked, err := backend.Pick(cfg, options.Prefix+"DB_DIALECT", choices)
	if err != nil {
		return sqldriver.Driver{}, err
	}
	return options.Drivers[picked], nil
}

func newDB(app *zero.App, name string, database *sqldriver.Backend, s settings) (*DB, error) {
	group, err := groupOf(app)
	if err != nil {
		return nil, err
	}
	log := app.Logger.With(zap.String("database", name))
	db := &DB{
		app: app, group: group, name: name, settings: s, log: log,
		connector: sqldriver.NewConnector(database, database.Connector),
		migrator:  sqlmigrate.Migrator{Backend: database, Log: log, AllowLate: s.allowLate, LateKey: s.prefix + lateKey},
	}
	if err := app.AddComponent(name, component{db}); err != nil {
		return nil, err
	}
	db.connector.Timeout = s.statementTimeout
	db.connector.Transaction = db.bindingOf
	db.connector.Observer = sqldriver.NewObserver(database.Dialect, app.TracerProvider().Tracer("github.com/zero/zero/sqldb"),
		group.MustCurryWith(prometheus.Labels{"database": name}))

	db.pool = sql.OpenDB(db.connector)
	db.pool.SetMaxOpenConns(s.maxConnections)
	db.pool.SetMaxIdleConns(s.maxConnections)
	db.pool.SetConnMaxLifetime(30 * time.Minute) // so that connections follow a change of address
	db.probe = sql.OpenDB(sqldriver.NewConnector(database, database.Connector).Enable())
	db.probe.SetMaxOpenConns(1)
	app.OnShutdown(db.closeUnlessStarted)
	group.databases = append(group.databases, db)
	return db, app.Metrics.Register(collectors.NewDBStatsCollector(db.pool, name))
}

// Separate opens a database for tables that take no part in db's transactions,
// and must not wait for them. On a server it is the same database, through another
// pool of the same size. On SQLite, which has one writer at a time, it is another
// file: app.db gets app.<name>.db beside it. Call it before the app starts.
func (db *DB) Separate(name string) (*DB, error) {
	if !validName.MatchString(name) {
		return nil, errors.New("sqldb: the name of a separate database " + nameRule)
	}
	database := db.connector.Backend
	if database.File != nil {
		database = database.File.Sibling(name)
	}
	return newDB(db.app, db.name+"."+name, database, db.settings)
}
