// Package mysql is sqldb's driver for MySQL and MariaDB, on go-sql-driver/mysql.
package mysql

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

var names = []string{sqltext.MySQL, "mariadb"}

// Driver lists MySQL and MariaDB, as DB_DIALECT=mysql.
func Driver() sqldb.Option {
	return func(o *sqldriver.Options) {
		o.Drivers = append(o.Drivers, sqldriver.Driver{Names: names, EnvVars: sqldriver.ServerEnvVars, Open: open})
	}
}

// defaultParams give the results that the other dialects give. DB_URL can replace them.
var defaultParams = map[string]string{
	"charset":         "utf8mb4",
	"parseTime":       "true",
	"time_zone":       "'+00:00'",
	"clientFoundRows": "true",                                     // an update counts the rows that it matched
	"sql_mode":        "concat(@@sql_mode, ',STRICT_ALL_TABLES')", // a value that does not fit is an error
}

func open(settings *config.Reader, log *zap.Logger, prefix string) *sqldriver.Backend {
	server := sqldriver.ReadServer(settings, log, prefix, names, 3306)
	for name, value := range defaultParams {
		if !server.Params.Has(name) {
			server.Params.Set(name, value)
		}
	}
	c, err := mysql.ParseDSN("/?" + server.Params.Encode())
	if err != nil || server.Params.Has("tls") {
		settings.Fail(prefix+"DB_URL", "must have only parameters that go-sql-driver/mysql accepts, with sslmode in place of tls")
		return nil
	}
	c.Net, c.Addr = "tcp", net.JoinHostPort(server.Host, strconv.Itoa(server.Port))
	if strings.HasPrefix(server.Host, "/") {
		c.Net, c.Addr = "unix", server.Host
	}
	c.User, c.Passwd, c.DBName, c.TLS = server.User, server.Password, server.Name, server.TLS
	c.Logger = &mysql.NopLogger{} // it would write to standard error
	c.DialFunc = dial
	plain, err := mysql.NewConnector(c)
	if err != nil {
		settings.Fail(prefix+"DB_URL", "must have parameters that agree with each other")
		return nil
	}
	return &sqldriver.Backend{
		Dialect:       sqltext.MySQL,
		Connector:     &connector{plain, make(chan struct{}, maxKills)},
		Classify:      classify,
		TableExists:   "select count(*) from information_schema.tables where table_schema = database() and table_name = ?",
		LockConnector: plain,
		TryLock:       "select get_lock(concat('zero_migrate_', md5(database())), 0)",
	}
}

// The messages of these errors name only parts of the schema.
var withoutValues = []uint16{
	1005, 1040, 1044, 1045, 1046, 1048, 1049, 1050, 1051, 1052, 1053, 1054, 1060, 1061, 1067, 1071, 1072, 1075, 1091, 1136, 1142, 1143, 1146,
	1170, 1205, 1213, 1264, 1265, 1290, 1305, 1364, 1406, 1451, 1452, 1792, 1836, 1927, 3819, 4025,
}

func classify(err error) (sqldriver.Kind, string) {
	if errors.Is(err, mysql.ErrInvalidConn) {
		return sqldriver.Down, "the connection was lost"
	}
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok {
		return sqldriver.Other, ""
	}
	kind, text := sqldriver.Other, "the statement failed"
	switch failure.Number {
	case 1022, 1062, 1586:
		kind, text = sqldriver.Conflict, "a unique key is taken"
		if at := strings.LastIndex(failure.Message, "' for key '"); at >= 0 {
			text = "duplicate entry" + failure.Message[at+1:]
		}
	case 1020, 1213: // a row changed since the snapshot; a deadlock
		kind = sqldriver.Retryable
	case 1040, 1047, 1053, 1203, 1927, 4031: // too many connections, not ready, shutting down, or disconnected
		kind = sqldriver.Down
	case 1792, 1836:
		kind = sqldriver.ReadOnly
	case 1290: // some option of the server forbids it
		if strings.Contains(failure.Message, "read-only") {
			kind = sqldriver.ReadOnly
		}
	case 1064:
		text = "the statement has a syntax error"
	case 1292, 1366:
		kind, text = sqldriver.BadValue, "a value is not valid for its type"
	case 1264, 1265, 1406, 3819, 4025: // out of range, truncated, too long, or a failed check
		kind = sqldriver.BadValue
	case 1451, 1452:
		kind = sqldriver.ForeignKey
	}
	if slices.Contains(withoutValues, failure.Number) {
		text = failure.Message
	}
	return kind, fmt.Sprintf("%s (error %d)", text, failure.Number)
}
