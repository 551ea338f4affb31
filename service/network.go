package service

import (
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
	options          wire.Options // of origin, for endpoints to copy
	origin           *wire.Transport
	crossOrigin      *wire.Transport
	tokens           *wire.Transport
	maxResponseBytes int
}

func newNetwork(s *settings, host *Host, t *telemetry) (*network, error) {
	tlsSource, err := newTLSSource(s, t)
	if err != nil {
		return nil, err
	}
	proxy, err := httpclient.ReadProxy(host.get)
	if err != nil {
		return nil, err
	}
	origin := wire.Options{
		Proxy: proxy, Timeout: s.timeout, MaxAge: s.maxConnAge, MaxIdleTime: s.maxIdleTime,
		OnDial: t.counter("app_http_service_dials_total", "Connections that the client began.").Inc,
	}
	crossOrigin, tokens := origin, origin
	origin.H2C = s.h2c
	origin.Origin, origin.TLS, crossOrigin.TLS, tokens.TLS = s.base.origin, tlsSource.origin, tlsSource.crossOrigin, tlsSource.tokens
	return &network{
		options: origin, origin: wire.New(origin), crossOrigin: wire.New(crossOrigin), tokens: wire.New(tokens),
		maxResponseBytes: s.maxResponseBytes,
	}, nil
}

func (n *network) close() {
	n.origin.Close()
	n.crossOrigin.Close()
	n.tokens.Close()
}

func (n *network) send(c *call) (response, error) {
	transport := n.origin
	if c.crossOrigin {
		transport = n.crossOrigin
	} else if c.endpoint != nil {
		transport = c.endpoint.transport
	}
	if c.sending != nil {
		close(c.sending)
	}
	resp, err := c.sendVia(transport)
	if err != nil {
		return response{}, c.networkError(err)
	}
	if c.gunzip || !c.Streamed {
		gunzip(resp)
	}
	if !c.Streamed {
		return n.readWhole(c, resp)
	}
	if resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &streamBody{resp.Body, c}
	}
	return response{Response: resp}, nil
}

// A streamBody makes a failure in mid-stream an [Error] like any other of the service's.
type streamBody struct {
	io.ReadCloser
	call *call
}

func (b *streamBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // only a bare io.EOF is the body's end
		err = b.call.networkError(fmt.Errorf("reading the response: %w", err))
	}
	return n, err
}

// readWhole is part of the attempt, so that a cut body is retried and counted.
func (n *network) readWhole(c *call, resp *http.Response) (response, error) {
	defer resp.Body.Close()
	r := response{Response: resp, content: buffer.Get()}
	if resp.StatusCode/100 != 2 {
		// The status matters most, so a partial body will do.
		r.truncated = r.content.Fill(resp.Body, -1, maxErrorBody) != nil
		r.content.Bytes = r.content.Bytes[:min(len(r.content.Bytes), maxErrorBody)]
		return r, nil
	}
	err := buffer.ErrTooLarge
	if resp.ContentLength <= int64(n.maxResponseBytes) {
		err = r.content.Fill(resp.Body, resp.ContentLength, n.maxResponseBytes)
	}
	if err == nil {
		return r, nil
	}
	r.discard()
	if errors.Is(err, buffer.ErrTooLarge) {
		failure := c.fail(fmt.Errorf("%w: MAX_RESPONSE_BYTES is %d; raise it, or stream with Do", ErrResponseTooLarge, n.maxResponseBytes))
		failure.outcome = outcomeSuccess
		return response{}, failure
	}
	return response{}, c.networkError(fmt.Errorf("reading the %d response: %w", resp.StatusCode, err))
}

func (c *call) networkError(err error) error {
	if errors.Is(err, wire.ErrSource) {
		return c.client.usageError(c.Method, err)
	}
	result := c.classifyNetworkError(err)
	if errors.Is(err, ErrTimeout) {
		err = fmt.Errorf("%w after %s", err, c.Timeout)
	}
	failure := c.fail(unquotedError{err})
	failure.outcome = result
	return failure
}

// unquotedError drops what net/http quotes of a malformed response, which may be the
// request itself, echoed.
type unquotedError struct{ error }

func (u unquotedError) Unwrap() error { return u.error }

func (u unquotedError) Error() string {
	text := u.error.Error()
	if before, _, quotes := strings.Cut(text, `"`); quotes && !isCertificateError(u.error) {
		return before + `"…"`
	}
	return text
}
