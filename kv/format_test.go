package kv_test

import (
	"io"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/service"
)

// anonymousKey is where the Idempotency-Key 7 of no caller is kept.
const anonymousKey = "shop:kv:idempotency:6ed10e5b2050468ee81cdc22fd5061fb883e12b6852cca5eda5b0316fc60f35a"

func fixture(t *testing.T, name string) []byte {
	stored, err := os.ReadFile("testdata/v1/" + name)
	must(t, err)
	return stored
}

func (s *server) wantFixture(t *testing.T, key, name string) {
	t.Helper()
	if got, err := s.Storage.Get(t.Context(), key); string(got) != string(fixture(t, name)) {
		t.Errorf("%s holds %q, %v; want the fixture %s", key, got, err, name)
	}
}

func TestVersion1OfIdempotencyRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, func(ctx *zero.Context, _ int64) error {
			ctx.Response().Header().Set("Content-Type", "text/plain")
			ctx.Response().Header().Set("Location", "/orders/1")
			ctx.Response().WriteHeader(http.StatusCreated)
			_, err := io.WriteString(ctx.Response(), "placed")
			return err
		})
		for name, status := range map[string]int{"idempotency-done": 201, "idempotency-too-large": 410, "idempotency-running": 503, "cache-value": 500} {
			must(t, s.Set(t.Context(), anonymousKey, fixture(t, name), 0))
			s.want(s.post(), status, 0)
		}
		// The claim of a replica that crashed.
		must(t, s.Set(t.Context(), anonymousKey, fixture(t, "idempotency-running"), 20*time.Second))
		s.want(s.post(), 201, 1)
		s.wantFixture(t, anonymousKey, "idempotency-done")
	})
}

func TestVersion1OfCachedValues(t *testing.T) {
	cacheTest(t, func(t *testing.T, s *server, r kvtest.Replica, c *counter) {
		must(t, s.Set(t.Context(), "shop:kv:data:k", fixture(t, "cache-value"), 0))
		c.want(t, r, 41)
		must(t, s.Set(t.Context(), "shop:kv:data:k", fixture(t, "cache-loading"), 0))
		c.loads.Store(40)
		time.AfterFunc(time.Second/2, func() { s.wantFixture(t, "shop:kv:data:k", "cache-loading") })
		c.want(t, r, 41)
		s.wantFixture(t, "shop:kv:data:k", "cache-value")
	})
}

func TestVersion1OfCronClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newServer(t)
		r := s.replica(t, nil)
		must(t, r.AddCronJob("@daily", "report", nothing, kv.OneReplica(r.Store)))
		r.Start()
		must(t, r.RunCronJob(service.WithCorrelationID(t.Context(), "run-7"), "report"))
		time.Sleep(23 * time.Hour)
		s.wantFixture(t, "shop:kv:cron:report:2000-01-01T00:00:00Z", "cron-claim")
	})
}
