package main

import (
	"encoding/json"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/redisstore"
)

// The command runs copies of itself as servers.
const (
	roleKey     = "REPLICAS_ROLE"
	replicaRole = "replica"
	appRole     = "app"
	behaviorKey = "REPLICAS_BEHAVIOR"
)

const (
	usualDelay = 5 * time.Millisecond
	tailDelay  = 500 * time.Millisecond
)

// A behavior is how a replica departs from a 200 after usualDelay.
type behavior struct {
	Slower    time.Duration
	TailShare float64 // of responses, which take tailDelay
	Down      bool    // it answers 503
}

// serveReplica counts the requests for /work, and tells that at /count.
func serveReplica() error {
	var b behavior
	if err := json.Unmarshal([]byte(os.Getenv(behaviorKey)), &b); err != nil {
		return err
	}
	var requests atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(requests.Load()) // the client reports a failure
	})
	mux.HandleFunc("/work", func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		switch {
		case b.Down:
			w.WriteHeader(http.StatusServiceUnavailable)
		case rand.Float64() < b.TailShare:
			time.Sleep(tailDelay)
		default:
			time.Sleep(usualDelay + b.Slower)
		}
	})
	return http.ListenAndServe(net.JoinHostPort(os.Getenv("HTTP_HOST"), os.Getenv("HTTP_PORT")), mux)
}

// serveApp passes each request for /work on to the service "api".
func serveApp() error {
	app, err := zero.New(zero.WithStore(redisstore.New()))
	if err != nil {
		return err
	}
	if err := app.AddHTTPService("api", app.Config.Get("SERVICE_API_URL")); err != nil {
		return err
	}
	app.Get("/work", func(ctx *zero.Context) error {
		if err := ctx.GetService("api").Get(ctx, "/work", nil); err != nil {
			return err
		}
		return ctx.JSON("done")
	})
	return app.Run()
}
