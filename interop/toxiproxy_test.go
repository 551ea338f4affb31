package interop

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/mccutchen/go-httpbin/v2/httpbin"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
)

const (
	blackHole = `{"type": "timeout", "attributes": {"timeout": 0}}`
	reset     = `{"type": "reset_peer", "attributes": {"timeout": 0}}`
)

// A link is Toxiproxy in front of an httpbin.
type link struct {
	proxy     *toxiproxy.Proxy
	url       string
	delivered atomic.Int64 // requests that reached httpbin
}

// startLink applies toxics, in Toxiproxy's JSON, to the responses.
func startLink(t *testing.T, toxics ...string) *link {
	l, bin := new(link), httpbin.New()
	upstream := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		l.delivered.Add(1)
		bin.ServeHTTP(w, r)
	}))
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l.proxy = toxiproxy.NewProxy(server, t.Name(), "127.0.0.1:0", strings.TrimPrefix(upstream, "http://"))
	for _, toxic := range toxics {
		l.addToxic(t, toxic)
	}
	require.NoError(t, l.proxy.Start())
	t.Cleanup(l.proxy.Stop)
	l.url = "http://" + l.proxy.Listen
	return l
}

func (l *link) addToxic(t *testing.T, toxic string) {
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
	require.NoError(t, err)
}

func TestToxiproxyLatencyFailsOnlyPastTheTimeout(t *testing.T) {
	t.Parallel()
	bin := newPeer(t, startLink(t, `{"type": "latency", "attributes": {"latency": 4000}}`).url)
	require.ErrorIs(t, bin.Get(t.Context(), "/get?call=first", nil, service.Timeout(100*time.Millisecond)), service.ErrTimeout)

	var got echo
	require.NoError(t, bin.Get(t.Context(), "/get?call=second", &got))
	assert.Equal(t, "second", got.Args.Get("call"), "the late response is not the next call's")
}

func TestToxiproxyResetRepeatsOnlyWhatIsSafe(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		method    string
		options   []service.CallOption
		delivered int64
	}{
		"GET":             {http.MethodGet, nil, 3},
		"POST":            {http.MethodPost, nil, 1},
		"POST with a key": {http.MethodPost, []service.CallOption{service.Header("Idempotency-Key", "7")}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			link := startLink(t, reset)
			bin := newPeer(t, link.url, service.WithMaxRetries(2), service.WithRetryBase(time.Millisecond))
			_, err := bin.Do(t.Context(), test.method, "/anything", nil, test.options...)
			require.ErrorIs(t, err, syscall.ECONNRESET)
			assert.Equal(t, test.delivered, link.delivered.Load())
		})
	}
}

func TestToxiproxyCutBodyNeverLooksWhole(t *testing.T) {
	t.Parallel()
	for framing, path := range map[string]string{"a length": "/range/50000", "chunks": "/stream-bytes/50000"} {
		t.Run(framing, func(t *testing.T) {
			link := startLink(t, `{"type": "limit_data", "attributes": {"bytes": 20000}}`)
			bin := newPeer(t, link.url, service.WithMaxRetries(1), service.WithRetryBase(time.Millisecond))
			require.ErrorIs(t, bin.Get(t.Context(), path, new(echo)), io.ErrUnexpectedEOF)
			assert.EqualValues(t, 2, link.delivered.Load(), "a cut body is retried")

			bin.app.Get("/download", func(ctx *zero.Context) error {
				file, err := bin.Do(ctx, http.MethodGet, path, nil)
				if err != nil {
					return err
				}
				defer file.Body.Close()
				_, err = io.Copy(ctx.Response(), file.Body)
				return err
			})
			download, err := http.Get(serve(t, bin.app) + "/download")
			require.NoError(t, err)
			defer download.Body.Close()
			_, err = io.ReadAll(download.Body)
			require.ErrorIs(t, err, io.ErrUnexpectedEOF, "the app's own client sees the cut too")
		})
	}
}

func TestToxiproxyTrickleEndsACallButNotAStream(t *testing.T) {
	t.Parallel()
	// 20,000 bytes take over 5 s, with no gap near the timeout.
	link := startLink(t, `{"type": "slicer", "attributes": {"average_size": 100, "delay": 25000}}`)
	bin := newPeer(t, link.url, service.WithTimeout(4*time.Second))
	require.ErrorIs(t, bin.Get(t.Context(), "/range/20000", new(echo)), service.ErrTimeout)

	stream, err := bin.Do(t.Context(), http.MethodGet, "/range/20000", nil)
	require.NoError(t, err)
	assert.Len(t, readBody(t, stream), 20000)
}

func TestToxiproxyResponseInTinyPiecesIsReadWhole(t *testing.T) {
	t.Parallel()
	bin := newPeer(t, startLink(t, `{"type": "slicer", "attributes": {"average_size": 2, "delay": 50}}`).url)
	for range 2 {
		var got echo
		require.NoError(t, bin.Get(t.Context(), "/gzip", &got))
		assert.True(t, got.Gzipped)
	}
	assert.Equal(t, 1, bin.count(t, "dials_total"))
}

func TestToxiproxyBlackHoleOpensTheBreakerUntilItHeals(t *testing.T) {
	t.Parallel()
	link := startLink(t)
	bin := newPeer(t, link.url, service.WithBreakerThreshold(3), service.WithBreakerCooldown(3*time.Second))
	require.NoError(t, bin.Get(t.Context(), "/get", nil))

	link.addToxic(t, blackHole)
	assert.Contains(t, bin.app.Call(http.MethodGet, "/.well-known/health", nil).Body, "DEGRADED")
	for range 3 { // a caller's own limit counts only after a second
		require.ErrorIs(t, bin.Get(t.Context(), "/get", nil, service.Timeout(1200*time.Millisecond)), context.DeadlineExceeded)
	}
	require.ErrorIs(t, bin.Get(t.Context(), "/get", nil), service.ErrCircuitOpen)

	link.proxy.Toxics.ResetToxics(t.Context())
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, bin.Get(t.Context(), "/get", nil)) })
	assert.Equal(t, "closed", bin.BreakerState())
}

func TestToxiproxyOneBadReplicaFailsNoCall(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		toxic, metric string
		option        service.Option
	}{
		"a reset is retried elsewhere":     {reset, "retries_total", service.WithMaxRetries(1)},
		"a black hole is hedged elsewhere": {blackHole, "hedges_won_total", service.WithHedgeAfter(100 * time.Millisecond)},
	} {
		t.Run(name, func(t *testing.T) {
			good, bad := startLink(t), startLink(t, test.toxic)
			bin := newPeer(t, good.url, service.WithEndpoints(good.proxy.Listen, bad.proxy.Listen), test.option)
			eventually(t, func(c *assert.CollectT) {
				assert.NoError(t, bin.Get(t.Context(), "/get", nil))
				assert.GreaterOrEqual(c, bin.count(c, test.metric), 2)
			})
			assert.Positive(t, bad.delivered.Load())
		})
	}
}
