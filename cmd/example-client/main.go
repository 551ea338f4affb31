// Command example-client serves /status with the public keys of an auth
// service. Run it with make run-example.
package main

import (
	"log"

	"github.com/zero/zero"
)

type publicKey struct {
	Kid string `json:"kid"`
	Kty string `json:"kty"`
	Use string `json:"use"`
	N   string `json:"n"`
	E   string `json:"e"`
	Alg string `json:"alg"`
}

type publicKeys struct {
	Keys []publicKey `json:"keys"`
}

func main() {
	app, err := zero.New()
	if err != nil {
		log.Fatal(err)
	}
	url, options, err := findAuthService(app)
	if err != nil {
		log.Fatal(err)
	}
	if err := app.AddHTTPService("auth-service", url, options...); err != nil {
		log.Fatal(err)
	}

	app.Get("/status", serviceStatus)
	addTour(app)

	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}

func serviceStatus(ctx *zero.Context) error {
	var keys publicKeys
	if err := ctx.GetService("auth-service").Get(ctx, "/keys", &keys); err != nil {
		return err
	}
	return ctx.JSON(keys)
}
