package zero_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero"
)

const pageOrigin = "Origin: https://shop.test"

func TestPreflightHeadersAreReadFromEveryLine(t *testing.T) {
	t.Parallel()
	app := runProtected(t, env{"CORS_ALLOWED_ORIGINS": "https://shop.test"}, nil)
	for second, want := range map[string]string{
		"authorization": "Content-Type, Authorization", "if-match,if-none-match": "Content-Type, If-Match, If-None-Match", "x-other": "",
	} {
		header, _ := app.expect(200, "OPTIONS /me", pageOrigin, "Access-Control-Request-Method: PUT",
			"Access-Control-Request-Headers: content-type", "Access-Control-Request-Headers: "+second)
		if got := header.Get("Access-Control-Allow-Headers"); got != want {
			t.Errorf("%s: got %q, want %q", second, got, want)
		}
	}
}

func TestSafelistedMethodsAreAlwaysAllowed(t *testing.T) {
	t.Parallel()
	app := runProtected(t, env{"CORS_ALLOWED_ORIGINS": "https://shop.test", "CORS_ALLOWED_METHODS": "PUT"}, nil)
	for method, want := range map[string]bool{"GET": true, "HEAD": true, "POST": true, "PUT": true, "DELETE": false} {
		actual, _ := app.send(method+" /me", pageOrigin)
		preflight, _ := app.send("OPTIONS /me", pageOrigin, "Access-Control-Request-Method: "+method)
		for _, header := range []http.Header{actual.Header, preflight.Header} {
			if allowed := header.Get("Access-Control-Allow-Origin") != ""; allowed != want {
				t.Errorf("%s: want allowed %v, got %v", method, want, header)
			}
		}
	}
}

func TestPagesCanReadLocationETagAndListedHeaders(t *testing.T) {
	t.Parallel()
	app := runProtected(t, env{"CORS_ALLOWED_ORIGINS": "*", "CORS_EXPOSED_HEADERS": "X-Total-Count"}, nil)
	header, _ := app.expect(200, "GET /me", pageOrigin)
	for _, name := range []string{"Location", "Etag", "Retry-After", "X-Correlation-Id", "X-Total-Count"} {
		if exposed := header.Get("Access-Control-Expose-Headers"); !strings.Contains(exposed, name) {
			t.Errorf("%s is not in %q", name, exposed)
		}
	}
}

func TestAnyOriginOpensAWebSocketWithoutTheVisitorsCredentials(t *testing.T) {
	t.Parallel()
	app := runProtected(t, env{"CORS_ALLOWED_ORIGINS": "*,https://shop.test"}, func(app *zero.App) {
		app.Get("/socket", func(ctx *zero.Context) error {
			header := ctx.Request().Header
			return ctx.Bytes("text/plain", []byte(header.Get("Cookie")+";"+header.Get("Authorization")))
		})
	})
	for _, c := range []struct{ origin, authorization, want string }{
		{"Origin: https://other.test", "Basic YTpi", ";"},
		{"Origin: null", "Basic YTpi", ";"},
		{"Origin: https://other.test", "Bearer token", ";Bearer token"},
		{pageOrigin, "Basic YTpi", "id=1;Basic YTpi"},
		{"Origin: http://app.test", "Basic YTpi", "id=1;Basic YTpi"},
		{"User-Agent: not a browser", "Basic YTpi", "id=1;Basic YTpi"},
	} {
		_, got := app.expect(200, "GET /socket", c.origin, "Connection: Upgrade", "Upgrade: WebSocket", "Cookie: id=1", "Authorization: "+c.authorization)
		if got != c.want {
			t.Errorf("%s: the handler saw %q, want %q", c.origin, got, c.want)
		}
	}
}
