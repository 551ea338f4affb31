package zero_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

func TestAnOpenBreakerDegradesHealthAndNeverFailsReadiness(t *testing.T) {
	t.Parallel()
	for name, setting := range map[string]service.Option{
		"ordinary": {}, "critical": service.WithCritical(true), "not probed": service.WithHealthPath("off"),
	} {
		t.Run(name, func(t *testing.T) {
			app := zerotest.NewApp(t, nil)
			app.FakeService("stock", service.WithBreakerThreshold(1), service.WithBreakerCooldown(time.Hour), setting).On("/items", zerotest.Reply{Status: 500})
			health := func() string {
				got := app.Call("GET", "/.well-known/health", nil)
				return fmt.Sprint(got.Status, " ", got.Body)
			}
			awaitHealth(t, health, "200 ", `"status":"UP"`)
			wantError(t, app.GetService("stock").Get(t.Context(), "/items", nil), "500")
			if got := health(); !holdsAll(got, []string{"200 ", `"status":"DEGRADED","components":{"stock":"DEGRADED"}`}) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAServiceThatIsRefusedLeavesNothingRegistered(t *testing.T) {
	t.Parallel()
	app, fake := zerotest.NewApp(t, nil), zerotest.NewService(t)
	app.AddHealthCheck("stock", func(context.Context) error { return nil })
	wantError(t, app.AddHTTPService("stock", fake.URL), "stock", "taken")
	if err := app.GetService("stock").Get(t.Context(), "/", nil); !errors.Is(err, service.ErrUnknownService) {
		t.Errorf("a call gave %v", err)
	}
	if seen := app.Call("GET", "/metrics", nil).Body + app.Logs(); strings.Contains(seen, `"stock"`) {
		t.Errorf("the metrics or the log show the service: %q", linesWith(seen, `"stock"`))
	}
	// A service that is not probed may share its name with the check that stands for it.
	must(t, app.AddHTTPService("stock", fake.URL, service.WithHealthPath("off")))
}
