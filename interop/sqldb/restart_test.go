package sqldb_test

import (
	"context"
	"fmt"
	"log"
	"maps"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/postgres"
	"github.com/zero/zero/sqldb/sqlite"
)

// serveKey makes the test binary run serveWrites.
const serveKey = "SERVE_WRITES"

// serveWrites is an app that writes even numbers in a transaction, and odd ones without.
func serveWrites() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	db, err := sqldb.Open(app, sqlite.Driver(), postgres.Driver(), sqldb.Migrations(sqltest.Files("1_writes.sql", "create table writes (id bigint primary key);")))
	if err != nil {
		log.Fatal(err)
	}
	app.Post("/{id}", func(ctx *zero.Context) error {
		id, err := strconv.Atoi(ctx.Param("id"))
		if err != nil {
			return err
		}
		write := func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, "insert into writes values ($1)", id)
			return err
		}
		if id%2 == 0 {
			return db.Tx(ctx, write)
		}
		return write(ctx)
	})
	log.Fatal(app.Run())
}

func startApp(t *testing.T, env ...string) *testserver.Process {
	p := servertest.CloseAtEnd(t)(testserver.NewProcess("app"))
	// The app may run as another user, who cannot reach the test binary where it is.
	self, err := os.ReadFile(os.Args[0])
	require.NoError(t, err)
	syscall.ForkLock.RLock() // a child that inherited the open file would make it busy
	err = os.WriteFile(p.Dir+"/app", self, 0o755)
	syscall.ForkLock.RUnlock()
	require.NoError(t, err)
	p.Args = []string{p.Dir + "/app"}
	p.Env = append([]string{serveKey + "=1", "HTTP_HOST=127.0.0.1", "HTTP_PORT=" + strconv.Itoa(p.Port), "LOG_LEVEL=error"}, env...)
	require.NoError(t, p.Start())
	return p
}

// A load writes numbers from several clients, and notes what they were told.
type load struct {
	stop func()

	mu           sync.Mutex
	acknowledged []int64
	statuses     map[int]int // 0 is no response, and 200 any success
}

func startLoad(t *testing.T, addr string) *load {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var clients sync.WaitGroup
	var last atomic.Int64
	l := &load{statuses: map[int]int{}, stop: func() { cancel(); clients.Wait() }}
	t.Cleanup(l.stop)
	for range 8 {
		clients.Go(func() {
			client := &http.Client{Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			for ; ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				id, status := last.Add(1), 0
				if response, err := client.Post(fmt.Sprintf("http://%s/%d", addr, id), "", nil); err == nil {
					status = response.StatusCode
					response.Body.Close()
				}
				l.mu.Lock()
				if status/100 == 2 {
					status, l.acknowledged = http.StatusOK, append(l.acknowledged, id)
				}
				l.statuses[status]++
				l.mu.Unlock()
			}
		})
	}
	return l
}

// await returns after 100 more responses with status.
func (l *load) await(t *testing.T, status int) {
	count := func() int { l.mu.Lock(); defer l.mu.Unlock(); return l.statuses[status] }
	want := count() + 100
	require.Eventually(t, func() bool { return count() >= want }, time.Minute, 5*time.Millisecond, "status %d", status)
}

func (l *load) check(t *testing.T, app *testserver.Process, db *sqldb.DB, statuses ...int) {
	require.ElementsMatch(t, statuses, slices.Collect(maps.Keys(l.statuses)), app.Output())
	stored, err := sqldb.All[int64](t.Context(), db, "select id from writes order by id")
	require.NoError(t, err)
	for _, id := range l.acknowledged {
		_, found := slices.BinarySearch(stored, id)
		require.True(t, found, "write %d was acknowledged and lost", id)
	}
	t.Logf("responses by status: %v", l.statuses)
}

func TestRestartingPostgresLosesNoWrite(t *testing.T) {
	t.Parallel()
	server := servertest.CloseAtEnd(t)(testserver.StartPostgres())
	url := testserver.PostgresURL(server, "postgres")
	app := startApp(t, "DB_DIALECT=postgres", "DB_URL="+url)
	l := startLoad(t, app.Addr)
	l.await(t, http.StatusOK)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT} { // a fast shutdown, and one that needs recovery
		server.Stop(signal)
		l.await(t, http.StatusServiceUnavailable)
		require.NoError(t, server.Start())
		l.await(t, http.StatusOK)
	}
	l.stop()
	_, db := start(t, map[string]string{"DB_URL": url}, postgres.Driver())
	l.check(t, app, db, http.StatusOK, http.StatusServiceUnavailable)
}

func TestKillingAnAppOnSQLiteLosesNoWrite(t *testing.T) {
	t.Parallel()
	app := startApp(t)
	l := startLoad(t, app.Addr)
	for range 3 {
		l.await(t, http.StatusOK)
		app.Kill()
		l.await(t, 0)
		require.NoError(t, app.Start())
	}
	l.await(t, http.StatusOK)
	l.stop()
	app.Kill()
	_, db := start(t, map[string]string{"SQLITE_PATH": app.Dir + "/data/app.db"}, sqlite.Driver())
	l.check(t, app, db, 0, http.StatusOK)
}
