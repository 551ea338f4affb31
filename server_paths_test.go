package zero_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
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
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			app, err := zero.New(zero.WithListener(listener), zero.WithLogOutput(io.Discard), zero.WithConfig(config.FromMap(map[string]string{c.name: c.value})))
			if err != nil {
				t.Fatal(err)
			}
			app.Get("/", func(ctx *zero.Context) error {
				return ctx.Text(fmt.Sprint(ctx.Request().Proto, ", fast: ", strings.Contains(string(debug.Stack()), "serveFastPath")))
			})
			ctx, stop := context.WithCancel(t.Context())
			stopped := make(chan error)
			go func() { stopped <- app.RunContext(ctx) }()

			transport := &http.Transport{Protocols: new(http.Protocols), DisableKeepAlives: true}
			transport.Protocols.SetHTTP1(!c.http2)
			transport.Protocols.SetUnencryptedHTTP2(c.http2)
			got := []byte("refused")
			if response, err := (&http.Client{Transport: transport}).Get("http://" + listener.Addr().String()); err == nil {
				got, _ = io.ReadAll(response.Body)
				_ = response.Body.Close()
			}
			stop()
			if err := <-stopped; err != nil || string(got) != c.want {
				t.Errorf("got %q, want %q; the app ended with %v", got, c.want, err)
			}
		})
	}
}
