package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"text/tabwriter"

	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqlmigrate"
)

const (
	migrateCommand = "migrate"
	appMigrations  = "app"
)

// AddMigrations is for a package that keeps tables of its own. Its migrations are
// laid out as for [Migrations], and run before the app's, under the same lock.
// Their versions are kept in the table zero_<name>_version. Call it before the app starts.
func (db *DB) AddMigrations(name string, fsys fs.FS) error {
	if !validName.MatchString(name) || name == appMigrations {
		return fmt.Errorf("sqldb: the name of a set of migrations %s, and not %s", nameRule, appMigrations)
	}
	if err := db.addMigrations(name, "zero_"+name+"_version", fsys); err != nil {
		return fmt.Errorf("sqldb: %w", err)
	}
	return nil
}

func (db *DB) addMigrations(name, table string, fsys fs.FS) error {
	sets := db.migrator.Sets
	if db.starting.Load() || fsys == nil || slices.ContainsFunc(sets, func(set *sqlmigrate.Set) bool { return set.Name == name }) {
		return fmt.Errorf("the %s migrations must be given once, before the app starts", name)
	}
	set, err := sqlmigrate.NewSet(name, table, fsys, db.Dialect())
	if err != nil {
		return fmt.Errorf("the %s migrations: %w", name, err)
	}
	// A command makes Run read the program's arguments, so an app with no migrations gets none.
	if !db.group.hasCommand {
		if err := db.app.AddCommand(migrateCommand, "apply the SQL migrations; \"migrate status\" only lists them", db.group.runMigrate); err != nil {
			return err
		}
		db.group.hasCommand = true
	}
	at := len(sets)
	if at > 0 && sets[at-1].Name == appMigrations {
		at--
	}
	db.migrator.Sets = slices.Insert(sets, at, set)
	return nil
}

func (db *DB) migrateAtStart(ctx context.Context) error {
	if db.settings.migrate {
		return db.migrator.Up(ctx)
	}
	unapplied, err := db.migrator.Unapplied(ctx)
	if err != nil { // the app's user may have no right to the version tables
		db.log.Warn("cannot tell which migrations are applied", zap.Error(err))
	}
	for _, each := range unapplied {
		db.log.Warn("a migration is not applied", zap.String("set", each.Set), zap.String("file", each.File))
	}
	return nil
}

func (g *group) runMigrate(job *zero.Job, args []string) error {
	onlyStatus := slices.Equal(args, []string{"status"})
	if len(args) > 0 && !onlyStatus {
		return errors.New(`sqldb: the commands are "migrate" and "migrate status"`)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "DATABASE\tSET\tFILE\tSTATE")
	for _, db := range g.databases {
		if err := db.runMigrate(job, onlyStatus, table); err != nil {
			return fmt.Errorf("%s: %w", db.name, err)
		}
	}
	return table.Flush()
}

func (db *DB) runMigrate(ctx context.Context, onlyStatus bool, table io.Writer) error {
	if len(db.migrator.Sets) == 0 {
		return nil
	}
	if !onlyStatus || db.connector.Backend.File == nil { // connecting would create a file
		if err := db.waitForDatabase(ctx); err != nil {
			return err
		}
	}
	if !onlyStatus {
		if err := db.migrator.Up(ctx); err != nil {
			return err
		}
	}
	all, err := db.migrator.Status(ctx)
	for _, each := range all {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", db.name, each.Set, each.File, each.State)
	}
	return err
}
