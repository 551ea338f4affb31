// Smallest is a zero app with one route and one service, measured for size.
package main

import (
	"log"

	"github.com/zero/zero"
	"github.com/zero/zero/bench/internal/payload"
)

func main() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	if err := app.AddHTTPService("keys", app.Config.Get("SERVICE_URL")); err != nil {
		log.Fatal(err)
	}
	app.Get("/call", func(ctx *zero.Context) error {
		var keys payload.KeySet
		if err := ctx.GetService("keys").Get(ctx, "/keys", &keys); err != nil {
			return err
		}
		return ctx.JSON(keys)
	})
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}
