package middleware_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/middleware"
)

func TestRetryAfterIsWhenTheWindowEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		send := inMemory(guarded(must(middleware.RateLimit(middleware.RateLimitConfig{Max: 1, Window: time.Minute}))))
		send.expect(t, 200, "GET /")
		time.Sleep(20500 * time.Millisecond)
		if got := send.expect(t, 429, "GET /"); got.header.Get("Retry-After") != "40" || got.body != `{"error":"too many requests"}` {
			t.Errorf("got %v", got)
		}
		time.Sleep(40 * time.Second)
		send.expect(t, 200, "GET /")
	})
}

func TestWhichRequestsCountAsOneClient(t *testing.T) {
	const via, same, apart = "X-Forwarded-For: ", 429, 200
	direct := middleware.RateLimitConfig{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	proxied := middleware.RateLimitConfig{TrustedProxies: append(direct.TrustedProxies, netip.MustParsePrefix("127.0.0.1/32"))}
	byHeader := middleware.RateLimitConfig{Header: "x-team"}
	type headers = []string
	for name, c := range map[string]struct {
		config        middleware.RateLimitConfig
		first, second headers
		status        int
	}{
		"no trusted proxies":       {middleware.RateLimitConfig{}, headers{via + "192.0.2.1"}, headers{via + "192.0.2.2"}, same},
		"an untrusted peer":        {direct, headers{via + "192.0.2.1"}, headers{via + "192.0.2.2"}, same},
		"a trusted peer":           {proxied, headers{via + "192.0.2.1"}, headers{via + "192.0.2.2"}, apart},
		"two trusted hops":         {proxied, headers{via + "192.0.2.1, 10.0.0.1"}, headers{via + "192.0.2.2, 10.0.0.1"}, apart},
		"a made-up first hop":      {proxied, headers{via + "192.0.2.1"}, headers{via + "192.0.2.9, 192.0.2.1"}, same},
		"a made-up first line":     {proxied, headers{via + "192.0.2.1"}, headers{via + "192.0.2.9", via + "192.0.2.1"}, same},
		"junk":                     {proxied, nil, headers{via + "192.0.2.9, unknown"}, same},
		"a port":                   {proxied, headers{via + "192.0.2.1:1"}, headers{via + "192.0.2.1:2"}, same},
		"IPv4 written as IPv6":     {proxied, headers{via + "192.0.2.1"}, headers{via + "::ffff:192.0.2.1"}, same},
		"one /64":                  {proxied, headers{via + "2001:db8::1"}, headers{via + "[2001:db8::ffff:0:0:2]:80"}, same},
		"two /64s":                 {proxied, headers{via + "2001:db8::1"}, headers{via + "2001:db8:0:1::1"}, apart},
		"one header value":         {byHeader, headers{"X-Team: a"}, headers{"X-Team: a", "X-Team: b"}, same},
		"two header values":        {byHeader, headers{"X-Team: a"}, headers{"X-Team: b"}, apart},
		"no header":                {byHeader, nil, headers{"X-Team: "}, same},
		"an address in the header": {byHeader, nil, headers{"X-Team: 127.0.0.1"}, apart},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Max, c.config.Window = 1, time.Hour
			send := overSocket(t, guarded(must(middleware.RateLimit(c.config))))
			send.expect(t, 200, "GET /", c.first...)
			send.expect(t, c.status, "GET /", c.second...)
		})
	}
}
