package server_test

import (
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

func onEachPath(b *testing.B, run func(*testing.B, *running)) {
	for _, fast := range []bool{true, false} {
		b.Run(pathName(fast), func(b *testing.B) {
			body, contentType := []byte(`{"data":"Hello, World!"}`), []string{"application/json"}
			run(b, setup{fast: fast}.start(b, func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Content-Type"] = contentType
				_, _ = w.Write(body)
			}))
		})
	}
}

func BenchmarkRequest(b *testing.B) {
	onEachPath(b, func(b *testing.B, r *running) {
		c, request := r.dial(), []byte(get)
		b.ReportAllocs()
		for b.Loop() {
			must(c.Write(request))
			must(c.reader.ReadSlice('}'))
		}
	})
}

// BenchmarkIdleConnection counts the client's net.Conn too.
func BenchmarkIdleConnection(b *testing.B) {
	const conns = 400
	inUse := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc + stats.StackInuse)
	}
	onEachPath(b, func(b *testing.B, r *running) {
		before := inUse()
		for range conns {
			c := r.dial().send(post(strings.Repeat("x", 20_000)))
			must(io.ReadAll(c.response().Body))
		}
		b.ReportMetric((inUse()-before)/conns, "B/conn")
		b.ReportMetric(0, "ns/op")
	})
}
