// Package crud_test runs crud against real PostgreSQL and MariaDB.
package crud_test

import (
	"testing"

	"github.com/zero/zero/internal/crudtest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/sqldb/mysql"
	"github.com/zero/zero/sqldb/postgres"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := servertest.CloseAtEnd(t)(testserver.StartPostgres("-c", "fsync=off"))
	crudtest.Run(t, postgres.Driver(), map[string]string{"DB_URL": testserver.PostgresURL(server, "postgres")})
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := servertest.CloseAtEnd(t)(testserver.StartMariaDB("--innodb-flush-log-at-trx-commit=0"))
	crudtest.Run(t, mysql.Driver(), map[string]string{"DB_URL": testserver.MariaDBURL(server, "zero")})
}
