// Package server serves a handler on a listener, with safe limits and a
// graceful stop.
//
// Each connection starts on the fast path, a small loop that serves plain
// HTTP/1.1 requests (conn.go). At the first request of any other kind, it is
// handed over to an http.Server for good (handover.go).
package server

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// WriteChunk is how much a client must read within each write timeout.
	WriteChunk = 256 << 10

	maxHeaderTimeout = 10 * time.Second
	maxHeaderBytes   = 64 << 10
	// shutdownGrace is how long open connections may still bring a request once
	// the port has closed. http.Server.Shutdown would drop one that is on its way.
	shutdownGrace = 200 * time.Millisecond
	pollInterval  = 2 * time.Millisecond
)

// Config says how a Server serves.
type Config struct {
	Handler http.Handler
	TLS     *tls.Config // nil for none; its NextProtos are replaced
	// BaseContext is the parent of every request's context.
	BaseContext context.Context
	ErrorLog    *log.Logger

	// FastPath serves plain HTTP/1.1 requests without http.Server, unless
	// RequestTimeout is set.
	FastPath bool
	// H2C accepts HTTP/2 without TLS from clients that begin with its preface.
	H2C bool

	IdleTimeout time.Duration
	// WriteTimeout is how long a client may leave a response unread. It also
	// caps the time for a request's headers.
	WriteTimeout time.Duration
	// RequestTimeout, if set, limits reading and answering each request. Without
	// it, the handler sets the deadline of the request's body.
	RequestTimeout time.Duration
}

// A Server serves one listener.
type Server struct {
	config    Config
	listener  net.Listener
	http      *http.Server
	tlsConfig func() *tls.Config
	conns     connections
	watched   watchList
	stopping  atomic.Bool // no further request is served
}

// New returns a Server that takes over listener.
func New(listener net.Listener, config Config) *Server {
	config.FastPath = config.FastPath && config.RequestTimeout == 0
	s := &Server{config: config, listener: listener}
	s.tlsConfig = sync.OnceValue(s.newTLSConfig)
	s.http = &http.Server{
		Handler:           s.handedOverHandler(),
		ReadHeaderTimeout: min(maxHeaderTimeout, config.WriteTimeout),
		ReadTimeout:       config.RequestTimeout,
		WriteTimeout:      config.RequestTimeout,
		IdleTimeout:       config.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          config.ErrorLog,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: config.WriteTimeout},
		Protocols:         new(http.Protocols),
		BaseContext:       func(net.Listener) context.Context { return config.BaseContext },
		ConnState:         s.conns.track,
		ConnContext: func(ctx context.Context, handed net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, s.conns.find(handed))
		},
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(true)
	s.http.Protocols.SetUnencryptedHTTP2(config.H2C)
	return s
}

// newTLSConfig must run after http.Server has set up HTTP/2, which GODEBUG can turn off.
func (s *Server) newTLSConfig() *tls.Config {
	config := s.config.TLS.Clone()
	config.NextProtos = []string{"h2", "http/1.1"}
	if s.http.TLSNextProto["h2"] == nil {
		config.NextProtos = config.NextProtos[1:]
	}
	return config
}

// Serve returns when the listener fails or is closed.
func (s *Server) Serve() error { return s.http.Serve(acceptor{s.listener, s}) }

// An acceptor keeps the connections that it accepts and shows http.Server only
// the errors, which that logs and, if they are temporary, waits out.
type acceptor struct {
	net.Listener
	server *Server
}

func (a acceptor) Accept() (net.Conn, error) {
	for {
		accepted, err := a.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := newConn(a.server, accepted)
		a.server.conns.add(c.stream, c)
		go c.serve()
	}
}

// OpenConns counts the connections that are open and not hijacked.
func (s *Server) OpenConns() int64 { return s.conns.open.Load() }

// Shutdown closes the port and waits for its connections, until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	_ = s.listener.Close()
	grace, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	s.waitForConns(grace)

	s.stopping.Store(true)
	for c := range s.conns.all {
		if !c.busy.Load() {
			_ = c.close()
		}
	}
	_ = s.http.Shutdown(ctx) // the caller counts what is left
	s.waitForConns(ctx)
}

func (s *Server) waitForConns(ctx context.Context) {
	for s.OpenConns() > 0 && ctx.Err() == nil {
		time.Sleep(pollInterval)
	}
}

// Close closes the port and every connection at once.
func (s *Server) Close() {
	s.stopping.Store(true)
	for c := range s.conns.all {
		_ = c.socket.Close() // beneath TLS, whose own Close may wait for the client
	}
	_ = s.http.Close()
}

func (s *Server) logf(format string, args ...any) {
	if s.config.ErrorLog == nil {
		log.Printf(format, args...)
		return
	}
	s.config.ErrorLog.Printf(format, args...)
}
