package zero_test

import (
	"errors"
	"net/http"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

func TestAnOutageTwoHopsAwayFailsOnlyTheRoutesThatDependOnIt(t *testing.T) {
	t.Parallel()
	c := zerotest.NewService(t)
	c.On("/", zerotest.Reply{Fault: zerotest.HangUp})
	b := serve(t, nil, func(app *zero.App) {
		must(t, app.AddHTTPService("c", c.URL))
		app.Get("/with-c", calls("c", "/"))
		app.Get("/alone", func(ctx *zero.Context) error { return ctx.JSON("fine") })
	})
	a := serve(t, nil, func(app *zero.App) {
		must(t, app.AddHTTPService("b", b.url))
		app.Get("/with-c", calls("b", "/with-c"))
		app.Get("/alone", calls("b", "/alone"))
	})
	for range 8 {
		a.ask("GET /with-c").has(502)
	}
	a.ask("GET /alone").has(200)
}

func TestADownstream404ForAPostWithNoParamIsABadGateway(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		call   func(*zero.Context, *service.Client) error
		status int
	}{
		"POST": {func(ctx *zero.Context, b *service.Client) error { return b.Post(ctx, "/odrers", nil, nil) }, 502},
		"PUT":  {func(ctx *zero.Context, b *service.Client) error { return b.Put(ctx, "/orders/7", nil, nil) }, 404},
		"POST with a Param": {func(ctx *zero.Context, b *service.Client) error {
			return b.Post(ctx, "/orders/{id}/pay", nil, nil, service.Param("id", "7"))
		}, 404},
	} {
		app := zerotest.NewApp(t, nil)
		app.FakeService("b").On("/", zerotest.Reply{Status: http.StatusNotFound})
		app.Get("/", func(ctx *zero.Context) error {
			err := test.call(ctx, ctx.GetService("b"))
			if !errors.Is(err, service.ErrEntityNotFound) {
				t.Errorf("%s: %v does not match ErrEntityNotFound", name, err)
			}
			return err
		})
		if got := app.Call("GET", "/", nil).Status; got != test.status {
			t.Errorf("%s: got %d, want %d", name, got, test.status)
		}
	}
}
