package sqlqueue_test

import (
	"path/filepath"
	"testing"

	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/sqlqueuetest"
	"github.com/zero/zero/sqldb/sqlite"
)

func newFile(t *testing.T) sqlqueuetest.Database {
	return sqlqueuetest.Database{Driver: sqlite.Driver(), Settings: map[string]string{"SQLITE_PATH": filepath.Join(t.TempDir(), "app.db")}}
}

func TestContract(t *testing.T) {
	t.Parallel()
	pubsubtest.Run(t, newFile(t).Target())
}

func TestSQLRules(t *testing.T) {
	t.Parallel()
	sqlqueuetest.Run(t, newFile(t))
}
