package zero

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap/zapcore"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/logger"
)

// Slog returns a logger with the output, format and level of [App.Logger]. Its
// methods that take a context add that context's correlation ID.
func (a *App) Slog() *slog.Logger { return a.log.Slog() }

// SetLogLevel changes the level of all the App's loggers, including those
// already in use. It is safe for concurrent use.
func (a *App) SetLogLevel(level zapcore.Level) { a.log.SetLevel(level) }

// CorrelationID returns the ID of the request or job that ctx derives from, or
// "" if there is none.
func CorrelationID(ctx context.Context) string {
	if scope := correlation.From(ctx); scope != nil {
		return scope.ID
	}
	return ""
}

// openLog needs only the configuration.
func (a *App) openLog() (err error) {
	if _, isFile := a.options.logOutput.(*os.File); isFile {
		catchSIGPIPE()
	}
	if a.log, err = logger.New(a.options.logOutput, a.Config.Get); err != nil {
		return err
	}
	a.Logger = a.log.Logger
	return nil
}

// catchSIGPIPE makes a write to a closed standard output or error fail, where
// Go would end the process. Child processes would inherit signal.Ignore.
var catchSIGPIPE = sync.OnceFunc(func() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) })

// monitorLog shows the state of the log's output in readiness and the metrics,
// and follows REMOTE_LOG_URL.
func (a *App) monitorLog() error {
	a.health.AddCondition("logs", a.log.Healthy)
	a.Metrics.MustRegister(prometheus.NewCounterFunc(
		prometheus.CounterOpts{Name: "app_log_lines_dropped_total", Help: "Log lines lost to a blocked or failing output."},
		func() float64 { return float64(a.log.Dropped()) },
	))
	poller, err := logger.NewLevelPoller(a.log, a.Config.Get)
	if poller == nil {
		return err
	}
	return a.AddComponent("remote-log-level", poller)
}
