package zero_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/zero/zero"
)

func TestBodyGivesTheExactBytesAndLeavesBindWorking(t *testing.T) {
	t.Parallel()
	type event struct{ Name string }
	app := serve(t, nil, func(app *zero.App) {
		app.Post("/hook", func(ctx *zero.Context) error {
			first, err := ctx.Body()
			if err != nil {
				return err
			}
			read, _ := io.ReadAll(ctx.Request().Body)
			var e event
			if err := ctx.Bind(&e); err != nil {
				return err
			}
			again, err := ctx.Body()
			if err != nil || string(read) != string(first) || string(again) != string(first) {
				return fmt.Errorf("read %q and then %q: %w", read, again, err)
			}
			return ctx.Text(e.Name + "|" + string(first))
		}, zero.MaxBodySize(100))
		app.Post("/late", func(ctx *zero.Context) error {
			if ctx.Query("after") == "bind" {
				_ = ctx.Bind(new(event))
			} else {
				_, _ = ctx.Request().Body.Read(make([]byte, 1))
			}
			_, err := ctx.Body()
			return err
		})
	})
	for contentType, body := range map[string]string{
		"application/json":                  "\ufeff{ \"name\": \"paid\" }\r\n",
		"application/x-www-form-urlencoded": "name=pai%64",
		"multipart/form-data; boundary=b":   "--b\r\nContent-Disposition: form-data; name=name\r\n\r\npaid\r\n--b--\r\n",
	} {
		app.post("/hook", contentType, body).is(200, "paid|"+body)
	}
	app.do(app.request("POST /hook", &slowReader{text: fmt.Sprintf("%101s", "{}")})).has(413)
	for _, after := range []string{"bind", "read"} {
		app.post("/late?after="+after, "application/json", "{}").has(500)
	}
	app.logged("Body must come before")
}

func TestAURLThatIsNotUTF8IsTheClientsFaultWhenItCannotBeEncoded(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Get("/echo/{id}", func(ctx *zero.Context) error { return ctx.JSON(ctx.Param("id") + ctx.Query("q")) })
		app.Get("/stored", func(ctx *zero.Context) error { return ctx.JSON("J\xfcrgen") })
	})
	app.ask("GET /echo/J%FCrgen").is(400, `{"error":"the URL has text that is not valid UTF-8"}`)
	app.ask("GET /echo/7?q=J%FCrgen").has(400)
	app.ask("GET /stored?q=J%C3%BCrgen").has(500)
}
