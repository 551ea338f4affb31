package main

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/kv"
)

// newWithStandIns is zero.New for the demo. If STAND_INS_ADDR is set, it first
// starts the login, catalogue, payments and shipping services there, for as
// long as the process lives. A command, such as migrate, runs without them.
func newWithStandIns() (*zero.App, error) {
	settings, err := config.Load("configs")
	if err != nil {
		return nil, err
	}
	address := settings.Get("STAND_INS_ADDR")
	if address == "" || len(os.Args) > 1 {
		return zero.New()
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	standIns, err := newStandIns(listener)
	if err != nil {
		return nil, err
	}
	go func() { log.Fatal(standIns.RunContext(context.Background())) }()

	app, err := zero.New()
	if err != nil {
		return nil, err
	}
	app.OnStartup(func(context.Context) error {
		id := orderID("ann", "first")
		event := fmt.Appendf(nil, `{"order":%q}`, id)
		fmt.Printf(tour, "localhost:"+settings.Get("HTTP_PORT"), address, id, event, sign(settings.Get("WEBHOOK_SECRET"), event))
		return nil
	})
	return app, nil
}

const tour = `
Try these in another terminal:

  AUTH="Authorization: Bearer $(curl -s %[2]s/token)"
  curl %[1]s/products

  # Order some tea. Send it again, and there is still one order.
  curl %[1]s/orders -H "$AUTH" -H 'Idempotency-Key: first' -d sku=tea -d quantity=2

  # It is charged and shipped in the background.
  curl %[1]s/orders/%[3]s -H "$AUTH"
  curl %[1]s/orders/%[3]s/invoice -H "$AUTH"

  # Report its delivery, as the shipping service would.
  curl %[1]s/webhooks/delivered -H 'Content-Type: application/json' -d '%[4]s' -H 'X-Signature: %[5]s'

  # The payment for the first of these will be declined. The second breaks a rule.
  curl %[1]s/orders -H "$AUTH" -H 'Idempotency-Key: second' -d sku=teapot -d quantity=9
  curl %[1]s/orders -H "$AUTH" -H 'Idempotency-Key: third' -d sku=tea -d quantity=0

  curl %[1]s/.well-known/health
  curl %[1]s/.well-known/openapi.json -H "$AUTH"

`

func newStandIns(listener net.Listener) (*zero.App, error) {
	app, err := zero.New(zero.WithListener(listener), zero.WithConfig(config.FromMap(nil)), zero.WithLogOutput(io.Discard))
	if err != nil {
		return nil, err
	}
	store, err := kv.Open(app, kv.Memory(), kv.AllowMemory())
	if err != nil {
		return nil, err
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}

	app.Get("/keys", func(ctx *zero.Context) error {
		key := map[string]string{"kty": "OKP", "crv": "Ed25519", "x": base64.RawURLEncoding.EncodeToString(public)}
		return ctx.RawJSON(map[string][]map[string]string{"keys": {key}})
	})
	app.Get("/token", func(ctx *zero.Context) error {
		token, err := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{
			"iss": "stand-ins", "aud": "shop", "sub": "ann", "scope": "orders:read orders:write", "exp": time.Now().Add(time.Hour).Unix(),
		}).SignedString(private)
		if err != nil {
			return err
		}
		_, err = io.WriteString(ctx.Response(), token)
		return err
	})
	app.Get("/products", func(ctx *zero.Context) error {
		return ctx.RawJSON([]Product{{"tea", 450}, {"coffee", 700}, {"teapot", 3000}})
	})

	honourKeys := kv.Idempotent(store, kv.AllowAnonymous())
	app.Post("/charges", func(ctx *zero.Context) error {
		var charge payment
		if err := ctx.Bind(&charge); err != nil {
			return err
		}
		if charge.Cents > 10_000 {
			return zero.NewError(http.StatusPaymentRequired, "over the card's limit")
		}
		return ctx.JSON("charged")
	}, honourKeys)
	app.Post("/parcels", func(ctx *zero.Context) error { return ctx.JSON("sent") }, honourKeys)
	return app, nil
}
