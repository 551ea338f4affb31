package sqlkv_test

import (
	"path/filepath"
	"testing"

	"go.uber.org/goleak"

	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/sqldb/sqlite"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSQLiteKeepsTheContract(t *testing.T) {
	kvtest.RunSQL(t, sqlite.Driver(), map[string]string{"SQLITE_PATH": filepath.Join(t.TempDir(), "app.db")})
}
