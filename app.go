// Package zero is a web microframework for services that call other services.
//
// An [App] serves routes, health probes and metrics. A downstream registered
// with [App.AddHTTPService] and called through [Context.GetService] gets
// timeouts, retries, a circuit breaker, rate limits, credentials, logs, traces,
// metrics and a health check from a few lines in configs/.env.
package zero

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/health"
	"github.com/zero/zero/internal/setting"
	"github.com/zero/zero/internal/tracing"
	"github.com/zero/zero/logger"
	"github.com/zero/zero/service"
	"github.com/zero/zero/static"
)

// An App is one server with its routes, services, jobs and hooks. Add routes,
// middleware and jobs from one goroutine, before it serves. Two Apps share
// nothing.
type App struct {
	Router

	// Config holds the process environment and the .env files.
	Config *config.Config
	// Logger is for lines that belong to no request.
	Logger *zap.Logger
	// Metrics takes the app's own collectors, to be served at /metrics.
	Metrics prometheus.Registerer

	options  options
	settings settings
	container
	routes     routes
	handler    http.Handler
	errorRules []func(error) *Error
	lifecycle  lifecycle
	inFlight   atomic.Int64
}

// container holds the parts that New builds and Close releases.
type container struct {
	log    *logger.Logger
	scrape http.Handler
	instruments
	traces     *tracing.Provider // nil, as are the tracers, if no span is exported
	tracer     trace.Tracer      // for requests and calls
	jobTracer  trace.Tracer
	services   *service.Registry
	health     *health.Monitor
	static     *static.Dir // nil if there is no such directory
	protection *protection
}

// An Option changes how [New] builds an App.
type Option func(*options)

type options struct {
	config      *config.Config
	logOutput   io.Writer
	listener    net.Listener
	store       Store
	errorWriter ErrorWriter
}

// WithConfig uses cfg in place of the process environment and ./configs.
func WithConfig(cfg *config.Config) Option { return func(o *options) { o.config = cfg } }

// WithLogOutput writes the log to w in place of standard output.
func WithLogOutput(w io.Writer) Option { return func(o *options) { o.logOutput = w } }

// WithListener serves on listener in place of HTTP_HOST and HTTP_PORT. The App closes it.
func WithListener(listener net.Listener) Option { return func(o *options) { o.listener = listener } }

// New loads the configuration and builds an App. Its error names each setting
// that is wrong. Follow it with [App.Run], or else [App.Close].
func New(opts ...Option) (*App, error) {
	a := &App{options: options{logOutput: os.Stdout}}
	for _, opt := range opts {
		opt(&a.options)
	}
	a.Router = Router{app: a}
	a.lifecycle.init()
	if err := a.build(); err != nil {
		return nil, errors.Join(fmt.Errorf("zero: %w", err), a.stopComponents(context.Background()), a.release(context.Background()))
	}
	return a, nil
}

func (a *App) build() (err error) {
	if a.Config = a.options.config; a.Config == nil {
		if a.Config, err = config.Load("./configs"); err != nil {
			return err
		}
	}
	if err := a.openLog(); err != nil {
		return err
	}
	for _, file := range a.Config.Files() {
		if file.Found {
			a.Logger.Info("loaded config from " + file.Path)
		} else {
			a.Logger.Info("no config file at " + file.Path)
		}
	}

	r := setting.NewReader(a.Config.Get)
	a.settings = readSettings(r, a.options.listener == nil)
	a.protection = newProtection(r, a.Logger, a.options.store)
	if err := errors.Join(r.Err(), a.Config.Require(a.settings.requiredKeys...)); err != nil {
		return err
	}
	if err := errors.Join(a.buildTelemetry(), a.openStatic()); err != nil {
		return err
	}
	a.health = health.New(a.settings.name, a.settings.version, a.Logger)
	if check := a.protection.checkReady; check != nil {
		a.AddHealthCheck("signing-keys", check)
	}
	if err := errors.Join(a.startStore(), a.monitorLog()); err != nil {
		return err
	}
	a.services = service.NewRegistry(service.Host{Config: a.Config, Logger: a.log, Metrics: a.Metrics, Tracer: a.tracer, Health: a.health, Store: a.options.store})
	a.initRoutes()
	a.handler = a.buildHandler()
	return nil
}

func (a *App) openStatic() error {
	path := cmp.Or(a.settings.staticDir, "./static")
	dir, err := static.Open(path)
	switch {
	case err == nil:
		a.static = dir
		a.Logger.Info("serving static files from " + path)
	case a.settings.staticDir != "":
		return fmt.Errorf("STATIC_DIR must be a directory that can be read: %w", err)
	case !errors.Is(err, fs.ErrNotExist):
		a.Logger.Warn("not serving static files", zap.Error(err))
	}
	if name := a.settings.staticFallback; name != "" && !a.hasStaticFile(name) {
		return errors.New("STATIC_FALLBACK must name a file in STATIC_DIR, such as index.html")
	}
	return nil
}

// release frees what build made, however far it got.
func (a *App) release(ctx context.Context) error {
	var errs []error
	if a.options.listener != nil {
		_ = a.options.listener.Close() // serving may have closed it already
	}
	if a.services != nil {
		a.services.Close()
	}
	if a.protection != nil {
		a.protection.close()
	}
	if a.static != nil {
		errs = append(errs, a.static.Close())
	}
	if a.traces != nil {
		if err := a.traces.Shutdown(context.WithoutCancel(ctx)); err != nil {
			a.Logger.Warn("the last spans were not exported", zap.Error(err))
		}
	}
	if a.log != nil {
		a.log.FlushBeforeExit()
	}
	return errors.Join(errs...)
}

// AddHTTPService registers the service at baseURL, with its health check. Each
// setting comes from an option, else from SERVICE_<NAME>_*, else from its
// default. It refuses a bad URL, a bad setting and a name that is taken.
func (a *App) AddHTTPService(name, baseURL string, opts ...service.Option) error {
	_, err := a.services.Add(name, baseURL, opts...)
	return err
}

// GetService returns the client that handlers get for name. It is never nil:
// if name is not registered, calls fail with [service.ErrUnknownService].
func (a *App) GetService(name string) *service.Client { return a.services.Get(name) }
