package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/zero/zero/bench/internal/harness"
	"github.com/zero/zero/bench/internal/payload"
)

const (
	smallKeys    = 2
	keysIn100KB  = 240
	downloadSize = 1_000_000_000
	apiKey       = "bench-key"
)

func receipt() payload.Receipt { return payload.Receipt{ID: payload.NewOrder().ID, Status: "accepted"} }

// script is the static file: 16 KB.
func script() []byte { return bytes.Repeat([]byte("\nconsole.log(1);"), 1000) }

// The downstream insists on a credential, so that no server saves by sending none.
const locations = `
	set $refuse 1;
	if ($http_x_api_key = "%s") { set $refuse 0; }
	if ($http_authorization = "Bearer token") { set $refuse 0; }
	if ($uri = /token) { return 200 '{"access_token":"token","token_type":"Bearer","expires_in":3600}'; }
	if ($refuse) { return 401; }
	location = /keys { return 200 '%s'; }
	location = /orders { if ($http_content_length != %d) { return 400; } return 200 '%s'; }
	location = /broken { return 500; }
	location / { root documents; }`

// startDownstream writes the files that the workloads need and starts nginx.
func startDownstream(ctx context.Context, h *harness.Harness) (*harness.Nginx, error) {
	keys := func(n int) []byte { return payload.Encode(payload.Keys(n)) }
	if err := errors.Join(
		h.WriteFile("public/assets/app.js", script()),
		h.WriteFile("documents/100kb", keys(keysIn100KB)),
		h.WriteFile("documents/1mb", keys(10*keysIn100KB)),
		h.WriteFile("documents/10mb", keys(100*keysIn100KB)),
		h.WriteFile("documents/1gb", nil),
		os.Truncate(filepath.Join(h.Dir, "documents/1gb"), downloadSize), // zeros that take no disk
	); err != nil {
		return nil, err
	}
	return h.StartNginx(ctx, fmt.Sprintf(locations, apiKey, keys(smallKeys), len(payload.Encode(payload.NewOrder())), payload.Encode(receipt())))
}
