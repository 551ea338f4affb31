package middleware_test

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"runtime"
	"testing"
	"time"

	"github.com/zero/zero/internal/jwks/issuertest"
	"github.com/zero/zero/middleware"
)

// measure times guard, which must admit r. prepare, if not nil, changes r before each request.
func measure(b *testing.B, guard middleware.Func, r *http.Request, prepare func(i int)) {
	admitted, sent := 0, 0
	handler, w := guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { admitted++ })), httptest.NewRecorder()
	b.ReportAllocs()
	for ; b.Loop(); sent++ {
		if prepare != nil {
			prepare(sent)
		}
		handler.ServeHTTP(w, r)
	}
	if admitted != sent {
		b.Fatalf("admitted %d of %d", admitted, sent)
	}
}

func BenchmarkAPIKey(b *testing.B) {
	measure(b, must(middleware.APIKey("first", "second")), newRequest("", "GET /", "x-api-key: second"), nil)
}

func BenchmarkJWT(b *testing.B) {
	for _, key := range []issuertest.Key{rsaKey("RS256", 2048), issuertest.NewKey(b, "ES256")} {
		authenticate := newJWT(b, issuertest.New(b, key))
		b.Run(key.ID+"/remembered", func(b *testing.B) {
			measure(b, authenticate, newRequest("", "GET /", bearer(key.Sign(b, nil))), nil)
		})
		b.Run(key.ID+"/first use", func(b *testing.B) {
			r := newRequest("", "GET /")
			measure(b, authenticate, r, func(i int) {
				b.StopTimer()
				r.Header.Set("Authorization", "Bearer "+key.Sign(b, claims{"jti": i}))
				b.StartTimer()
			})
		})
	}
}

func BenchmarkJWTAndTwentyRoleRules(b *testing.B) {
	key := issuertest.NewKey(b, "a")
	var rules []middleware.Rule
	for _, letter := range "abcdefghijklmnopqrst" {
		rules = append(rules, rule("ADMIN", "*", "/api/"+string(letter)+"/*"))
	}
	authenticate, authorize := newJWT(b, issuertest.New(b, key)), must(middleware.Roles(rules...))
	measure(b, func(next http.Handler) http.Handler { return authenticate(authorize(next)) },
		newRequest("", "GET /api/t/42", bearer(key.Sign(b, claims{"role": "ADMIN"}))), nil)
}

func BenchmarkRateLimitWithAMillionClients(b *testing.B) {
	clients := make([]string, 1_000_000)
	for i := range clients {
		clients[i] = netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), 1024).String()
	}
	heapMiB := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	before := heapMiB()
	limit, r := must(middleware.RateLimit(middleware.RateLimitConfig{Max: 1000, Window: time.Hour})), newRequest("", "GET /")
	measure(b, limit, r, func(i int) { r.RemoteAddr = clients[i%len(clients)] })
	b.ReportMetric(heapMiB()-before, "MiB-held")
	runtime.KeepAlive(limit)
	runtime.KeepAlive(clients)
}
