//go:build linux

package pubsub

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/sqlqueuetest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/nats"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/mysql"
	"github.com/zero/zero/sqldb/postgres"
	"github.com/zero/zero/sqldb/sqlite"
)

func checkSQL(t *testing.T, driver sqldb.Option, url string) {
	d := sqlqueuetest.Database{Driver: driver, Settings: map[string]string{"DB_URL": url}}
	pubsubtest.ExpectDelivery(t, d.Target()) // migrates, so that waiters for the lock do not fill PgBouncer's pool
	pubsubtest.Run(t, d.Target())
	sqlqueuetest.Run(t, d)
}

func TestSQLOnPostgres(t *testing.T) {
	t.Parallel()
	p := servertest.CloseAtEnd(t)(testserver.StartPostgres("-c", "fsync=off"))
	checkSQL(t, postgres.Driver(), testserver.PostgresURL(p, "postgres"))
}

func TestSQLOnPgBouncer(t *testing.T) {
	t.Parallel()
	direct := servertest.CloseAtEnd(t)(testserver.StartPostgres("-c", "fsync=off"))
	p := servertest.CloseAtEnd(t)(testserver.StartPgBouncer(direct))
	checkSQL(t, postgres.Driver(), testserver.PostgresURL(p, "postgres"))
}

func TestSQLOnMariaDB(t *testing.T) {
	t.Parallel()
	p := servertest.CloseAtEnd(t)(testserver.StartMariaDB("--max-connections=500", "--innodb-flush-log-at-trx-commit=0"))
	checkSQL(t, mysql.Driver(), testserver.MariaDBURL(p, "zero"))
}

func TestSQLSoakOnPostgres(t *testing.T) {
	sqlqueuetest.Database{Driver: postgres.Driver()}.Soak(t, func(t *testing.T) (pubsubtest.Server, map[string]string) {
		p := servertest.CloseAtEnd(t)(testserver.StartPostgres())
		return &brokerProcess{p, t, syscall.SIGKILL}, map[string]string{"DB_URL": testserver.PostgresURL(p, "postgres")}
	})
}

func TestSQLSoakOnSQLite(t *testing.T) {
	sqlqueuetest.Database{Driver: sqlite.Driver()}.Soak(t, func(t *testing.T) (pubsubtest.Server, map[string]string) {
		return nil, map[string]string{"SQLITE_PATH": filepath.Join(t.TempDir(), "app.db")}
	})
}

func TestSQLSoakRelayingToNATS(t *testing.T) {
	sqlqueuetest.Database{Driver: sqlite.Driver(), Others: []pubsub.Backend{nats.Backend()}}.Soak(t, func(t *testing.T) (pubsubtest.Server, map[string]string) {
		broker, target := startNATS(t, server.Options{})
		target.Settings["PUBSUB_BACKEND"], target.Settings["SQLITE_PATH"] = "nats", filepath.Join(t.TempDir(), "app.db")
		return broker, target.Settings
	})
}
