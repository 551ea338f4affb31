package zero_test

import (
	"net/http"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

func TestAPreflightReachesNoMiddlewareThatPermissionsGuard(t *testing.T) {
	t.Parallel()
	issuer := zerotest.NewIssuer(t)
	app := zerotest.NewApp(t, issuer.Settings(nil))
	cache := zero.Middleware(func(http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("the cached payroll")) })
	})
	app.Get("/payroll", says("the payroll"), zero.Roles("admin"), cache)
	got := app.Call("OPTIONS", "/payroll", nil, zerotest.Bearer(issuer.Token(nil)), zerotest.Header("Access-Control-Request-Method", "GET"))
	if got.Status != http.StatusMethodNotAllowed {
		t.Errorf("a caller with no role got %d %s", got.Status, got.Body)
	}
}
