// Zero is zero with its defaults. The API key and retries come from the environment.
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	_ "net/http/pprof" // served only on PPROF_ADDR
	"runtime"
	"strconv"

	"github.com/zero/zero"
	"github.com/zero/zero/bench/internal/payload"
)

type server struct {
	baseURL  string
	document string // the downstream path to fetch
}

func main() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	s := server{app.Config.Get("SERVICE_URL"), app.Config.Get("DOCUMENT")}
	if err := app.AddHTTPService("keys", s.baseURL); err != nil {
		log.Fatal(err)
	}
	app.Get("/json", hello)
	app.Get("/call", s.call)
	app.Post("/post", post)
	app.Get("/do", s.relayByDo)
	app.Get("/client", s.relayByClient)
	app.Get("/download", s.relayByDo)
	extraRoutes, _ := strconv.Atoi(app.Config.Get("EXTRA_ROUTES")) // unset is none
	for i := range extraRoutes {
		app.Get(fmt.Sprintf("/resource%d/{id}", i), hello)
	}
	if addr := app.Config.Get("PPROF_ADDR"); addr != "" {
		go func() { log.Fatal(http.ListenAndServe(addr, nil)) }()
	} else {
		runtime.MemProfileRate = 0 // as in a program that does not link pprof, such as the peers
	}
	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}

func hello(ctx *zero.Context) error { return ctx.JSON(payload.Hello()) }

func (s server) call(ctx *zero.Context) error {
	var keys payload.KeySet
	if err := ctx.GetService("keys").Get(ctx, s.document, &keys); err != nil {
		return err
	}
	return ctx.JSON(keys)
}

func post(ctx *zero.Context) error {
	var order payload.Order
	if err := ctx.Bind(&order); err != nil {
		return err
	}
	var receipt payload.Receipt
	if err := ctx.GetService("keys").Post(ctx, "/orders", &order, &receipt); err != nil {
		return err
	}
	return ctx.JSON(receipt)
}

func (s server) relayByDo(ctx *zero.Context) error {
	response, err := ctx.GetService("keys").Do(ctx, http.MethodGet, s.document, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return relay(ctx, response)
}

func (s server) relayByClient(ctx *zero.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.baseURL+s.document, nil)
	if err != nil {
		return err
	}
	response, err := ctx.GetService("keys").HTTPClient().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return relay(ctx, response)
}

func relay(ctx *zero.Context, response *http.Response) error {
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the downstream answered %d", response.StatusCode)
	}
	ctx.Response().Header().Set("Content-Type", response.Header.Get("Content-Type"))
	_, err := io.Copy(ctx.Response(), response.Body)
	return err
}
