// Package httpclient makes the small clients for zero's own requests, such as
// those for signing keys and to a trace collector, and reads the proxy
// settings that they share with services.
package httpclient

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// A Proxy chooses the proxy for a URL, or returns nil for none.
type Proxy = func(*url.URL) (*url.URL, error)

// ReadProxy reads HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in upper or lower case.
func ReadProxy(getenv func(key string) string) (Proxy, error) {
	get := func(key string) string { return cmp.Or(getenv(key), getenv(strings.ToLower(key))) }
	// httpproxy would skip a proxy that does not parse, or dial a piece of its text.
	for _, key := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		address := get(key)
		if address == "" {
			continue
		}
		if !strings.Contains(address, "://") {
			address = "http://" + address
		}
		if u, err := url.Parse(address); err != nil || u.Hostname() == "" {
			return nil, errors.New(key + " must be a URL or host:port; special characters in a password must be percent-encoded")
		}
	}
	return (&httpproxy.Config{HTTPProxy: get("HTTP_PROXY"), HTTPSProxy: get("HTTPS_PROXY"), NoProxy: get("NO_PROXY")}).ProxyFunc(), nil
}

// NewTransport returns a transport that uses the proxies that getenv names.
// Config may be nil. The caller closes its idle connections.
func NewTransport(getenv func(key string) string, config *tls.Config) (*http.Transport, error) {
	proxy, err := ReadProxy(getenv)
	if err != nil {
		return nil, err
	}
	return &http.Transport{
		Proxy:               func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     time.Minute,
		ForceAttemptHTTP2:   true,
		// Without pings, a connection that went silent would take every later request.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}, nil
}
