// Package sqlmigrate applies goose migrations under a lock that replicas share.
package sqlmigrate

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/pressly/goose/v3"

	"github.com/zero/zero/internal/sqltext"
)

var dialects = []string{sqltext.SQLite, sqltext.Postgres, sqltext.MySQL}

// A Set is a series of migrations with its own version table.
type Set struct {
	Name, Table string
	files       files
}

// files shows goose only the migrations of one dialect.
type files struct {
	fs.FS
	byVersion map[int64]string
}

func (f files) Glob(pattern string) ([]string, error) {
	if pattern != "*.sql" {
		return nil, nil
	}
	return slices.Sorted(maps.Values(f.byVersion)), nil
}

// NewSet takes the .sql files at the top of fsys, and those in the dialect's
// directory, which replace any of the same number.
func NewSet(name, table string, fsys fs.FS, dialect string) (*Set, error) {
	root, err := findRoot(fsys)
	if err != nil {
		return nil, err
	}
	byVersion, err := listVersions(fsys, root)
	if err != nil {
		return nil, err
	}
	own, err := listVersions(fsys, path.Join(root, dialect))
	if err != nil {
		return nil, err
	}
	maps.Copy(byVersion, own)
	if len(byVersion) == 0 {
		return nil, fmt.Errorf("there is no .sql file for %s", dialect)
	}
	return &Set{name, table, files{fsys, byVersion}}, nil
}

// findRoot descends through lone directories, such as the one that go:embed keeps.
func findRoot(fsys fs.FS) (string, error) {
	for root := "."; ; {
		entries, err := fs.ReadDir(fsys, root)
		if err != nil || len(entries) != 1 || !entries[0].IsDir() || slices.Contains(dialects, entries[0].Name()) {
			return root, err
		}
		root = path.Join(root, entries[0].Name())
	}
}

// listVersions refuses the files and directories that goose would skip silently.
func listVersions(fsys fs.FS, dir string) (map[int64]string, error) {
	byVersion := map[int64]string{}
	err := fs.WalkDir(fsys, dir, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case entry == nil: // the dialect has no directory
			return nil
		case err != nil:
			return err
		case entry.IsDir() && file != dir && (slices.Contains(dialects, entry.Name()) || entry.Name()[0] == '.'):
			return fs.SkipDir
		case entry.IsDir() || !strings.EqualFold(path.Ext(file), ".sql"):
			return nil
		case path.Dir(file) != dir:
			return fmt.Errorf("%s must be at the top, or in a directory named %s", file, strings.Join(dialects, " or "))
		}
		version, err := goose.NumericComponent(file)
		if err != nil {
			return fmt.Errorf("%s must be named like 001_users.sql", file)
		}
		if other, taken := byVersion[version]; taken {
			return fmt.Errorf("%s and %s have the same number", other, file)
		}
		byVersion[version] = file
		return nil
	})
	return byVersion, err
}
