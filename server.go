package zero

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/server"
	"github.com/zero/zero/metrics"
)

// servers are the app's port and, if it has one, the metrics port.
type servers struct {
	main, metrics *server.Server
	failed        chan error
	serving       sync.WaitGroup
}

func (a *App) listen() (_ *servers, err error) {
	s := &servers{failed: make(chan error, 2)}
	listener := a.options.listener
	if listener == nil {
		if listener, err = a.openPort("HTTP_PORT", a.settings.port); err != nil {
			return nil, err
		}
	}
	if a.settings.metricsPort != noPort {
		metricsListener, err := a.openPort("METRICS_PORT", a.settings.metricsPort)
		if err != nil {
			_ = listener.Close()
			return nil, err
		}
		config := a.serverConfig(http.HandlerFunc(a.serveMetricsOnly))
		config.RequestTimeout = defaultRequestTimeout
		s.metrics = s.serve(metricsListener, config)
		a.Logger.Info("serving metrics on http://" + metricsListener.Addr().String() + metrics.Path)
	}

	config, scheme := a.serverConfig(http.HandlerFunc(a.serveRequest)), "http"
	config.TLS, config.FastPath, config.H2C = a.protection.tls, a.settings.fastPath, a.settings.h2c
	if config.TLS != nil {
		scheme = "https"
	}
	a.Logger.Info("listening on " + scheme + "://" + listener.Addr().String())
	s.main = s.serve(listener, config)
	return s, nil
}

func (a *App) openPort(key string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(strings.Trim(a.settings.host, "[]"), strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("cannot listen on HTTP_HOST and %s %d: %w", key, port, err)
	}
	return listener, nil
}

func (a *App) serverConfig(handler http.Handler) server.Config {
	return server.Config{
		Handler:      handler,
		BaseContext:  a.lifecycle.work,
		ErrorLog:     a.errorLog(),
		IdleTimeout:  a.settings.keepAlive,
		WriteTimeout: a.settings.writeTimeout,
	}
}

func (a *App) errorLog() *log.Logger {
	errorLog, _ := zap.NewStdLogAt(a.Logger, zap.WarnLevel) // fails only for an unknown level
	return errorLog
}

func (a *App) serveMetricsOnly(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != metrics.Path {
		a.writeFailure(w, r, &failure{response: NewError(http.StatusNotFound, "")})
		return
	}
	a.scrape.ServeHTTP(w, r)
}

func (s *servers) serve(listener net.Listener, config server.Config) *server.Server {
	started := server.New(listener, config)
	s.serving.Go(func() { s.failed <- started.Serve() })
	return started
}

func (s *servers) close() {
	s.main.Close()
	if s.metrics != nil {
		s.metrics.Close()
	}
	s.serving.Wait()
}
