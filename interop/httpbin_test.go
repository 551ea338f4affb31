package interop

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/mccutchen/go-httpbin/v2/httpbin"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
)

// An echo is httpbin's account of a request.
type echo struct {
	Method, URL, Data string
	Args, Form        url.Values
	Headers           http.Header
	JSON              json.RawMessage
	Gzipped           bool
}

func startHTTPBin(t *testing.T) (url string) {
	return serve(t, httpbin.New(httpbin.WithMaxDuration(time.Hour)))
}

func TestHTTPBinVerbs(t *testing.T) {
	t.Parallel()
	base := startHTTPBin(t)
	bin, ctx := newPeer(t, base), service.WithCorrelationID(t.Context(), "order-7")

	var got echo
	require.NoError(t, bin.Get(ctx, "/anything/{id}", &got, service.Param("id", "a/b é?"), service.Query("q", "x&y=z"), service.Header("If-Match", `"1"`)))
	assert.True(t, strings.HasPrefix(got.URL, base+"/anything/a%2Fb%20%C3%A9%3F?"), got.URL)
	assert.Equal(t, url.Values{"q": {"x&y=z"}}, got.Args)
	assert.Equal(t, `"1"`, got.Headers.Get("If-Match"))
	assert.Equal(t, "order-7", got.Headers.Get("X-Correlation-ID"))

	for path, send := range map[string]func(context.Context, string, any, any, ...service.CallOption) error{"/post": bin.Post, "/put": bin.Put, "/patch": bin.Patch} {
		var asJSON, asForm echo
		require.NoError(t, send(ctx, path, map[string]string{"name": "Zoë <&>"}, &asJSON))
		assert.JSONEq(t, `{"name":"Zoë <&>"}`, string(asJSON.JSON), path)
		require.NoError(t, send(ctx, path, url.Values{"tag": {"a b", "c&d"}}, &asForm))
		assert.Equal(t, url.Values{"tag": {"a b", "c&d"}}, asForm.Form, path)
	}
	require.NoError(t, bin.Delete(ctx, "/delete", &got))
	assert.Equal(t, http.MethodDelete, got.Method)

	head, err := bin.Do(ctx, http.MethodHead, "/range/100", nil)
	require.NoError(t, err)
	assert.EqualValues(t, 100, head.ContentLength)
	assert.Empty(t, readBody(t, head))
	assert.Equal(t, 1, bin.count(t, "dials_total"), "one connection carries them all")
}

func TestHTTPBinAuth(t *testing.T) {
	t.Parallel()
	base, ctx := startHTTPBin(t), t.Context()

	basic := newPeer(t, base, service.WithBasicAuth("ann", "pä:ss"))
	require.NoError(t, basic.Get(ctx, "/basic-auth/ann/{password}", nil, service.Param("password", "pä:ss")))
	header, _ := requireStatus(t, basic.Get(ctx, "/basic-auth/ann/other", nil), http.StatusUnauthorized)
	assert.Contains(t, header.Get("WWW-Authenticate"), "Basic")

	var got echo
	require.NoError(t, newPeer(t, base, service.WithAPIKey("k-123")).Get(ctx, "/headers", &got))
	assert.Equal(t, []string{"k-123"}, got.Headers["X-Api-Key"])

	var bearer struct{ Token string }
	issuer := startFosite(t, time.Hour)
	require.NoError(t, newPeer(t, base, issuer.credentials(headerClient)).Get(ctx, "/bearer", &bearer))
	assert.Equal(t, issuer.issued(), []string{bearer.Token})
}

func TestHTTPBinRedirects(t *testing.T) {
	t.Parallel()
	bin, elsewhere, ctx := newPeer(t, startHTTPBin(t), service.WithAPIKey("k-123")), startHTTPBin(t), t.Context()
	redirect := func(status int, to string) string {
		return fmt.Sprintf("/redirect-to?status_code=%d&url=%s", status, url.QueryEscape(to))
	}

	for _, path := range []string{"/relative-redirect/10", "/absolute-redirect/10"} {
		var got echo
		require.NoError(t, bin.Get(ctx, path, &got))
		assert.Equal(t, "k-123", got.Headers.Get("X-Api-Key"), path)
	}
	require.ErrorContains(t, bin.Get(ctx, "/redirect/11", nil), "redirects")

	var crossOrigin echo
	require.NoError(t, bin.Get(ctx, redirect(http.StatusFound, elsewhere+"/get"), &crossOrigin, service.Header("X-Tenant", "7")))
	assert.Equal(t, elsewhere+"/get", crossOrigin.URL)
	for _, name := range []string{"X-Api-Key", "X-Tenant", "Referer"} {
		assert.NotContains(t, crossOrigin.Headers, name)
	}

	var repeated, seeOther echo
	require.NoError(t, bin.Post(ctx, redirect(http.StatusTemporaryRedirect, "/post"), []int{1}, &repeated))
	assert.JSONEq(t, "[1]", string(repeated.JSON))
	require.NoError(t, bin.Post(ctx, redirect(http.StatusSeeOther, "/anything"), []int{1}, &seeOther))
	assert.Equal(t, http.MethodGet, seeOther.Method)
	assert.Empty(t, seeOther.Data)
	requireStatus(t, bin.Post(ctx, redirect(http.StatusMovedPermanently, "/get"), []int{1}, nil), http.StatusMovedPermanently)
	requireStatus(t, bin.Post(ctx, redirect(http.StatusTemporaryRedirect, elsewhere+"/post"), []int{1}, nil), http.StatusTemporaryRedirect)
}

func TestHTTPBinCompression(t *testing.T) {
	t.Parallel()
	bin, ctx := newPeer(t, startHTTPBin(t)), t.Context()

	for _, options := range [][]service.CallOption{nil, {service.Header("Accept-Encoding", "gzip")}} {
		var got echo
		require.NoError(t, bin.Get(ctx, "/gzip", &got, options...))
		assert.True(t, got.Gzipped)
	}
	stream, err := bin.Do(ctx, http.MethodGet, "/gzip", nil)
	require.NoError(t, err)
	assert.True(t, json.Valid([]byte(readBody(t, stream))))

	// httpbin sends deflate unasked. The verbs refuse it, and Do hands it over as it came.
	require.Error(t, bin.Get(ctx, "/deflate", new(echo)))
	stream, err = bin.Do(ctx, http.MethodGet, "/deflate", nil)
	require.NoError(t, err)
	defer stream.Body.Close()
	inflated, err := zlib.NewReader(stream.Body)
	require.NoError(t, err)
	var got struct{ Deflated bool }
	require.NoError(t, json.NewDecoder(inflated).Decode(&got))
	assert.True(t, got.Deflated)
}

func TestHTTPBinStreams(t *testing.T) {
	t.Parallel()
	base, ctx := startHTTPBin(t), t.Context()
	bin := newPeer(t, base)
	get := func(path string) *http.Response {
		response, err := bin.Do(ctx, http.MethodGet, path, nil)
		require.NoError(t, err)
		return response
	}

	assert.Equal(t, 50, strings.Count(readBody(t, get("/stream/50")), "\n"))
	const chunks = "/stream-bytes/100000?seed=1&chunk_size=777"
	_, want := fetch(t, base+chunks)
	assert.Equal(t, want, readBody(t, get(chunks)))

	trailed := get("/trailers?Checksum=abc")
	readBody(t, trailed)
	assert.Equal(t, "abc", trailed.Trailer.Get("Checksum"))

	events := get("/sse?count=2&duration=30m")
	first, err := bufio.NewReader(events.Body).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "event: ping\n", first, "the first event comes before the stream's end")
	require.NoError(t, events.Body.Close())

	upload, err := bin.Do(ctx, http.MethodPut, "/upload", io.MultiReader(bytes.NewReader(make([]byte, 900_000))))
	require.NoError(t, err)
	assert.Regexp(t, `"bytes_received": 900000\b`, readBody(t, upload))
}

func TestHTTPBinSlowResponses(t *testing.T) {
	t.Parallel()
	bin, ctx := newPeer(t, startHTTPBin(t)), t.Context()
	shortTimeout := service.Timeout(200 * time.Millisecond)

	require.NoError(t, bin.Get(ctx, "/delay/300ms", nil))
	require.ErrorIs(t, bin.Get(ctx, "/delay/30m", nil, shortTimeout), service.ErrTimeout)
	require.ErrorIs(t, bin.Get(ctx, "/drip?delay=0&numbytes=10&duration=30m", new(echo), shortTimeout), service.ErrTimeout)

	bin.app.Get("/report", func(ctx *zero.Context) error { return bin.Get(ctx, "/delay/30m", nil) }, zero.Timeout(200*time.Millisecond))
	assert.Equal(t, http.StatusGatewayTimeout, bin.app.Call(http.MethodGet, "/report", nil).Status)
}

func TestHTTPBinOddResponses(t *testing.T) {
	t.Parallel()
	bin, ctx := newPeer(t, startHTTPBin(t), service.WithMaxResponseBytes(50_000), service.WithBreakerThreshold(0)), t.Context()

	kept := echo{Method: "kept"}
	require.NoError(t, bin.Get(ctx, "/status/204", &kept))
	assert.Equal(t, "kept", kept.Method)
	require.ErrorContains(t, bin.Get(ctx, "/status/200", new(echo)), "empty")
	for path, contentType := range map[string]string{"/html": "text/html", "/xml": "application/xml", "/image/png": "image/png"} {
		require.ErrorContains(t, bin.Get(ctx, path, new(echo)), contentType)
	}
	require.Error(t, bin.Get(ctx, "/stream/2", new(echo)), "two JSON values are not one")
	require.ErrorIs(t, bin.Get(ctx, "/bytes/50001", new(echo)), service.ErrResponseTooLarge)
	_, body := requireStatus(t, bin.Get(ctx, "/status/418", nil), http.StatusTeapot)
	assert.Contains(t, body, "teapot")
	requireStatus(t, bin.Get(ctx, "/etag/v1", new(echo), service.Header("If-None-Match", `"v1"`)), http.StatusNotModified)

	bin.app.Get("/{status}", func(ctx *zero.Context) error {
		return bin.Get(ctx, "/status/{status}", nil, service.Param("status", ctx.Param("status")))
	})
	for theirs, ours := range map[int]int{401: 502, 402: 424, 404: 404, 429: 429, 500: 502, 599: 502} {
		assert.Equal(t, ours, bin.app.Call(http.MethodGet, fmt.Sprint("/", theirs), nil).Status, "for a downstream %d", theirs)
	}
}
