package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/httpclient"
	"github.com/zero/zero/internal/wire"
)

// network is the end of the pipeline: it makes one attempt.
type network struct {
	options          wire.Options // of home, for endpoints to copy
	home             *wire.Transport
	abroad           *wire.Transport
	tokens           *wire.Transport
	maxResponseBytes int
}

func newNetwork(s *settings, host *Host, t *telemetry) (*network, error) {
	trust, err := newTrust(s, t)
	if err != nil {
		return nil, err
	}
	proxy, err := httpclient.ReadProxy(host.get)
	if err != nil {
		return nil, err
	}
	home := wire.Options{
		Proxy: proxy, Timeout: s.timeout, MaxAge: s.maxConnAge,
		OnDial: t.counter("app_http_service_dials_total", "Connections that the client began.").Inc,
	}
	abroad, tokens := home, home
	home.Origin, home.TLS, abroad.TLS, tokens.TLS = s.base.origin, trust.home, trust.abroad, trust.tokens
	return &network{
		options: home, home: wire.New(home), abroad: wire.New(abroad), tokens: wire.New(tokens),
		maxResponseBytes: s.maxResponseBytes,
	}, nil
}

func (n *network) close() {
	n.home.Close()
	n.abroad.Close()
	n.tokens.Close()
}

func (n *network) send(c *call) (reply, error) {
	transport := n.home
	if c.abroad {
		transport = n.abroad
	} else if c.endpoint != nil {
		transport = c.endpoint.transport
	}
	if c.leaving != nil {
		close(c.leaving)
	}
	response, err := c.sendVia(transport)
	if err != nil {
		return reply{}, c.networkError(err)
	}
	if c.gunzip || !c.Streamed {
		gunzip(response)
	}
	if !c.Streamed {
		return n.readWhole(c, response)
	}
	if response.Body != http.NoBody && response.StatusCode != http.StatusSwitchingProtocols {
		response.Body = &streamBody{response.Body, c}
	}
	return reply{Response: response}, nil
}

// A streamBody makes a failure in mid-stream an [Error] like any other of the service's.
type streamBody struct {
	io.ReadCloser
	call *call
}

func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare io.EOF is the body's end
		err = b.call.networkError(fmt.Errorf("reading the reply: %w", err))
	}
	return n, err
}

// readWhole is part of the attempt, so that a cut body is retried and counted.
func (n *network) readWhole(c *call, response *http.Response) (reply, error) {
	defer response.Body.Close()
	r := reply{Response: response, content: buffer.Get()}
	if response.StatusCode/100 != 2 {
		// The status is the news; as much of the body as comes will do.
		_ = r.content.Fill(io.LimitReader(response.Body, maxErrorBody), -1, maxErrorBody)
		return r, nil
	}
	err := buffer.ErrTooLarge
	if response.ContentLength <= int64(n.maxResponseBytes) {
		err = r.content.Fill(response.Body, response.ContentLength, n.maxResponseBytes)
	}
	if err == nil {
		return r, nil
	}
	r.discard()
	if errors.Is(err, buffer.ErrTooLarge) {
		failure := c.fail(fmt.Errorf("%w: MAX_RESPONSE_BYTES is %d; raise it, or stream with Do", ErrResponseTooLarge, n.maxResponseBytes))
		failure.verdict = healthy
		return reply{}, failure
	}
	return reply{}, c.networkError(fmt.Errorf("reading the %d reply: %w", response.StatusCode, err))
}

func (c *call) networkError(err error) error {
	if errors.Is(err, wire.ErrSource) {
		return c.client.mistake(c.Method, err)
	}
	if errors.Is(err, ErrTimeout) {
		err = fmt.Errorf("%w after %s", err, c.Timeout)
	}
	failure := c.fail(unquoted{err})
	if !errors.Is(err, context.Canceled) {
		failure.verdict = unhealthy
	}
	return failure
}

// unquoted drops what net/http quotes of a malformed reply, which may be the
// request itself, echoed.
type unquoted struct{ error }

func (u unquoted) Unwrap() error { return u.error }

func (u unquoted) Error() string {
	text := u.error.Error()
	if before, _, quotes := strings.Cut(text, `"`); quotes && !isCertificateError(u.error) {
		return before + `"…"`
	}
	return text
}
