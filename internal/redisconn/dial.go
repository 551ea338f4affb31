package redisconn

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

// quietDialer reports a failed dial at the connection's first use. go-redis
// writes every dial error to a logger that the whole process shares, which
// would fill stderr all through an outage.
func quietDialer(tlsConfig func() *tls.Config) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		options := redis.Options{DialTimeout: ConnectTimeout, TLSConfig: tlsConfig()}
		conn, err := redis.NewDialer(&options)(ctx, network, address)
		if err != nil {
			return failedConn{fmt.Errorf("connecting: %w", err)}, nil // go-redis takes off one wrapping
		}
		return conn, nil
	}
}

// A failedConn returns the error of its dial from every read and write.
type failedConn struct{ err error }

func (c failedConn) Read([]byte) (int, error)       { return 0, c.err }
func (c failedConn) Write([]byte) (int, error)      { return 0, c.err }
func (failedConn) Close() error                     { return nil }
func (failedConn) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (failedConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (failedConn) SetDeadline(time.Time) error      { return nil }
func (failedConn) SetReadDeadline(time.Time) error  { return nil }
func (failedConn) SetWriteDeadline(time.Time) error { return nil }
