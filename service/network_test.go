package service_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/service"
)

func gzipped(t testing.TB, text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err := io.WriteString(w, text)
	must(t, errors.Join(err, w.Close()))
	return packed.String()
}

func answerGzip(status int, packed string) http.HandlerFunc {
	return answer(status, packed, "Content-Encoding", "gzip")
}

func TestBurstsReuseTheirConnections(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		gate := make(chan struct{})
		s := newServer(t, after(gate, answerOK))
		c := newClient(t, s.URL, nil)
		for range 5 {
			wait := holdCalls(t, s, c, send, 64, 200)
			for range 64 {
				gate <- struct{}{}
			}
			wait()
		}
		wantEqual(t, "connections", s.conns.Load(), 64)
	})
}

func TestAServerThatClosesIdleConnectionsFailsNoGetAndDoublesNoPost(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		const idle = 10 * time.Millisecond
		s := unstartedServer(t, answerOK)
		s.Config.IdleTimeout = idle
		s.Start()
		var succeeded [8 * 25]bool
		together(8, func(caller int) {
			c := newClient(t, s.URL, keys{"CB_FAILURE_THRESHOLD": "0"})
			for id := caller; id < len(succeeded); id += 8 {
				succeeded[id] = send(t.Context(), c, request{method: http.MethodPost, body: strconv.Itoa(id)}).status == 200
				time.Sleep(idle)
				send(t.Context(), c, request{}).wantStatus(t, 200)
				time.Sleep(idle)
			}
		})()
		delivered := map[string]int{}
		for _, r := range s.requests() {
			delivered[r.Body]++
		}
		for id, ok := range succeeded {
			// Each caller's first POST has a new connection, and so cannot fail.
			if n := delivered[strconv.Itoa(id)]; n > 1 || ok && n == 0 || id < 8 && !ok {
				t.Errorf("POST %d was delivered %d times; succeeded: %v", id, n, ok)
			}
		}
	})
}

func TestHTTPSWithGzipOverBothProtocols(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		ca := certtest.NewCA(t)
		for proto, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
			s := newTLSServer(t, ca, http2, inTurn(answerGzip(503, gzipped(t, "busy")), answerGzip(200, gzipped(t, largeJSON))))
			c := newClient(t, s.URL, retrying(), service.WithCAFile(ca.File))
			got := send(t.Context(), c, request{method: http.MethodPut, body: post.body})
			got.wantStatus(t, 200)
			wantEqual(t, "the body", got.body, largeJSON)
			wantEqual(t, "Content-Encoding", got.header.Get("Content-Encoding"), "")
			wantEqual(t, "the request", s.last(t).Proto+s.last(t).Header.Get("Accept-Encoding")+s.last(t).Body, proto+"gzip"+post.body)
		}
	})
}

func TestOnlyTheVerbsDecodeGzipThatTheCallerAskedFor(t *testing.T) {
	t.Parallel()
	packed, asked := gzipped(t, "[1]"), request{header: http.Header{"Accept-Encoding": {"gzip"}}}
	c := newClient(t, newServer(t, inTurn(answerGzip(400, packed), answerGzip(200, packed))).URL, nil)
	wantEqual(t, "a failure's body", viaVerbs(t.Context(), c, asked).body, "[1]")
	wantEqual(t, "the verbs' body", viaVerbs(t.Context(), c, asked).body, "[1]")
	wantEqual(t, "Do's body", viaDo(t.Context(), c, asked).body, packed)
	wantEqual(t, "HTTPClient's body", viaHTTPClient(t.Context(), c, asked).body, packed)
}

func TestDamagedGzipIsAnError(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		packed := gzipped(t, "[1]")
		for _, damaged := range []string{"[1] is not gzip", packed[:len(packed)-4], packed[:len(packed)-8] + "12345678"} {
			send(t.Context(), newClient(t, newServer(t, answerGzip(200, damaged)).URL, nil), request{}).wantError(t)
		}
	})
}

// It is not parallel, since it reads the whole process's allocations.
func TestAGzipBombIsRefusedInBoundedMemory(t *testing.T) {
	s := newServer(t, answerGzip(200, strings.Repeat(gzipped(t, strings.Repeat(" ", 1<<20)), 512)))
	c := newClient(t, s.URL, retrying().with("CB_FAILURE_THRESHOLD", "1").with("TIMEOUT_MS", "600000"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	viaVerbs(t.Context(), c, request{}).wantError(t, service.ErrResponseTooLarge)
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 4*32 {
		t.Errorf("%d MiB were allocated under a limit of 32", allocated)
	}
	s.wantCount(t, 1)
	c.wantBreaker(t, "closed", 0)
}

func TestTheSizeLimitIsExactAndSparesStreams(t *testing.T) {
	t.Parallel()
	for _, handler := range []http.HandlerFunc{answer(200, largeJSON), answer(200, largeJSON, "Content-Length", strconv.Itoa(len(largeJSON))), answerGzip(200, gzipped(t, largeJSON))} {
		s := newServer(t, handler)
		fits, tight := newClient(t, s.URL, nil, service.WithMaxResponseBytes(len(largeJSON))), newClient(t, s.URL, nil, service.WithMaxResponseBytes(len(largeJSON)-1))
		viaVerbs(t.Context(), tight, request{}).wantError(t, service.ErrResponseTooLarge)
		for _, got := range []outcome{viaVerbs(t.Context(), fits, request{}), viaDo(t.Context(), tight, request{}), viaHTTPClient(t.Context(), tight, request{})} {
			wantEqual(t, "the body", got.body, largeJSON)
		}
	}
}

// drip sends n digits, one every 50 ms, and then runs last.
func drip(n int, last http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < n && r.Context().Err() == nil; i++ {
			_, _ = io.WriteString(w, "1")
			w.(http.Flusher).Flush()
			time.Sleep(50 * time.Millisecond)
		}
		last(w, r)
	}
}

func TestTheTimeoutCoversAVerbsWholeBodyButOnlyAStreamsPauses(t *testing.T) {
	t.Parallel()
	endless := newClient(t, newServer(t, drip(math.MaxInt, hangUp)).URL, keys{"TIMEOUT_MS": "300"})
	viaVerbs(within(t, longWait), endless, request{}).wantError(t, service.ErrTimeout, context.DeadlineExceeded)
	retryIfStalled(t, func(scale time.Duration) error {
		digits := 8 * int(scale)
		c := newClient(t, newServer(t, drip(digits, answer(200, ""))).URL, keys{"TIMEOUT_MS": millis(scale * 300 * time.Millisecond)})
		got := viaDo(t.Context(), c, request{})
		if got.err == nil {
			wantEqual(t, "the stream", got.body, strings.Repeat("1", digits))
		}
		return got.err
	})
}

func TestABodyThatStallsTimesOut(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		c := newClient(t, newServer(t, drip(1, stall)).URL, keys{"TIMEOUT_MS": "200"})
		send(t.Context(), c, request{}).wantError(t, service.ErrTimeout)
	})
}

// proxied spells s's host so that it is still loopback, but is not exempt from proxies.
func proxied(s *server) string { return strings.Replace(s.URL, "127.0.0.1", "LocalHost", 1) }

func hostWith(t testing.TB, values map[string]string) *host {
	return newHost(t, service.Host{Config: config.FromMap(values)})
}

func TestProxiesComeFromTheConfiguration(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, key := range []string{"HTTP_PROXY", "http_proxy"} {
			s, proxy := newServer(t, answerOK), newServer(t, answerOK)
			send(t.Context(), hostWith(t, map[string]string{key: proxy.URL}).client(t, "api", proxied(s)), request{path: "/x"}).wantStatus(t, 200)
			wantEqual(t, "the proxy's target", proxy.last(t).Target, proxied(s)+"/x")
			s.wantCount(t, 0)
			send(t.Context(), hostWith(t, map[string]string{key: proxy.URL, "NO_PROXY": "localhost"}).client(t, "api", proxied(s)), request{}).wantStatus(t, 200)
			s.wantCount(t, 1)
		}
	})
}

func TestHTTPSTunnelsThroughAProxyThatSeesNoCredential(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		ca := certtest.NewCA(t)
		s := newTLSServer(t, ca, true, answerOK)
		proxy := newServer(t, func(w http.ResponseWriter, _ *http.Request) {
			near, _, err := http.NewResponseController(w).Hijack()
			far, dialErr := net.Dial("tcp", s.address())
			if err = errors.Join(err, dialErr); err != nil {
				panic(err)
			}
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			ends := []net.Conn{near, far}
			together(2, func(i int) {
				_, _ = io.Copy(ends[i], ends[1-i])
				ends[i].Close()
			})()
		})
		c := hostWith(t, map[string]string{"HTTPS_PROXY": proxy.URL}).client(t, "api", proxied(s), service.WithCAFile(ca.File), service.WithAPIKey(marker))
		send(t.Context(), c, request{}).wantStatus(t, 200)
		wantEqual(t, "the proxy's method", proxy.last(t).Method, http.MethodConnect)
		wantNoMarker(t, proxy.last(t))
		wantEqual(t, "the key", s.last(t).Header.Get("X-Api-Key"), marker)
	})
}

func TestAProxyThatDoesNotParseIsRefusedNotBypassed(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		for _, format := range []string{"http://user:%s%%@127.0.0.1:1", "user:%s%%@127.0.0.1:1", "http://user:a/%s@127.0.0.1:1"} {
			_, err := hostWith(t, map[string]string{key: fmt.Sprintf(format, marker)}).Add("api", "http://127.0.0.1:1")
			wantText(t, err, key)
			wantNoMarker(t, err)
		}
	}
}
