// Package server serves a handler on a listener, with safe limits and a
// graceful stop.
package server

import (
	"context"
	"crypto/tls"
	"log"
	"net"
	"net/http"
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
	TLS     *tls.Config // nil for none
	// BaseContext is the parent of every request's context.
	BaseContext context.Context
	ErrorLog    *log.Logger

	IdleTimeout time.Duration
	// WriteTimeout is how long a client may leave a response unread. It also
	// caps the time for a request's headers.
	WriteTimeout time.Duration
	// RequestTimeout, if set, limits reading and answering each request. Without
	// it, the handler sets the deadlines of the two bodies.
	RequestTimeout time.Duration
}

// A Server serves one listener.
type Server struct {
	http     *http.Server
	listener net.Listener
	conns    connections
}

// New returns a Server that takes over listener.
func New(listener net.Listener, config Config) *Server {
	s := &Server{listener: listener}
	s.http = &http.Server{
		Handler:           config.Handler,
		TLSConfig:         config.TLS,
		ReadHeaderTimeout: min(maxHeaderTimeout, config.WriteTimeout),
		ReadTimeout:       config.RequestTimeout,
		WriteTimeout:      config.RequestTimeout,
		IdleTimeout:       config.IdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          config.ErrorLog,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: config.WriteTimeout},
		BaseContext:       func(net.Listener) context.Context { return config.BaseContext },
		ConnState:         s.conns.track,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			limitUnsent(conn)
			return ctx
		},
	}
	s.http.RegisterOnShutdown(s.conns.closeUnused)
	return s
}

// Serve returns when the listener fails or is closed.
func (s *Server) Serve() error {
	if s.http.TLSConfig != nil {
		return s.http.ServeTLS(s.listener, "", "")
	}
	return s.http.Serve(s.listener)
}

// OpenConns counts the connections that are open and not hijacked.
func (s *Server) OpenConns() int64 { return s.conns.open.Load() }

// Shutdown closes the port and waits for its connections, until ctx ends.
func (s *Server) Shutdown(ctx context.Context) {
	_ = s.listener.Close()
	for start := time.Now(); s.OpenConns() > 0 && ctx.Err() == nil && time.Since(start) < shutdownGrace; {
		time.Sleep(pollInterval)
	}
	_ = s.http.Shutdown(ctx) // the caller counts what is left
}

// Close closes the port and every connection at once.
func (s *Server) Close() { _ = s.http.Close() }
