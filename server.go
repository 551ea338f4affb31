package zero

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/errorreply"
	"github.com/zero/zero/metrics"
)

const (
	headerTimeout  = 10 * time.Second
	maxHeaderBytes = 64 << 10
	// lastCall is how long open connections may still bring a request once the
	// port has closed. http.Server.Shutdown would drop one that is on its way.
	lastCall = 200 * time.Millisecond
)

// servers are the app's port and, if it has one, the metrics port.
type servers struct {
	main, metrics *http.Server
	listener      net.Listener
	connections   // to main
	failed        chan error
	serving       sync.WaitGroup
}

func (a *App) listen() (_ *servers, err error) {
	s := &servers{main: a.newServer(a), listener: a.options.listener, failed: make(chan error, 2)}
	if s.listener == nil {
		if s.listener, err = a.openPort("HTTP_PORT", a.settings.port); err != nil {
			return nil, err
		}
	}
	if a.settings.metricsPort != noPort {
		listener, err := a.openPort("METRICS_PORT", a.settings.metricsPort)
		if err != nil {
			_ = s.listener.Close()
			return nil, err
		}
		s.metrics = a.newServer(http.HandlerFunc(a.serveMetricsOnly))
		s.metrics.ReadTimeout, s.metrics.WriteTimeout = defaultRequestTimeout, defaultRequestTimeout
		s.serving.Go(func() { s.failed <- s.metrics.Serve(listener) })
		a.Logger.Info("serving metrics on http://" + listener.Addr().String() + metrics.Path)
	}

	s.main.ConnState = s.track
	s.main.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		limitUnsent(conn)
		return ctx
	}
	s.main.RegisterOnShutdown(s.closeUnused)
	scheme, serve := "http", s.main.Serve
	if s.main.TLSConfig = a.protection.tls; a.protection.tls != nil {
		scheme, serve = "https", func(l net.Listener) error { return s.main.ServeTLS(l, "", "") }
	}
	a.Logger.Info("listening on " + scheme + "://" + s.listener.Addr().String())
	s.serving.Go(func() { s.failed <- serve(s.listener) })
	return s, nil
}

func (a *App) openPort(key string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(strings.Trim(a.settings.host, "[]"), strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on HTTP_HOST and %s %d: %w", key, port, err)
	}
	return listener, nil
}

// newServer sets no read or write timeout: requestBody and response keep those.
func (a *App) newServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: min(headerTimeout, a.settings.patience),
		IdleTimeout:       a.settings.keepAlive,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          a.errorLog(),
		BaseContext:       func(net.Listener) context.Context { return a.lifecycle.work },
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: a.settings.patience},
	}
}

func (a *App) errorLog() *log.Logger {
	errorLog, _ := zap.NewStdLogAt(a.Logger, zap.WarnLevel) // fails only for an unknown level
	return errorLog
}

func (a *App) serveMetricsOnly(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != metrics.Path {
		errorreply.Write(w, http.StatusNotFound, "")
		return
	}
	a.scrape.ServeHTTP(w, r)
}

// shutDown closes the port and waits for its connections, until ctx ends.
func (s *servers) shutDown(ctx context.Context) {
	_ = s.listener.Close()
	grace, cancel := context.WithTimeout(ctx, lastCall)
	defer cancel()
	waitFor(grace, func() bool { return s.open.Load() == 0 })
	_ = s.main.Shutdown(ctx) // the caller counts what is left
}

func (s *servers) close() {
	_ = s.main.Close()
	if s.metrics != nil {
		_ = s.metrics.Close()
	}
	s.serving.Wait()
}
