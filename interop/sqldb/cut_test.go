package sqldb_test

import (
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

// cutter drops the next response once it is armed, by failing to write it.
type cutter struct {
	io.Writer
	armed *atomic.Bool
}

func (c cutter) Write(response []byte) (int, error) {
	if c.armed.Swap(false) {
		return 0, io.ErrClosedPipe
	}
	return c.Writer.Write(response)
}

func startProxy(t *testing.T, upstream string, responses func(client net.Conn) io.Writer) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go func() {
				defer client.Close()
				if server, err := net.Dial("tcp", upstream); err == nil {
					go func() { _, _ = io.Copy(server, client); server.Close() }()
					_, _ = io.Copy(responses(client), server)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// database/sql repeats a statement whose driver says that it was not sent.
func (s server) checkUnansweredWrite(t *testing.T) {
	address, err := url.Parse(s.newDatabase(t)["DB_URL"])
	require.NoError(t, err)
	var armed atomic.Bool
	address.Host = startProxy(t, address.Host, func(client net.Conn) io.Writer { return cutter{client, &armed} })
	_, db := start(t, map[string]string{"DB_URL": address.String()}, s.driver, sqldb.Migrations(sqltest.Files("1_runs.sql", "create table runs (n integer);")))
	ctx := t.Context()
	withArgument := sqltext.Rebind(db.Dialect(), "insert into runs values (?) returning n")
	for name, write := range map[string]func() error{
		"no argument": func() error { _, err := db.ExecContext(ctx, "insert into runs values (1)"); return err },
		"an argument": func() error { _, err := db.ExecContext(ctx, withArgument, 1); return err },
		"a query":     func() error { _, err := sqldb.One[int](ctx, db, withArgument, 1); return err },
	} {
		_, err := db.ExecContext(ctx, "delete from runs")
		require.NoError(t, err)
		require.NoError(t, write()) // so that the next is one round trip
		armed.Store(true)
		err = write()
		runs, countErr := sqldb.One[int](ctx, db, "select count(*) from runs")
		require.NoError(t, countErr)
		require.LessOrEqual(t, runs, 2, "%s: the write ran twice; its error: %v", name, err)
		if err != nil { // a pause can make the driver's ping lose its response instead
			require.True(t, isUnavailable(err), "%s: %v", name, err)
		}
	}
}
