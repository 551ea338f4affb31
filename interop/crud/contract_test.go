// Package crud_test runs crud against real PostgreSQL and MariaDB.
package crud_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/crudtest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/sqldb/mysql"
	"github.com/zero/zero/sqldb/postgres"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres("-c", "fsync=off")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	crudtest.Run(t, postgres.Driver(), map[string]string{"DB_URL": testserver.PostgresURL(server, "postgres")})
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartMariaDB("--innodb-flush-log-at-trx-commit=0")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	crudtest.Run(t, mysql.Driver(), map[string]string{"DB_URL": testserver.MariaDBURL(server, "zero")})
}
