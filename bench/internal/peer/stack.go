package peer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/sony/gobreaker/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// A Stack is the log, metrics and breaker that a team adds to a framework: like
// zero, it writes a line and an observation for each request and each call.
type Stack struct {
	log             *zap.Logger
	requests, calls *prometheus.HistogramVec
	breaker         *gobreaker.CircuitBreaker[struct{}]
}

// NewStack logs to output as zap's production logger does, less its
// sampling and caller look-up, and counts in the default registry.
func NewStack(output zapcore.WriteSyncer) *Stack {
	encoder := zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())
	return &Stack{
		log:      zap.New(zapcore.NewCore(encoder, output, zap.InfoLevel)),
		requests: promauto.NewHistogramVec(prometheus.HistogramOpts{Name: "app_http_response"}, []string{"method", "path", "status"}),
		calls:    promauto.NewHistogramVec(prometheus.HistogramOpts{Name: "app_http_service_response"}, []string{"name", "method", "status"}),
		breaker: gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{
			Timeout:    30 * time.Second,
			IsExcluded: func(err error) bool { return errors.Is(err, context.Canceled) },
		}),
	}
}

// NewBufferedStack batches its log on standard output, as zero does.
func NewBufferedStack() *Stack { return NewStack(&zapcore.BufferedWriteSyncer{WS: os.Stdout}) }

// Served records an inbound request.
func (s *Stack) Served(method, route, path string, status int, start time.Time) {
	took := time.Since(start)
	s.requests.WithLabelValues(method, route, strconv.Itoa(status)).Observe(took.Seconds())
	s.log.Info("request", zap.String("method", method), zap.String("path", path), zap.Int("status", status), zap.Duration("took", took))
}

// Call runs send behind the breaker and records it. A status but 200 is an error.
func (s *Stack) Call(method, path string, send func() (status int, err error)) error {
	start, status := time.Now(), 0
	_, err := s.breaker.Execute(func() (_ struct{}, err error) {
		if status, err = send(); err == nil && status != http.StatusOK {
			err = fmt.Errorf("the downstream answered %d", status)
		}
		return struct{}{}, err
	})
	took := time.Since(start)
	s.calls.WithLabelValues("keys", method, strconv.Itoa(status)).Observe(took.Seconds())
	s.log.Info("call", zap.String("method", method), zap.String("path", path), zap.Int("status", status), zap.Duration("took", took), zap.Error(err))
	return err
}

// Failure returns the status and body that answer an error from Call.
func Failure(err error) (int, any) {
	body := struct {
		Error string `json:"error"`
	}{err.Error()}
	if errors.Is(err, gobreaker.ErrOpenState) {
		return http.StatusServiceUnavailable, body
	}
	return http.StatusBadGateway, body
}
