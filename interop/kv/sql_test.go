package kv_test

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/kv/sqlkv"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/mysql"
	"github.com/zero/zero/sqldb/postgres"
)

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartPostgres()
	closeAtEnd(t, server, err)
	where := settings{"DB_URL": testserver.PostgresURL(server, "postgres")}
	kvtest.RunSQL(t, postgres.Driver(), where)

	r := kvtest.Target{Settings: where, Backend: func(t *testing.T, app *zero.App) kv.Backend {
		db, err := sqldb.Open(app, postgres.Driver())
		require.NoError(t, err)
		return sqlkv.Backend(db)
	}}.Open(t, "shop")
	r.Start()
	server.Stop(syscall.SIGINT)
	require.ErrorIs(t, r.Store.Set(t.Context(), "k", nil, 0), kv.ErrUnavailable)
	require.NoError(t, server.Start())
	kvtest.Eventually(t, "the store recovers", func() bool { return r.Store.Set(t.Context(), "k", nil, 0) == nil })
}

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server, err := testserver.StartMariaDB()
	closeAtEnd(t, server, err)
	kvtest.RunSQL(t, mysql.Driver(), settings{"DB_URL": testserver.MariaDBURL(server, "zero")})
}
