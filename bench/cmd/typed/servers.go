package main

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/go-chi/chi/v5"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/bench/internal/payload"
	"github.com/zero/zero/bench/internal/peer"
)

const maxBody = 4 << 20

// An order is a payload.Order with rules.
type order struct {
	ID       int64 `json:"id" minimum:"1"`
	Customer struct {
		Name    string `json:"name" minLength:"1" maxLength:"100"`
		Email   string `json:"email" format:"email"`
		Address string `json:"address" maxLength:"200"`
	} `json:"customer"`
	Placed time.Time         `json:"placed"`
	Paid   bool              `json:"paid"`
	Note   string            `json:"note,omitempty" maxLength:"200"`
	Labels map[string]string `json:"labels" maxProperties:"10"`
	Items  []struct {
		SKU      string   `json:"sku" minLength:"1"`
		Title    string   `json:"title" maxLength:"100"`
		Quantity int      `json:"quantity" minimum:"1" maximum:"99"`
		Price    float64  `json:"price" minimum:"0"`
		Tags     []string `json:"tags" maxItems:"5"`
	} `json:"items" minItems:"1"`
}

type createOrder struct{ Body order }

func receipt(o *order) payload.Receipt { return payload.Receipt{ID: o.ID, Status: "accepted"} }

// serve runs the named server until it is killed.
func serve(name string) error {
	if name == "huma" {
		return serveHuma()
	}
	app, err := zero.New()
	if err != nil {
		return err
	}
	if name == "typed" {
		api.Post(app, "/orders", func(_ *zero.Context, in createOrder) (payload.Receipt, error) {
			return receipt(&in.Body), nil
		}, zero.MaxBodySize(maxBody))
		return app.Run()
	}
	app.Post("/orders", func(ctx *zero.Context) error {
		var o order
		if err := ctx.Bind(&o); err != nil {
			return err
		}
		return ctx.JSON(receipt(&o))
	})
	return app.Run()
}

func serveHuma() error {
	type response struct {
		Body payload.Envelope[payload.Receipt]
	}
	router, stack, config := chi.NewRouter(), peer.NewBufferedStack(), huma.DefaultConfig("orders", "1")
	config.CreateHooks = nil // these add a $schema link to each response, which zero does not send
	humaAPI := humachi.New(router, config)
	humaAPI.UseMiddleware(func(ctx huma.Context, next func(huma.Context)) {
		start := time.Now()
		next(ctx)
		stack.Served(ctx.Method(), ctx.Operation().Path, ctx.URL().Path, ctx.Status(), start)
	})
	huma.Register(humaAPI, huma.Operation{Method: http.MethodPost, Path: "/orders", MaxBodyBytes: maxBody},
		func(_ context.Context, in *createOrder) (*response, error) {
			return &response{payload.Wrap(receipt(&in.Body))}, nil
		})
	return http.ListenAndServe(peer.ReadSettings().Addr, router)
}
