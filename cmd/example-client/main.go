// Command example-client serves /status with the public keys of an auth
// service. Run it with make run-example.
package main

import (
	"log"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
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

	addRoutes(app)

	if err := app.Run(); err != nil {
		log.Fatal(err)
	}
}

func addRoutes(app *zero.App) {
	api.Get(app, "/status", serviceStatus, api.Summary("The auth service's public keys"))
	addTour(app)
}

func serviceStatus(ctx *zero.Context, _ struct{}) (publicKeys, error) {
	var keys publicKeys
	err := ctx.GetService("auth-service").Get(ctx, "/keys", &keys)
	return keys, err
}
