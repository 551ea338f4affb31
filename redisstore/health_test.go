package redisstore_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

func TestAnOutageDegradesTheApp(t *testing.T) {
	fake := restartableFake(t)
	app := zerotest.NewApp(t, map[string]string{"REDIS_HOST": fake.Host(), "REDIS_PORT": fake.Port()}, zero.WithStore(newStore()))
	app.Start()
	reports := func(degraded bool) func() bool {
		return func() bool {
			health := app.Call(http.MethodGet, "/.well-known/health", nil)
			if health.Status != http.StatusOK {
				t.Fatalf("the app left service: %d %s", health.Status, health.Body)
			}
			return strings.Contains(health.Body, "DEGRADED") == degraded
		}
	}
	eventually(t, "the app is up", reports(false))
	fake.Close()
	eventually(t, "the app is degraded", reports(true))
	must(t, fake.Restart())
	eventually(t, "the app is up again", reports(false))
}
