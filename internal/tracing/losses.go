package tracing

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/redact"
)

const logInterval = time.Minute

// losses are logged apart, so that a full queue does not hide why it is full.
type losses struct{ queueFull, exportFailed, rejected *loss }

func newLosses(log *zap.Logger, metrics prometheus.Registerer) (losses, error) {
	dropped := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "app_trace_spans_dropped_total", Help: "Spans that did not reach the collector.",
	}, []string{"reason"})
	of := func(reason string) *loss { return &loss{log: log, counter: dropped.WithLabelValues(reason)} }
	return losses{of("queue_full"), of("export_failed"), of("rejected")}, metrics.Register(dropped)
}

func (l losses) close() {
	for _, each := range []*loss{l.queueFull, l.exportFailed, l.rejected} {
		each.close()
	}
}

// A loss counts the spans dropped for one reason. It logs the first at once,
// and then at most one line a minute.
type loss struct {
	log     *zap.Logger
	counter prometheus.Counter

	mu       sync.Mutex
	unlogged int
	cause    error
	nextLine *time.Timer // nil if a line may be logged now
	closed   bool
}

func (l *loss) record(spans int, cause error) {
	l.counter.Add(float64(spans))
	l.mu.Lock()
	l.unlogged, l.cause = l.unlogged+spans, cause
	due := l.nextLine == nil && !l.closed
	if due {
		l.nextLine = time.AfterFunc(logInterval, l.endInterval)
	}
	l.mu.Unlock()
	if due {
		l.logLine()
	}
}

func (l *loss) endInterval() {
	l.mu.Lock()
	if l.unlogged > 0 && !l.closed {
		l.nextLine.Reset(logInterval)
	} else {
		l.nextLine = nil
	}
	l.mu.Unlock()
	l.logLine()
}

func (l *loss) close() {
	l.mu.Lock()
	l.closed = true
	if l.nextLine != nil {
		l.nextLine.Stop()
	}
	l.mu.Unlock()
	l.logLine()
}

func (l *loss) logLine() {
	l.mu.Lock()
	spans, cause := l.unlogged, l.cause
	l.unlogged = 0
	l.mu.Unlock()
	if spans > 0 {
		l.log.Warn("trace export failed", zap.Int("spans_lost", spans), zap.String("error", redact.Error(cause)))
	}
}
