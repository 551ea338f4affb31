// App is the zero app under soak. It relays each request to the service that
// its path names; every policy comes from the environment.
package main

import (
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/zero/zero"
	"github.com/zero/zero/bench/cmd/soak/internal/echo"
	"github.com/zero/zero/service"
)

func main() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	for _, name := range app.Config.List("DOWNSTREAMS") {
		if err := app.AddHTTPService(name, app.Config.Get("SERVICE_"+strings.ToUpper(name)+"_URL")); err != nil {
			log.Fatal(err)
		}
	}
	app.Get("/{service}/items/{id}", get)
	app.Post("/{service}/items", post)
	app.Get("/{service}/streams/{id}", stream)
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}

func downstream(ctx *zero.Context) *service.Client { return ctx.GetService(ctx.Param("service")) }

func get(ctx *zero.Context) error {
	var item echo.Item
	if err := downstream(ctx).Get(ctx, "/items/{id}", &item, service.Param("id", ctx.Param("id"))); err != nil {
		return err
	}
	return ctx.JSON(item)
}

func post(ctx *zero.Context) error {
	var sent, stored echo.Item
	if err := ctx.Bind(&sent); err != nil {
		return err
	}
	if err := downstream(ctx).Post(ctx, "/items", sent, &stored); err != nil {
		return err
	}
	return ctx.JSON(stored)
}

func stream(ctx *zero.Context) error {
	response, err := downstream(ctx).Do(ctx, http.MethodGet, "/streams/{id}", nil, service.Param("id", ctx.Param("id")))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return zero.NewError(http.StatusBadGateway, "the downstream answered "+response.Status)
	}
	_, err = io.Copy(ctx.Response(), response.Body)
	return err
}
