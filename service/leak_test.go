package service_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/logger"
	"github.com/zero/zero/service"
)

// quietClient logs and counts as usual, but keeps no line.
func quietClient(t testing.TB, url string, options ...service.Option) client {
	none := keys{}.config()
	discard, err := logger.New(io.Discard, none.Get)
	must(t, err)
	added, err := service.NewRegistry(service.Host{Config: none, Logger: discard, Metrics: prometheus.NewRegistry()}).Add("api", url, options...)
	must(t, err)
	t.Cleanup(added.Close)
	return client{Client: added, url: url}
}

type footprint struct{ heapKiB, goroutines, descriptors int }

func measureFootprint() footprint {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	open, _ := os.ReadDir("/dev/fd") // none, on a system without it
	return footprint{int(memory.HeapAlloc >> 10), runtime.NumGoroutine(), len(open)}
}

// wantFlat makes calls through every entry point, one in a hundred of them
// retried. Its tests are not parallel, since it measures the whole process.
func wantFlat(t *testing.T, http2 bool, calls int) {
	const callers = 6
	ca, packed := certtest.NewCA(t), gzipped(t, largeJSON[:1000]+"0]")
	var served atomic.Int64
	s := newTLSServer(t, ca, http2, func(w http.ResponseWriter, r *http.Request) {
		if served.Add(1)%100 == 0 {
			answerGzip(503, packed)(w, r)
		} else {
			answerGzip(200, packed)(w, r)
		}
	})
	c := quietClient(t, s.URL, service.WithCAFile(ca.File), service.WithMaxRetries(5), service.WithRetryBase(0))
	run := func(calls int) footprint {
		together(callers, func(caller int) {
			for i := caller; i < calls && !t.Failed(); i += callers {
				[]entryPoint{viaVerbs, viaDo, viaHTTPClient}[caller%3](t.Context(), c, request{}).wantStatus(t, 200)
				s.forget()
			}
		})()
		return measureFootprint()
	}
	before := run(600)
	after := run(calls)
	t.Logf("%d calls: %+v, then %+v", calls, before, after)
	// A caller may yet open its connection: two descriptors and a few goroutines, at both ends.
	if after.heapKiB > before.heapKiB+1024 || after.goroutines > before.goroutines+2*callers || after.descriptors > before.descriptors+2*callers {
		t.Error("the footprint grew")
	}
}

func (s *server) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

func TestHTTPSWithGzipLeaksNothing(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP2=", http2), func(t *testing.T) { wantFlat(t, http2, 2000) })
	}
}
