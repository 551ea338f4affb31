// Package postgres is sqldb's driver for PostgreSQL, on pgx.
package postgres

import (
	"context"
	"database/sql/driver"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

var names = []string{sqltext.Postgres, "postgresql"}

// Driver lists PostgreSQL, as DB_DIALECT=postgres. It works through PgBouncer in
// transaction mode with no further setting.
func Driver() sqldb.Option {
	return func(o *sqldriver.Options) {
		o.Drivers = append(o.Drivers, sqldriver.Driver{Names: names, EnvVars: sqldriver.ServerEnvVars, Open: open})
	}
}

func open(settings *config.Reader, log *zap.Logger, prefix string) *sqldriver.Backend {
	server := sqldriver.ReadServer(settings, log, prefix, names, 5432)
	params := server.Params
	params.Set("host", server.Host)
	params.Set("port", strconv.Itoa(server.Port))
	params.Set("sslmode", "disable") // TLSConfig is set below
	params.Set("client_encoding", "UTF8")
	if !params.Has("timezone") {
		params.Set("timezone", "UTC")
	}
	address := url.URL{Scheme: "postgres", User: url.UserPassword(server.User, server.Password), Path: "/" + server.Name,
		RawQuery: strings.ReplaceAll(params.Encode(), "+", "%20")}
	direct, err := pgx.ParseConfig(address.String())
	if err != nil {
		settings.Fail(prefix+"DB_URL", "must have only parameters that pgx accepts, as must the PG* variables")
		return nil
	}
	direct.TLSConfig, direct.Fallbacks = server.TLS, nil
	pooled := direct.Copy()
	if !params.Has("default_query_exec_mode") {
		pooled.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	c := &connector{direct: stdlib.GetConnector(*direct), pooled: stdlib.GetConnector(*pooled)}
	return &sqldriver.Backend{
		Dialect:       sqltext.Postgres,
		Connector:     c,
		Classify:      classify,
		TableExists:   "select count(*) from pg_tables where schemaname = current_schema() and tablename = $1",
		LockConnector: c,
		TryLock:       "select pg_try_advisory_xact_lock(2053468783, 1)", // "zero" in ASCII
		Listen:        c.listen,
	}
}

// A connector uses named prepared statements until it finds a pooler, whose server
// connections would not have them.
type connector struct {
	direct, pooled driver.Connector
	hasPooler      atomic.Bool
}

func (c *connector) Driver() driver.Driver { return c.direct.Driver() }

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.hasPooler.Load() {
		return connect(ctx, c.pooled)
	}
	conn, err := connect(ctx, c.direct)
	if err != nil {
		return nil, err
	}
	// A pooler greets its clients with a process ID of its own making.
	var pid uint32
	err = conn.Conn().QueryRow(ctx, "select pg_backend_pid()", pgx.QueryExecModeExec).Scan(&pid)
	if err == nil && pid == conn.Conn().PgConn().PID() {
		return conn, nil
	}
	_ = conn.Close() // nothing was written
	if err != nil {
		return nil, err
	}
	c.hasPooler.Store(true)
	return connect(ctx, c.pooled)
}

func connect(ctx context.Context, connector driver.Connector) (*stdlib.Conn, error) {
	opened, err := connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn := opened.(*stdlib.Conn)
	conn.Conn().TypeMap().RegisterType(&pgtype.Type{Name: "timestamptz", OID: pgtype.TimestamptzOID, Codec: &pgtype.TimestamptzCodec{ScanLocation: time.UTC}})
	return conn, nil
}

func (c *connector) listen(ctx context.Context, channel string, notify func(payload string)) error {
	connectCtx, cancel := context.WithTimeout(ctx, sqldriver.ConnectTimeout)
	defer cancel()
	opened, err := c.Connect(connectCtx)
	if err != nil {
		return err
	}
	defer opened.Close()
	if c.hasPooler.Load() {
		return errors.ErrUnsupported
	}
	conn := opened.(*stdlib.Conn).Conn()
	if _, err := conn.Exec(connectCtx, "listen "+pgx.Identifier{channel}.Sanitize()); err != nil {
		return err
	}
	for payload := ""; ; {
		notify(payload)
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		payload = notification.Payload
	}
}
