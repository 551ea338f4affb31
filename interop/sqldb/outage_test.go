package sqldb_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/sqldb"
)

func isUnavailable(err error) bool {
	var down interface{ Unavailable() bool }
	return errors.As(err, &down) && down.Unavailable()
}

func (s server) checkCancelledStatementEnds(t *testing.T) {
	_, db := start(t, s.newDatabase(t), s.driver, sqldb.Migrations(sqltest.Files("1_runs.sql", "create table runs (n integer);\ninsert into runs values (1);")))
	const waiter = "update runs set n = 3"
	running := map[string]string{
		"mysql":    "select count(*) from information_schema.processlist where info = '" + waiter + "'",
		"postgres": "select count(*) from pg_stat_activity where state = 'active' and query = '" + waiter + "'",
	}[db.Dialect()]
	waitFor := func(want int) {
		require.Eventually(t, func() bool {
			count, err := sqldb.One[int](t.Context(), db, running)
			return err == nil && count == want
		}, 20*time.Second, 20*time.Millisecond, "%d statements should be running", want)
	}
	require.NoError(t, db.Tx(t.Context(), func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, "update runs set n = 2")
		waiting, cancel := context.WithCancel(t.Context())
		defer cancel()
		go db.ExecContext(waiting, waiter) //nolint:errcheck // it is cancelled
		waitFor(1)
		cancel()
		waitFor(0)
		return err
	}))
	n, err := sqldb.One[int](t.Context(), db, "select n from runs")
	require.NoError(t, err)
	require.Equal(t, 2, n)
}

// A failover leaves the old primary read-only, with the pool still connected to it.
func (s server) checkReadOnlyServer(t *testing.T) {
	settings := s.newDatabase(t)
	settings["DB_MAX_CONNECTIONS"] = "1"
	_, db := start(t, settings, s.driver, sqldb.Migrations(sqltest.Files("1_runs.sql", "create table runs (n integer);")))
	write := func(ctx context.Context) error {
		_, err := db.ExecContext(ctx, "insert into runs values (1)")
		return err
	}
	err := db.Tx(t.Context(), write, sqldb.ReadOnly())
	require.Error(t, err)
	require.False(t, isUnavailable(err), "a write in a read-only Tx is the program's fault")

	demote := map[string]string{"mysql": "set session transaction read only", "postgres": "set default_transaction_read_only = on"}[db.Dialect()]
	for _, write := range []func(context.Context) error{write, func(ctx context.Context) error { return db.Tx(ctx, write) }} {
		_, err = db.ExecContext(t.Context(), demote)
		require.NoError(t, err)
		err = write(t.Context())
		require.True(t, isUnavailable(err), "got %v", err)
		require.NoError(t, write(t.Context()), "on a new connection")
	}
}

// silencer drops the responses of the connections that were open when generation changed.
type silencer struct {
	io.Writer
	opened     int32
	generation *atomic.Int32
}

func (s silencer) Write(response []byte) (int, error) {
	if s.opened != s.generation.Load() {
		return len(response), nil
	}
	return s.Writer.Write(response)
}

func (s server) checkSilentConnection(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(s.newDatabase(t)["DB_URL"])
	require.NoError(t, err)
	var generation atomic.Int32
	address.Host = startProxy(t, address.Host, func(client net.Conn) io.Writer { return silencer{client, generation.Load(), &generation} })
	_, db := start(t, map[string]string{"DB_URL": address.String()}, s.driver)
	ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
	defer cancel()
	_, err = sqldb.One[int](ctx, db, "select 1")
	require.NoError(t, err)
	time.Sleep(1100 * time.Millisecond) // after which pgx pings a connection before it is used
	generation.Add(1)
	_, err = sqldb.One[int](ctx, db, "select 1")
	require.NoError(t, err)
}
