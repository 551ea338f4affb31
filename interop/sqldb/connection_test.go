package sqldb_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/postgres"
)

func (s server) checkWrongPassword(t *testing.T) {
	app, _ := open(t, map[string]string{"DB_URL": strings.Replace(s.url(s.initial), testserver.SQLPassword, "hunter2", 1)}, s.driver)
	err := app.App.Start(t.Context())
	require.ErrorContains(t, err, "cannot connect")
	require.NotContains(t, app.Logs(), "waiting for the database")
	require.NotContains(t, err.Error()+app.Logs(), "hunter2")
}

func checkListen(t *testing.T, direct, pooled server) {
	_, db := start(t, direct.newDatabase(t), direct.driver)
	ctx, cancel := context.WithCancel(t.Context())
	var heard []string
	err := sqldriver.Listen(ctx, db.SQL(), "Orders", func(payload string) {
		if heard = append(heard, payload); payload != "" {
			cancel()
			return
		}
		_, err := db.ExecContext(ctx, "select pg_notify('Orders', 'paid')")
		require.NoError(t, err)
	})
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, []string{"", "paid"}, heard)

	_, db = start(t, pooled.newDatabase(t), pooled.driver)
	require.ErrorIs(t, sqldriver.Listen(t.Context(), db.SQL(), "Orders", nil), errors.ErrUnsupported)
}

func (s server) checkUnansweredCommit(t *testing.T) {
	_, db := start(t, s.newDatabase(t), s.driver)
	runs := 0
	err := db.Tx(t.Context(), func(ctx context.Context) error {
		runs++
		pid, err := sqldb.One[int](ctx, db, "select pg_backend_pid()")
		require.NoError(t, err)
		_, err = db.ExecContext(t.Context(), "select pg_terminate_backend($1, 30000)", pid)
		return err
	}, sqldb.Retry(3))
	require.ErrorIs(t, err, sqldb.ErrCommitUnknown)
	require.Equal(t, 1, runs)
}

func (s server) checkLostLock(t *testing.T) {
	app, _ := open(t, s.newDatabase(t), s.driver, sqldb.Migrations(sqltest.Files("1_slow.sql",
		"select pg_terminate_backend(pid) from pg_locks where locktype = 'advisory';\nselect pg_sleep(60);")))
	require.ErrorContains(t, app.App.Start(t.Context()), "keep the migration lock")
}

func TestTLSAndALateServer(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	leaf := ca.Issue(t, "db", "localhost")
	p := servertest.CloseAtEnd(t)(testserver.StartPostgres())
	p.Stop(syscall.SIGINT)
	for name, source := range map[string]string{"server.crt": leaf.CertFile, "server.key": leaf.KeyFile} {
		pem, err := os.ReadFile(source)
		require.NoError(t, err)
		write := p.Command("install", "-m", "600", "/dev/null", filepath.Join("data", name)) // as the server's user
		require.NoError(t, write.Run())
		require.NoError(t, os.WriteFile(filepath.Join(p.Dir, "data", name), pem, 0o600))
	}
	p.Args = append(p.Args, "-c", "ssl=on")
	settings := func(host, mode, caFile string) map[string]string {
		return map[string]string{"DB_HOST": host, "DB_PORT": strconv.Itoa(p.Port), "DB_USER": testserver.SQLUser, "DB_PASSWORD": testserver.SQLPassword,
			"DB_NAME": "postgres", "DB_SSL_MODE": mode, "DB_TLS_CA_FILE": caFile}
	}

	early, _ := open(t, settings("127.0.0.1", "", ""), postgres.Driver())
	started := make(chan error)
	go func() { started <- early.App.Start(t.Context()) }()
	require.Eventually(t, func() bool { return strings.Contains(early.Logs(), "waiting for the database") }, time.Minute, 10*time.Millisecond)
	require.NoError(t, p.Start())
	require.NoError(t, <-started)

	for _, c := range []struct {
		host, mode, caFile string
		trusted            bool
	}{
		{"localhost", "verify-full", ca.File, true},
		{"localhost", "require", "", false},
		{"127.0.0.1", "verify-full", ca.File, false},
		{"127.0.0.1", "verify-ca", ca.File, true},
		{"127.0.0.1", "verify-ca", certtest.NewCA(t).File, false},
		{"127.0.0.1", "skip-verify", "", true},
	} {
		app, db := open(t, settings(c.host, c.mode, c.caFile), postgres.Driver())
		err := app.App.Start(t.Context())
		if !c.trusted {
			require.ErrorContains(t, err, "certificate", c)
			require.NotContains(t, app.Logs(), "waiting for the database", c)
			continue
		}
		require.NoError(t, err, c)
		encrypted, err := sqldb.One[bool](t.Context(), db, "select ssl from pg_stat_ssl where pid = pg_backend_pid()")
		require.True(t, encrypted, err)
	}
}
