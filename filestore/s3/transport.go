package s3

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/zero/zero/internal/httpclient"
)

const maxIdleConnections = 64

// newTransport limits how long a transfer may stall, not how long it may take.
func newTransport(getenv func(string) string, config *tls.Config, timeout time.Duration) (*http.Transport, error) {
	transport, err := httpclient.NewTransport(getenv, config)
	if err != nil {
		return nil, err
	}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return deadlineConn{conn, timeout}, nil
	}
	transport.ForceAttemptHTTP2 = false         // a deadline must belong to one request
	transport.IdleConnTimeout = timeout * 4 / 5 // before the deadline of the read that watches it
	transport.MaxIdleConnsPerHost = maxIdleConnections
	transport.DisableCompression = true // or an object with a Content-Encoding would be decoded
	return transport, nil
}

// proxyForTLS sends STS through the process's proxy, and never a metadata service,
// which is plain HTTP and local to the host.
func proxyForTLS(r *http.Request) (*url.URL, error) {
	if r.URL.Scheme != "https" {
		return nil, nil
	}
	return http.ProxyFromEnvironment(r)
}

// A deadlineConn fails when it makes no progress for timeout.
type deadlineConn struct {
	net.Conn
	timeout time.Duration
}

func (c deadlineConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write also extends the read that is already waiting for the response.
func (c deadlineConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
