package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
)

// addTour adds the routes that show retries and the breaker at work, and prints
// what to try.
func addTour(app *zero.App) {
	app.Get("/flaky", callFlaky)
	app.Post("/outage", causeOutage)
	app.Events("/breaker", watchBreaker)
	app.OnStartup(func(context.Context) error {
		for _, line := range thingsToTry(app) {
			app.Logger.Info("try: " + line)
		}
		return nil
	})
}

func callFlaky(ctx *zero.Context) error {
	var answer string
	if err := ctx.GetService("auth-service").Get(ctx, "/flaky", service.Data(&answer)); err != nil {
		return err
	}
	return ctx.JSON(answer)
}

type outage struct {
	Seconds int `json:"seconds"`
}

func causeOutage(ctx *zero.Context) error {
	var outage outage
	if err := ctx.Bind(&outage); err != nil {
		return err
	}
	if outage.Seconds < 0 || outage.Seconds > 600 {
		return zero.NewError(http.StatusBadRequest, "seconds must be from 0 to 600")
	}
	if err := ctx.GetService("auth-service").Post(ctx, "/outage", outage, nil); err != nil {
		return err
	}
	return ctx.JSON(outage)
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
