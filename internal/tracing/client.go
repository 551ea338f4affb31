package tracing

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/header"
	"github.com/zero/zero/internal/redact"
)

const (
	maxAttempts  = 3
	retryBase    = 250 * time.Millisecond
	maxReplySize = 64 << 10
	logInterval  = time.Minute
)

// A client posts batches to a collector. It stands in for otlptracehttp, which
// would link gRPC into every app.
type client struct {
	to      destination
	http    *http.Client
	log     *zap.Logger
	alive   context.Context
	abandon context.CancelFunc // fails the export in flight, and all later ones

	mu       sync.Mutex
	lost     int    // spans, since loggedAt
	cause    string // of the latest loss
	loggedAt time.Time
}

func newClient(to destination, log *zap.Logger) *client {
	to.header.Set("Content-Type", "application/x-protobuf")
	if to.gzip {
		to.header.Set("Content-Encoding", "gzip")
	}
	c := &client{to: to, log: log, http: &http.Client{
		Transport: &http.Transport{
			Proxy:             http.ProxyFromEnvironment,
			TLSClientConfig:   to.tls,
			ForceAttemptHTTP2: true,
			IdleConnTimeout:   time.Minute,
			// Else a connection that went silent would swallow every later batch.
			HTTP2:               &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			TLSHandshakeTimeout: 10 * time.Second,
		},
		// A redirect would take the headers, which hold credentials, elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.alive, c.abandon = context.WithCancel(context.Background())
	return c
}

func (c *client) Start(context.Context) error { return nil }

func (c *client) Stop(context.Context) error {
	c.abandon()
	c.http.CloseIdleConnections()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost > 0 {
		c.logLosses()
	}
	return nil
}

// UploadTraces logs a failure and returns nil, since the SDK would hand an
// error to its global handler, which prints to stderr.
func (c *client) UploadTraces(ctx context.Context, batch []*tracepb.ResourceSpans) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.alive, cancel)()

	reply, err := c.deliver(ctx, batch)
	if err != nil {
		c.recordLoss(countSpans(batch), redact.Error(err))
	} else if rejected := rejectedSpans(reply); rejected > 0 {
		c.recordLoss(rejected, "the collector rejected part of a batch")
	}
	return nil
}

func (c *client) deliver(ctx context.Context, batch []*tracepb.ResourceSpans) (reply []byte, err error) {
	if err := c.alive.Err(); err != nil {
		return nil, err
	}
	if c.to.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.to.timeout)
		defer cancel()
	}
	body, err := encode(batch, c.to.gzip)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		reply, retryIn, err := c.post(ctx, body)
		if retryIn == 0 || attempt == maxAttempts {
			return reply, err
		}
		select {
		case <-time.After(max(retryIn, retryBase*time.Duration(attempt))):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// post makes one attempt. If retryIn is not 0, OTLP allows another after that long.
func (c *client) post(ctx context.Context, body []byte) (reply []byte, retryIn time.Duration, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.to.url, bytes.NewReader(body))
	if err != nil {
		return nil, 0, err
	}
	request.Header = c.to.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return nil, retryBase, err
	}
	defer response.Body.Close()
	reply, _ = io.ReadAll(io.LimitReader(response.Body, maxReplySize)) // the status decides
	if response.StatusCode/100 == 2 {
		return reply, 0, nil
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		asked, _ := header.RetryAfter(response.Header)
		retryIn = max(retryBase, asked)
	}
	return nil, retryIn, fmt.Errorf("the collector answered %d", response.StatusCode)
}

// recordLoss logs at most one line a minute, which counts the spans lost since
// the last.
func (c *client) recordLoss(spans int, cause string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lost, c.cause = c.lost+spans, cause
	if time.Since(c.loggedAt) >= logInterval {
		c.logLosses()
	}
}

func (c *client) logLosses() {
	c.log.Warn("trace export failed", zap.String("collector", redact.URL(c.to.url)), zap.Int("spans_lost", c.lost), zap.String("error", c.cause))
	c.lost, c.loggedAt = 0, time.Now()
}
