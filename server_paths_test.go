package zero_test

import (
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/zero/zero"
)

func TestTheEnvironmentChoosesTheServersPath(t *testing.T) {
	for _, c := range []struct {
		name, value string
		http2       bool
		want        string
	}{
		{"ZERO_HTTP_FAST_PATH", "", false, "HTTP/1.1, fast: true"},
		{"ZERO_HTTP_FAST_PATH", "false", false, "HTTP/1.1, fast: false"},
		{"HTTP_H2C", "", true, "refused"},
		{"HTTP_H2C", "true", true, "HTTP/2.0, fast: false"},
	} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			app := serve(t, env{c.name: c.value}, func(app *zero.App) {
				app.Get("/", func(ctx *zero.Context) error {
					return ctx.Text(fmt.Sprint(ctx.Request().Proto, ", fast: ", strings.Contains(string(debug.Stack()), "serveFastPath")))
				})
			})
			transport := &http.Transport{Protocols: new(http.Protocols), DisableKeepAlives: true}
			transport.Protocols.SetHTTP1(!c.http2)
			transport.Protocols.SetUnencryptedHTTP2(c.http2)
			app.client.Transport = transport
			got := app.ask("GET /")
			if got.err != nil {
				got.body = "refused"
			}
			if got.body != c.want {
				t.Errorf("got %q (%v), want %q", got.body, got.err, c.want)
			}
			must(t, app.stop())
		})
	}
}
