package service

import (
	"cmp"
	"errors"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// readProxies returns the func that chooses a URL's proxy by the usual keys.
func readProxies(host *Host) (func(*url.URL) (*url.URL, error), error) {
	get := func(key string) string { return cmp.Or(host.get(key), host.get(strings.ToLower(key))) }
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
