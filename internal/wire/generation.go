package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http2"
)

// standard keeps the current http.Transport. That type cannot retire a
// connection by its age, take new certificates or change its idle timeout, so it
// is replaced whole.
type standard struct {
	options *Options

	mu      sync.Mutex
	current *generation
	closed  bool
}

// A generation's connections are closed once it is replaced and its last
// request has ended.
type generation struct {
	transport  *http.Transport
	created    time.Time
	tls        *tls.Config
	closeConns context.CancelFunc
	requests   int
}

func (s *standard) acquire() *generation {
	config := s.options.TLS()
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.current
	if g == nil || g.tls != config || s.options.MaxAge > 0 && time.Since(g.created) >= s.options.MaxAge {
		s.retire()
		if g = newGeneration(s.options, config, cmp.Or(s.options.MaxIdleTime, maxIdleTime)); !s.closed {
			s.current = g
		}
	}
	g.requests++
	return g
}

// limitIdleTime replaces g if it keeps idle connections for longer than timeout.
func (s *standard) limitIdleTime(g *generation, timeout time.Duration) {
	if timeout >= g.transport.IdleConnTimeout {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if g == s.current {
		s.retire()
		s.current = newGeneration(s.options, g.tls, timeout)
	}
}

func (s *standard) release(g *generation) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.requests--; g != s.current {
		g.closeUnused()
	}
}

func (s *standard) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.retire()
}

func (s *standard) retire() {
	if s.current != nil {
		s.current.closeUnused()
		s.current = nil
	}
}

func (g *generation) closeUnused() {
	go g.transport.CloseIdleConnections() // TLS's close_notify can block
	if g.requests == 0 {
		g.closeConns()
	}
}

func newGeneration(options *Options, config *tls.Config, idleTimeout time.Duration) *generation {
	ctx, closeConns := context.WithCancel(context.Background())
	pingTimeout := max(options.Timeout, time.Second)
	transport := &http.Transport{
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			tcp, err := options.dial(ctx, address)
			if err != nil {
				return nil, err
			}
			return own(ctx, tcp), nil
		},
		Proxy:                  func(r *http.Request) (*url.URL, error) { return options.Proxy(r.URL) },
		TLSClientConfig:        config.Clone(),
		TLSHandshakeTimeout:    options.Timeout,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: min(pingTimeout, 10*time.Second), PingTimeout: min(pingTimeout, 5*time.Second)},
		DisableCompression:     true,
		ExpectContinueTimeout:  time.Second,
		MaxIdleConns:           maxIdleConns,
		MaxIdleConnsPerHost:    maxIdleConns,
		IdleConnTimeout:        idleTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
	// The HTTP/2 client within Go 1.26 sends any request again after the server's
	// PROTOCOL_ERROR, though a POST may have been carried out. This one does so
	// only after GOAWAY or REFUSED_STREAM. It fails only if called twice.
	_ = http2.ConfigureTransport(transport) //nolint:staticcheck // deprecated for the client that has that fault
	if options.H2C {
		transport.Protocols = new(http.Protocols)
		transport.Protocols.SetUnencryptedHTTP2(true)
	}
	return &generation{transport: transport, created: time.Now(), tls: config, closeConns: closeConns}
}
