package zero_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
)

// quietApp reads no file and logs nothing. A real program calls zero.New() and app.Run().
func quietApp() *zero.App {
	app, err := zero.New(zero.WithConfig(config.FromMap(map[string]string{"LOG_LEVEL": "none"})))
	if err != nil {
		log.Fatal(err)
	}
	return app
}

// show prints the app's answer to one request.
func show(app *zero.App, method, target, body string) {
	response := httptest.NewRecorder()
	app.ServeHTTP(response, httptest.NewRequest(method, target, strings.NewReader(body)))
	fmt.Println(response.Code, response.Body)
}

func Example() {
	auth := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"keys":["k1"]}`)
	}))
	defer auth.Close()

	app := quietApp()
	defer app.Close(context.Background())
	if err := app.AddHTTPService("auth-service", auth.URL); err != nil {
		panic(err)
	}
	app.Get("/status", func(ctx *zero.Context) error {
		var keys map[string][]string
		if err := ctx.GetService("auth-service").Get(ctx, "/keys", &keys); err != nil {
			return err
		}
		return ctx.JSON(keys)
	})

	show(app, "GET", "/status", "")
	// Output: 200 {"data":{"keys":["k1"]}}
}

func ExampleContext_Bind() {
	app := quietApp()
	defer app.Close(context.Background())
	app.Post("/teams/{team}/members", func(ctx *zero.Context) error {
		var member struct {
			Name string `json:"name"`
		}
		if err := ctx.Bind(&member); err != nil {
			return err
		}
		return ctx.Status(http.StatusCreated).JSON(member.Name + " joined " + ctx.Param("team"))
	})

	show(app, "POST", "/teams/red/members", `{"name":"Ada"}`)
	show(app, "POST", "/teams/red/members", `{"name":7}`)
	// Output:
	// 201 {"data":"Ada joined red"}
	// 400 {"error":"field \"name\" must be a string; this number is not"}
}

func ExampleNewError() {
	app := quietApp()
	defer app.Close(context.Background())
	detail := errors.New("duplicate key in users_pkey")
	app.Post("/chosen", func(*zero.Context) error {
		return zero.NewError(http.StatusConflict, "that name is taken").WithCause(detail)
	})
	app.Post("/plain", func(*zero.Context) error { return detail })

	show(app, "POST", "/chosen", "")
	show(app, "POST", "/plain", "")
	// Output:
	// 409 {"error":"that name is taken"}
	// 500 {"error":"internal server error"}
}

func ExampleRouter_Events() {
	app := quietApp()
	defer app.Close(context.Background())
	app.Events("/news", func(_ *zero.Context, stream *zero.EventStream) error {
		return stream.Send(zero.Event{Name: "headline", Data: "two\nlines"})
	})

	show(app, "GET", "/news", "")
	// Output:
	// 200 event: headline
	// data: two
	// data: lines
}
