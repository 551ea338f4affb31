package sqlite_test

import (
	"path/filepath"
	"testing"

	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/sqldb/sqlite"
)

func TestContract(t *testing.T) {
	sqltest.Run(t, sqltest.Backend{Driver: sqlite.Driver(), NewDatabase: func(t *testing.T) map[string]string {
		return map[string]string{"SQLITE_PATH": filepath.Join(t.TempDir(), "odd ?#% name", "app.db")}
	}})
}
