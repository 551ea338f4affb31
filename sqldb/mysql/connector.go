package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/zero/zero/internal/sqldriver"
)

// maxKills bounds the connections, beside the pool's, that end canceled statements.
const maxKills = 2

// A connector's connections can be killed. The driver cancels a statement by
// closing its socket, and the server goes on running it, with its locks.
type connector struct {
	driver.Connector
	kills chan struct{}
}

// driverConn is what go-sql-driver's connections implement.
type driverConn interface {
	sqldriver.Conn
	driver.NamedValueChecker
	driver.Validator
}

type localPortKey struct{}

// dial tells Connect the socket's own port.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	port, wanted := ctx.Value(localPortKey{}).(*int)
	if local, isTCP := socket.LocalAddr().(*net.TCPAddr); wanted && isTCP {
		*port = local.Port
	}
	return socket, nil
}

func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	var localPort int
	opened, err := c.Connector.Connect(context.WithValue(ctx, localPortKey{}, &localPort))
	if err != nil {
		return nil, err
	}
	conn := opened.(driverConn)
	own, err := findSession(ctx, conn, "connection_id()")
	if !conn.IsValid() {
		return nil, errors.Join(err, driver.ErrBadConn, conn.Close())
	}
	// The server sees another port if there is a proxy, which may share the session among its clients.
	if err != nil || !strings.HasSuffix(own.client, ":"+strconv.Itoa(localPort)) {
		return conn, nil //nolint:nilerr // it works, and only cannot be killed
	}
	return &killableConn{conn, c, own}, nil
}

// A session is a connection as the server sees it. Its ID alone could be another's
// after a restart or a failover.
type session struct{ id, client string }

func findSession(ctx context.Context, conn driverConn, id string) (session, error) {
	rows, err := conn.QueryContext(ctx, "select cast(id as char), host from information_schema.processlist where id = "+id, nil)
	if err != nil {
		return session{}, err
	}
	defer rows.Close()
	row := make([]driver.Value, 2)
	err = rows.Next(row)
	return session{fmt.Sprintf("%s", row[0]), fmt.Sprintf("%s", row[1])}, err
}

type killableConn struct {
	driverConn
	connector *connector
	session   session
}

// Kill implements sqldriver.Killer. If it fails, the statement runs to its end.
func (k *killableConn) Kill(ctx context.Context) {
	select {
	case k.connector.kills <- struct{}{}:
		defer func() { <-k.connector.kills }()
	case <-ctx.Done():
		return
	}
	opened, err := k.connector.Connector.Connect(ctx)
	if err != nil {
		return
	}
	defer opened.Close()
	conn := opened.(driverConn)
	if found, err := findSession(ctx, conn, k.session.id); err == nil && found == k.session {
		_, _ = conn.ExecContext(ctx, "kill "+found.id, nil) // it may have just ended
	}
}
