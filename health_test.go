package zero_test

import (
	"net/http"
	"strings"
	"testing"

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
			app.FakeService("stock", service.WithBreakerThreshold(1), setting).On("/items", zerotest.Reply{Status: 500})
			if got := app.Call("GET", "/.well-known/health", nil); !strings.Contains(got.Body, `"status":"UP"`) {
				t.Errorf("with the breaker closed, health is %s", got.Body)
			}
			wantError(t, app.GetService("stock").Get(t.Context(), "/items", nil), "500")
			got := app.Call("GET", "/.well-known/health", nil)
			if got.Status != http.StatusOK || !strings.Contains(got.Body, `"status":"DEGRADED","components":{"stock":"DEGRADED"}`) {
				t.Errorf("with the breaker open, health is %d %s", got.Status, got.Body)
			}
		})
	}
}
