package clientip_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/zero/zero/internal/clientip"
)

func TestTheClientIsTheLastHopThatATrustedProxyNamed(t *testing.T) {
	proxies := clientip.TrustedProxies{netip.MustParsePrefix("10.0.0.0/8")}
	for _, c := range []struct{ peer, lines, want string }{
		{"192.0.2.1:80", "192.0.2.9", "192.0.2.1"},
		{"10.0.0.1:80", "", "10.0.0.1"},
		{"[::ffff:10.0.0.1]:80", "192.0.2.1", "192.0.2.1"},
		{"10.0.0.1:80", "192.0.2.9, 192.0.2.1, 10.0.0.2", "192.0.2.1"},
		{"10.0.0.1:80", "192.0.2.9\n192.0.2.1:5,,\n\n10.0.0.2", "192.0.2.1"},
		{"10.0.0.1:80", "10.0.0.9, 192.0.2.1", "192.0.2.1"},
		{"10.0.0.1:80", "10.0.0.3, 10.0.0.2", "10.0.0.3"},
		{"10.0.0.1:80", "192.0.2.9, unknown, 10.0.0.2", "10.0.0.2"},
		{"10.0.0.1:80", "192.0.2.9, unknown", "10.0.0.1"},
		{"10.0.0.1:80", "[2001:db8::1]", "2001:db8::1"},
		{"@", "192.0.2.9", "invalid IP"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{"X-Forwarded-For": strings.Split(c.lines, "\n")}}
		if got := proxies.ClientIP(r).String(); got != c.want {
			t.Errorf("%q from %s: got %s, want %s", c.lines, c.peer, got, c.want)
		}
	}
}
