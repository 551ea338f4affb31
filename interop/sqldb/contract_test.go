// Package sqldb_test runs sqldb against real PostgreSQL, PgBouncer and MariaDB.
package sqldb_test

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/mysql"
	"github.com/zero/zero/sqldb/postgres"
	"github.com/zero/zero/zerotest"
)

func TestMain(m *testing.M) {
	if os.Getenv(serveKey) != "" {
		serveWrites()
	}
	m.Run()
}

// A server makes databases of one backend.
type server struct {
	driver  sqldb.Option
	url     func(database string) string
	initial string // a database that exists
}

var databases atomic.Int32

func (s server) newDatabase(t *testing.T) map[string]string {
	name := fmt.Sprint("test", databases.Add(1))
	_, db := start(t, map[string]string{"DB_URL": s.url(s.initial)}, s.driver)
	_, err := db.ExecContext(t.Context(), "create database "+name)
	require.NoError(t, err)
	return map[string]string{"DB_URL": s.url(name)}
}

func open(t *testing.T, settings map[string]string, opts ...sqldb.Option) (*zerotest.App, *sqldb.DB) {
	app := zerotest.NewApp(t, settings)
	db, err := sqldb.Open(app.App, opts...)
	require.NoError(t, err)
	return app, db
}

func start(t *testing.T, settings map[string]string, opts ...sqldb.Option) (*zerotest.App, *sqldb.DB) {
	app, db := open(t, settings, opts...)
	app.Start()
	return app, db
}

func postgresAt(p *testserver.Process) server {
	return server{postgres.Driver(), func(database string) string { return testserver.PostgresURL(p, database) }, "postgres"}
}

func (s server) check(t *testing.T) {
	sqltest.Run(t, sqltest.Backend{Driver: s.driver, NewDatabase: s.newDatabase})
	t.Run("a wrong password fails at once", s.checkWrongPassword)
	t.Run("a write with no answer is not repeated", s.checkUnansweredWrite)
	t.Run("GORM", s.checkGORM)
	t.Run("sqlc", s.checkSQLC)
}

// The servers' own zones and modes are set to differ from what sqldb promises.

func TestPostgres(t *testing.T) {
	t.Parallel()
	direct := servertest.CloseAtEnd(t)(testserver.StartPostgres("-c", "timezone=Asia/Tokyo", "-c", "deadlock_timeout=50ms", "-c", "fsync=off"))
	pooled := servertest.CloseAtEnd(t)(testserver.StartPgBouncer(direct))
	t.Run("direct", postgresAt(direct).check)
	t.Run("PgBouncer", postgresAt(pooled).check)
	t.Run("listen", func(t *testing.T) { checkListen(t, postgresAt(direct), postgresAt(pooled)) })
	t.Run("a commit with no answer", postgresAt(direct).checkUnansweredCommit)
	t.Run("a lost migration lock", postgresAt(direct).checkLostLock)
	t.Run("a cancelled statement ends", postgresAt(direct).checkCancelledStatementEnds)
	t.Run("a read-only server", postgresAt(direct).checkReadOnlyServer)
	t.Run("a silent connection is replaced", postgresAt(direct).checkSilentConnection)
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	p := servertest.CloseAtEnd(t)(testserver.StartMariaDB("--default-time-zone=+09:00", "--sql-mode=", "--innodb-flush-log-at-trx-commit=0"))
	s := server{mysql.Driver(), func(database string) string { return testserver.MariaDBURL(p, database) }, "zero"}
	s.check(t)
	t.Run("a cancelled statement ends", s.checkCancelledStatementEnds)
	t.Run("a read-only server", s.checkReadOnlyServer)
}
