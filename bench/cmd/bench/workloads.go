package main

import (
	"net/http"

	"github.com/zero/zero/bench/internal/payload"
)

// A server is a program under ./servers. All have the same routes and read the
// same variables.
type server struct {
	name, title string
	program     string
	args, env   []string
}

const (
	zero         = "zero"
	gin          = "gin"
	fiber        = "fiber"
	fiberTuned   = "fiber-tuned"
	zeroStandard = "zero-standard"
	bare         = "nethttp"
)

// allServers are those that -servers can name.
func allServers() []server {
	return append(servers(), server{name: zeroStandard, title: "zero, no fast path", program: zero, env: []string{"ZERO_HTTP_FAST_PATH=false"}})
}

// servers are those of the chart, which run by default.
func servers() []server {
	return []server{
		{name: zero, title: "zero", program: zero},
		{name: gin, title: "Gin stack", program: gin},
		{name: fiber, title: "Fiber", program: fiber},
		{name: fiberTuned, title: "Tuned Fiber", program: fiber, args: []string{"-tuned"}},
		{name: bare, title: "Bare net/http", program: bare},
	}
}

const (
	mainSet = "main"
	wideSet = "wide"
)

// A workload is a request, its expected response, and a way to measure it.
type workload struct {
	name, set string
	method    method
	without   []string // servers that cannot do it
	program   string   // in place of the server's own

	path   string
	body   []byte // to POST
	status int    // if not 200
	want   []byte // the whole response
	part   string // or a part of it, where servers differ

	document    string   // the downstream path to fetch, if not /keys
	env         []string // $HTTP and the like stand for the downstream's details
	connections int      // if not 64
	timeFactor  int      // if set, rounds are this much longer, so that a slow server finishes enough requests
	bothCores   bool
	upload      []byte // if set, 1% of requests POST it to /post, in chunks
}

func workloads() []workload {
	hello := payload.Encode(payload.Wrap(payload.Hello()))
	keySet := func(n int) []byte { return payload.Encode(payload.Wrap(payload.Keys(n))) }
	keys, rawKeys := keySet(smallKeys), payload.Encode(payload.Keys(smallKeys))
	order := payload.Encode(payload.NewOrder())
	fibers := []string{fiber, fiberTuned}
	const trust = "SERVICE_KEYS_TLS_CA_FILE=$CA_FILE"

	return []workload{
		{name: "json", set: mainSet, path: "/json", want: hello},
		{name: "call", set: mainSet, path: "/call", want: keys},
		{name: "large", set: mainSet, path: "/call", document: "/100kb", want: keySet(keysIn100KB)},
		{name: "post", set: mainSet, path: "/post", body: order, want: payload.Encode(payload.Wrap(receipt()))},
		{name: "p99", set: mainSet, method: latency, path: "/call", want: keys},
		{name: "smallest", set: mainSet, method: footprint, program: "smallest", path: "/call", want: keys, without: []string{gin, fiber, fiberTuned, bare}},

		{name: "do", set: wideSet, path: "/do", want: rawKeys},
		{name: "httpclient", set: wideSet, path: "/client", want: rawKeys},
		{name: "oauth", set: wideSet, path: "/call", want: keys, without: fibers, env: []string{
			"SERVICE_KEYS_API_KEY=", "SERVICE_KEYS_OAUTH_TOKEN_URL=$HTTP/token", "SERVICE_KEYS_OAUTH_CLIENT_ID=bench", "SERVICE_KEYS_OAUTH_CLIENT_SECRET=secret",
		}},
		{name: "https", set: wideSet, path: "/call", want: keys, env: []string{"SERVICE_URL=$HTTPS", trust}},
		{name: "http2", set: wideSet, path: "/call", want: keys, env: []string{"SERVICE_URL=$HTTP2", trust}, without: fibers},
		{name: "1mb", set: wideSet, method: throughputAndMemory, path: "/call", document: "/1mb", want: keySet(10 * keysIn100KB), connections: 4},
		{name: "10mb", set: wideSet, method: throughputAndMemory, path: "/call", document: "/10mb", want: keySet(100 * keysIn100KB), connections: 4, timeFactor: 5},
		{name: "1gb", set: wideSet, method: download, path: "/download", document: "/1gb"},
		{name: "routes", set: wideSet, path: "/resource999/42", want: hello, env: []string{"EXTRA_ROUTES=1000"}},
		{name: "connections", set: wideSet, method: throughputAndMemory, path: "/call", want: keys, connections: 1000},
		{name: "uploads", set: wideSet, path: "/call", want: keys, upload: order},
		{name: "cores", set: wideSet, path: "/call", want: keys, bothCores: true},
		{name: "jsonlogs", set: wideSet, path: "/call", want: keys, env: []string{"LOG_FORMAT=json"}, without: []string{bare}},
		{name: "static", set: wideSet, path: "/assets/app.js", want: script(), env: []string{"STATIC_DIR=public"}},
		{name: "breaker", set: wideSet, path: "/call", document: "/broken", status: http.StatusServiceUnavailable, part: `{"error":`, without: []string{bare}, env: []string{"SERVICE_KEYS_CB_MODE=strict"}},
		{name: "metrics", set: wideSet, path: "/metrics", part: "\ngo_goroutines ", without: []string{bare}},
	}
}
