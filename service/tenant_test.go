package service_test

import (
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/service"
)

func (c client) tenant(t testing.TB, id, url string, options ...service.Option) client {
	t.Helper()
	tenant, err := c.ForTenant(id, url, options...)
	must(t, err)
	t.Cleanup(tenant.Close)
	return client{tenant, c.host, url}
}

func (h *host) series(t testing.TB) (count int) {
	families, err := h.metrics.Gather()
	must(t, err)
	for _, family := range families {
		count += len(family.GetMetric())
	}
	return count
}

func TestATenantInheritsPoliciesButNoIdentity(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		ca := certtest.NewCA(t)
		own, theirs, leaf := newTLSServer(t, ca, false, fresh("1")), newServer(t, inTurn(answer503, fresh("2"))), ca.Issue(t, "shop")
		settings := retrying().with("API_KEY", marker).with("HEADERS", "X-Key="+marker).with("ENDPOINTS", own.address()).with("CACHE_MAX_BYTES", "100000")
		c := newClient(t, own.URL, settings, service.WithSigner(signWith(marker)), service.WithCAFile(ca.File), service.WithClientCertificate(leaf.CertFile, leaf.KeyFile))
		send(t.Context(), c, request{}).wantStatus(t, 200)

		// With the service's TLS files, an http URL would be refused.
		wantEqual(t, "the body, after a retry", send(asUser(t, marker), c.tenant(t, "a", theirs.URL), request{}).body, "2")
		wantNoMarker(t, theirs.requests())
		wantText(t, send(t.Context(), c.tenant(t, "b", own.URL), request{}).err, "certificate")
		own.wantCount(t, 1)

		wantEqual(t, "retries", c.metric(t, "app_http_service_retries_total", "name=api"), 1)
		wantEqual(t, "the service logged", c.lines(t, "call")[2]["service"], any("api"))
		families, err := c.metrics.Gather()
		must(t, err)
		wantEqual(t, "a label has the URL", strings.Contains(fmt.Sprint(families), theirs.address()), false)
	})
}

func TestEachTenantHasItsOwnBreakerLimitAndCredential(t *testing.T) {
	t.Parallel()
	down, up := newServer(t, answer503), newServer(t, answerOK)
	c := newClient(t, up.URL, keys{"CB_FAILURE_THRESHOLD": "1"})
	broken, limited := c.tenant(t, "broken", down.URL), c.tenant(t, "limited", up.URL, service.WithRateLimit(1), service.WithBearerToken("theirs"))
	viaVerbs(t.Context(), broken, request{}).wantStatus(t, 503)
	viaVerbs(t.Context(), broken, request{}).wantError(t, service.ErrCircuitOpen)
	viaVerbs(t.Context(), limited, request{}).wantStatus(t, 200)
	viaVerbs(t.Context(), limited, request{}).wantError(t, service.ErrRateLimited)
	wantEqual(t, "the credential", up.last(t).Header.Get("Authorization"), "Bearer theirs")
	wantEqual(t, "whose breaker opened", c.lines(t, "breaker is open")[0]["tenant"], any("broken"))
	wantEqual(t, "refusals", c.metric(t, "app_http_service_refusals_total"), 2)
	wantEqual(t, "waits, which only a tenant counts", c.metric(t, "app_http_service_limiter_waits_total", "name=api"), 0)

	limited.Close()
	wantText(t, limited.Get(t.Context(), "/", nil), "closed")
	viaVerbs(t.Context(), c, request{}).wantStatus(t, 200)
	_, err := c.ForTenant("bad", "ftp://"+marker)
	wantText(t, err, `tenant "bad"`, "base URL")
	wantNoMarker(t, err)
	_, err = c.Registry.Get("nobody").ForTenant("a", up.URL)
	outcome{err: err}.wantError(t, service.ErrUnknownService)
}

// It is not parallel, since it counts the process's goroutines and heap.
func TestTenThousandIdleTenantsCostNoSeriesOrGoroutine(t *testing.T) {
	ca := certtest.NewCA(t)
	plain, secure := newServer(t, answerOK), newTLSServer(t, ca, true, answerOK)
	c := newClient(t, plain.URL, retrying().with("RATE_LIMIT", "100"))
	must(t, c.Get(t.Context(), "/", nil))
	heap := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	series, goroutines, before := c.series(t), runtime.NumGoroutine(), heap()

	const count, calling = 10_000, 20
	tenants := make([]client, count)
	for i := range tenants {
		tenants[i] = c.tenant(t, fmt.Sprint(i), fmt.Sprint(plain.URL, "/", i), service.WithBearerToken("k"))
	}
	each := (heap() - before) / count
	t.Logf("a tenant takes %d bytes", each)
	wantEqual(t, "a tenant takes over 12 KiB", each > 12<<10, false)

	for i, tenant := range tenants[:calling] {
		for _, tenant := range []client{tenant, c.tenant(t, fmt.Sprint("h2-", i), secure.URL, service.WithCAFile(ca.File), service.WithTimeout(time.Minute))} {
			viaVerbs(t.Context(), tenant, request{method: http.MethodGet}).wantStatus(t, 200)
		}
		if i == 0 {
			wantEqual(t, "new series, which is the count of bad TLS files", c.series(t)-series, 1)
		}
	}
	wantEqual(t, "the protocol", secure.last(t).Proto, "HTTP/2.0")
	wantEqual(t, "new series", c.series(t)-series, 1)
	// The server has one for each HTTP/1.1 connection, and those stay open.
	waitUntil(t, "the tenants have no goroutine", func() bool { return runtime.NumGoroutine() <= goroutines+calling })
}
