package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/service"
)

// addTour adds the routes that show retries and the breaker at work, and prints
// what to try.
func addTour(app *zero.App) {
	api.Get(app, "/flaky", callFlaky, api.Summary("Call a route that fails every other time"), api.Errors(502, 503))
	api.Post(app, "/outage", causeOutage, api.Summary("Make /flaky fail for a while"), api.OperationID("causeOutage"))
	app.Events("/breaker", watchBreaker, api.Summary("The breaker's state, as server-sent events"))
	app.OnStartup(func(context.Context) error {
		for _, line := range thingsToTry(app) {
			app.Logger.Info("try: " + line)
		}
		return nil
	})
}

func callFlaky(ctx *zero.Context, _ struct{}) (string, error) {
	var answer string
	err := ctx.GetService("auth-service").Get(ctx, "/flaky", service.Data(&answer))
	return answer, err
}

type outage struct {
	Seconds int `json:"seconds" form:"seconds" minimum:"0" maximum:"600" example:"10" doc:"How long it lasts"`
}

func causeOutage(ctx *zero.Context, in struct{ Body outage }) (outage, error) {
	return in.Body, ctx.GetService("auth-service").Post(ctx, "/outage", in.Body, nil)
}

// watchBreaker sends the breaker's state now and whenever it changes.
func watchBreaker(ctx *zero.Context, stream *zero.EventStream) error {
	ticks := time.Tick(50 * time.Millisecond)
	for sent := ""; ; {
		if state := ctx.GetService("auth-service").BreakerState(); state != sent {
			if err := stream.Send(zero.Event{Data: state}); err != nil {
				return err
			}
			sent = state
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func thingsToTry(app *zero.App) []string {
	host := app.Config.String("HTTP_HOST", "localhost")
	if ip := net.ParseIP(host); ip.IsUnspecified() {
		host = "localhost"
	}
	base := "http://" + net.JoinHostPort(host, app.Config.String("HTTP_PORT", "8080"))
	return []string{
		fmt.Sprintf("curl %s/status", base),
		fmt.Sprintf("curl %s/.well-known/health", base),
		fmt.Sprintf("curl %s/metrics", base),
		fmt.Sprintf("curl %s/flaky", base),
		fmt.Sprintf("curl %s/outage -d seconds=10", base),
		fmt.Sprintf("%s/ and %[1]s/.well-known/swagger in a browser", base),
	}
}
