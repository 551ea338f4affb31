package middleware_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/zero/zero/middleware"
)

func TestBasicAdmitsOnlyAListedPair(t *testing.T) {
	send := overSocket(t, guarded(must(middleware.Basic("ann:old", "ann:n:ew", "zoë:päss"))))
	basic := func(pair string) string {
		return "Authorization: basic " + base64.StdEncoding.EncodeToString([]byte(pair))
	}
	for pair, name := range map[string]string{"ann:old": "ann", "ann:n:ew": "ann", "zoë:päss": "zoë"} {
		if got := send.expect(t, 200, "GET /", basic(pair)); got.body != name {
			t.Errorf("%s is called %q", pair, got.body)
		}
	}
	for _, header := range []string{
		"Accept: */*", "Authorization: Basic", "Authorization: Basic !!!", "Authorization: Bearer YW5uOm9sZA==",
		basic(":"), basic("ann"), basic("ann:"), basic("ann:ol"), basic("ann:old "), basic("Ann:old"), basic("zoë:old"),
	} {
		got := send.expect(t, 401, "GET /", header)
		if !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic realm=") || !strings.HasPrefix(got.body, `{"error":`) {
			t.Errorf("%s: got %v", header, got)
		}
	}
}

func TestAPIKeyAdmitsOnlyAListedKeyAndDoesNotRevealIt(t *testing.T) {
	send := overSocket(t, guarded(must(middleware.APIKey(" first ", "", "second", " "))))
	for key, name := range map[string]string{"first": "key-1", "second": "key-2"} {
		if got := send.expect(t, 200, "GET /", "x-api-key:   "+key+" "); got.body != name {
			t.Errorf("%s is called %q", key, got.body)
		}
	}
	for _, header := range []string{"Accept: */*", "x-api-key: ", "x-api-key:  ", "x-api-key: firs", "x-api-key: FIRST", "x-api-key: first,second"} {
		send.expect(t, 401, "GET /?x-api-key=first", header)
	}
}
