package middleware_test

import (
	"testing"

	"github.com/zero/zero/middleware"
)

const allowOrigin = "Access-Control-Allow-Origin"

func TestOnlyListedOriginsMayReadResponses(t *testing.T) {
	config := middleware.CORSConfig{Origins: []string{"https://App.test", "https://*.shop.test", "http://localhost:3000"}, AllowCredentials: true}
	send := overSocket(t, guarded(must(middleware.CORS(config))))
	for origin, want := range map[string]bool{
		"https://app.test": true, "https://eu.shop.test": true, "http://localhost:3000": true,
		"http://app.test": false, "https://app.test:8443": false, "https://app.test.other.test": false, "null": false,
		"https://shop.test": false, "https://myshop.test": false, "https://eu.shop.test.other.test": false,
	} {
		header := send.expect(t, 200, "DELETE /", "Origin: "+origin).header
		if (header.Get(allowOrigin) == origin) != want || (header.Get("Access-Control-Allow-Credentials") == "true") != want ||
			header.Get("Vary") != "Origin" || config.Allows(origin) != want {
			t.Errorf("%s: want allowed %v; Allows says %v, and the headers %v", origin, want, config.Allows(origin), header)
		}
	}
}

func TestPreflightsAllowOnlyListedMethodsAndHeaders(t *testing.T) {
	config := middleware.CORSConfig{Origins: []string{"*"}, Methods: []string{"put"}, Headers: []string{"X-Team"}}
	send := overSocket(t, guarded(must(middleware.CORS(config))))
	for _, c := range []struct{ method, header, want string }{{"PUT", "x-team", "*"}, {"DELETE", "x-team", ""}, {"PUT", "x-other", ""}} {
		got := send("OPTIONS /", "Origin: https://app.test", "Access-Control-Request-Method: "+c.method, "Access-Control-Request-Headers: "+c.header)
		if got.header.Get(allowOrigin) != c.want {
			t.Errorf("%v: got %v", c, got)
		}
	}
}

func TestAnOriginThatIsTooWideOrCannotMatchIsRefused(t *testing.T) {
	for _, origin := range []string{
		"", "null", "app.test", "https://app.test/", "https://app.test:443", "https://ann@app.test",
		"https://*", "https://*.com", "https://*app.test", "https://app.*", "https://*.*.app.test", "*.app.test",
	} {
		if _, err := middleware.CORS(middleware.CORSConfig{Origins: []string{origin}}); err == nil {
			t.Errorf("%q was accepted", origin)
		}
	}
}
