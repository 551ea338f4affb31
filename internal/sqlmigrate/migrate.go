package sqlmigrate

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/database"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltext"
)

var gooseDialects = map[string]goose.Dialect{
	sqltext.SQLite: goose.DialectSQLite3, sqltext.Postgres: goose.DialectPostgres, sqltext.MySQL: goose.DialectMySQL,
}

// A State is how far a migration has come.
type State string

// The states.
const (
	Applied State = "applied"
	Pending State = "pending"
	Late    State = "late" // pending, though a higher number has been applied
)

// A Migration is one file of a set.
type Migration struct {
	Set, File string
	State     State
}

// A Migrator runs the sets of one database, on connections of its own that have
// no statement timeout.
type Migrator struct {
	Backend *sqldriver.Backend
	Sets    []*Set
	Log     *zap.Logger
	// AllowLate applies late migrations. LateKey is the variable that sets it.
	AllowLate bool
	LateKey   string
}

func (m *Migrator) open() *sql.DB {
	return sql.OpenDB(sqldriver.NewConnector(m.Backend, m.Backend.Connector).Enable())
}

// Status lists every migration. It takes no lock and writes nothing.
func (m *Migrator) Status(ctx context.Context) ([]Migration, error) {
	pool := m.open()
	defer pool.Close()
	var all []Migration
	for _, set := range m.Sets {
		applied, err := m.appliedVersions(ctx, pool, set)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", set.Table, err)
		}
		highest := slices.Max(append(applied, 0))
		for _, version := range slices.Sorted(maps.Keys(set.files.byVersion)) {
			state := Pending
			if slices.Contains(applied, version) {
				state = Applied
			} else if version < highest {
				state = Late
			}
			all = append(all, Migration{set.Name, set.files.byVersion[version], state})
		}
	}
	return all, nil
}

// appliedVersions does not ask goose's Provider, which would create the table.
func (m *Migrator) appliedVersions(ctx context.Context, pool *sql.DB, set *Set) ([]int64, error) {
	if file := m.Backend.File; file != nil && !file.Exists() {
		return nil, nil
	}
	var tables int
	if err := pool.QueryRowContext(ctx, m.Backend.TableExists, set.Table).Scan(&tables); err != nil || tables == 0 {
		return nil, err
	}
	store, err := database.NewStore(gooseDialects[m.Backend.Dialect], set.Table)
	if err != nil {
		return nil, err
	}
	rows, err := store.ListMigrations(ctx, pool)
	var versions []int64
	for _, row := range rows {
		versions = append(versions, row.Version)
	}
	return versions, err
}

// Unapplied lists the migrations that are pending or late.
func (m *Migrator) Unapplied(ctx context.Context) ([]Migration, error) {
	all, err := m.Status(ctx)
	return slices.DeleteFunc(all, func(each Migration) bool { return each.State == Applied }), err
}

// Up applies what is pending. If nothing is, it takes no lock.
func (m *Migrator) Up(ctx context.Context) error {
	unapplied, err := m.Unapplied(ctx)
	if err != nil || len(unapplied) == 0 {
		return err
	}
	for _, each := range unapplied {
		if each.State == Late && !m.AllowLate {
			return fmt.Errorf("migration %s has a lower number than one that is applied; renumber it, or set %s=true", each.File, m.LateKey)
		}
	}
	return m.withLock(ctx, func(ctx context.Context) error {
		pool := m.open()
		defer pool.Close()
		for _, set := range m.Sets {
			if err := m.apply(ctx, pool, set); err != nil {
				return err
			}
		}
		return nil
	})
}

// apply goes one file at a time, so that each is logged as it ends and any error can name it.
func (m *Migrator) apply(ctx context.Context, pool *sql.DB, set *Set) error {
	provider, err := goose.NewProvider(gooseDialects[m.Backend.Dialect], pool, set.files,
		goose.WithTableName(set.Table), goose.WithDisableGlobalRegistry(true), goose.WithAllowOutofOrder(m.AllowLate))
	if err != nil {
		return err
	}
	applied, err := m.appliedVersions(ctx, pool, set)
	if err != nil {
		return err
	}
	for _, source := range provider.ListSources() {
		if slices.Contains(applied, source.Version) {
			continue
		}
		result, err := provider.UpByOne(ctx)
		if partial, ok := errors.AsType[*goose.PartialError](err); ok {
			err = partial.Err
		}
		if err != nil {
			return fmt.Errorf("migration %s: %w", source.Path, err)
		}
		m.Log.Info("applied a migration", zap.String("set", set.Name), zap.String("file", source.Path), zap.Duration("took", result.Duration))
	}
	return nil
}
