package tracing

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/internal/header"
	"github.com/zero/zero/internal/httpclient"
)

const (
	// The backoff stays short, since the queue fills while a batch waits.
	minBackoff, maxBackoff = 200 * time.Millisecond, time.Second
	maxResponseSize        = 64 << 10
)

// A client posts batches to a collector, one at a time. It replaces
// otlptracehttp, which would link gRPC into every app.
type client struct {
	to         destination
	http       *http.Client
	compressor *gzip.Writer // nil unless batches are compressed
}

func newClient(to destination, getenv func(key string) string) (*client, error) {
	transport, err := httpclient.NewTransport(getenv, to.tls)
	if err != nil {
		return nil, err
	}
	c := &client{to: to, http: &http.Client{
		Transport: transport,
		// A redirect would take the headers, which hold credentials, elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	to.header.Set("Content-Type", "application/x-protobuf")
	if to.gzip {
		to.header.Set("Content-Encoding", "gzip")
		c.compressor = gzip.NewWriter(nil)
	}
	return c, nil
}

// send retries, where OTLP allows it, until the timeout.
func (c *client) send(ctx context.Context, body []byte) (response []byte, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := withOptionalTimeout(ctx, c.to.timeout)
	defer cancel()
	if c.compressor != nil {
		body = c.compress(body)
	}
	for failures := 1; ; failures++ {
		response, retryAfter, err := c.post(ctx, body)
		if retryAfter == noRetry {
			return response, err
		}
		if delay.Sleep(ctx, max(retryAfter, delay.Backoff(minBackoff, maxBackoff, failures))) != nil {
			return nil, err
		}
	}
}

func (c *client) compress(body []byte) []byte {
	var compressed bytes.Buffer
	c.compressor.Reset(&compressed)
	_, _ = c.compressor.Write(body) // a buffer does not fail
	_ = c.compressor.Close()
	return compressed.Bytes()
}

const noRetry time.Duration = -1

// post makes one attempt, and returns the least wait before another, or noRetry.
func (c *client) post(ctx context.Context, body []byte) (responseBody []byte, retryAfter time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.to.url, bytes.NewReader(body))
	if err != nil {
		return nil, noRetry, err
	}
	request.Header = c.to.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return nil, 0, err
	}
	defer response.Body.Close()
	responseBody, _ = io.ReadAll(io.LimitReader(response.Body, maxResponseSize)) // the status decides
	if response.StatusCode/100 == 2 {
		return responseBody, noRetry, nil
	}
	err = fmt.Errorf("the collector answered %d", response.StatusCode)
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		retryAfter, _ = header.RetryAfter(response.Header)
		return nil, max(retryAfter, 0), err
	}
	return nil, noRetry, err
}

func withOptionalTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, timeout)
}
