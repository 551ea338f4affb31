package service

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/health"
	"github.com/zero/zero/internal/window"
	"github.com/zero/zero/logger"
)

// Host holds what a program shares with its clients. Every field may be nil.
type Host struct {
	Config  *config.Config // if nil, the process environment is read
	Logger  *logger.Logger
	Metrics prometheus.Registerer
	Tracer  trace.Tracer
	Health  *health.Monitor
	Store   RateLimitStore // for services whose RATE_LIMIT_STORE is redis
}

// A RateLimitStore counts calls for all replicas of an app, as a redisstore.Store
// does. Its one method is the Take of zero.Store.
type RateLimitStore = window.Store

func (h *Host) get(key string) string {
	if h.Config == nil {
		return os.Getenv(key)
	}
	return h.Config.Get(key)
}

func (h *Host) log() *zap.Logger {
	if h.Logger == nil {
		return zap.NewNop()
	}
	return h.Logger.Logger
}

// A Registry holds a program's clients by name. It is safe for concurrent use.
type Registry struct {
	host    Host
	clients atomic.Pointer[map[string]*Client] // replaced, never changed, so that Get takes no lock

	mu   sync.Mutex
	keys []string // the environment variables that some client has read
}

// NewRegistry returns an empty Registry whose clients use host.
func NewRegistry(host Host) *Registry {
	r := &Registry{host: host}
	r.clients.Store(&map[string]*Client{})
	return r
}

// Add makes a client and logs its settings. It refuses a bad URL, a bad
// setting, and a name whose environment variables would be another service's.
func (r *Registry) Add(name, baseURL string, options ...Option) (*Client, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	client, err := r.add(name, baseURL, options)
	if err != nil {
		return nil, fmt.Errorf("service %q: %w", name, err)
	}
	clients := maps.Clone(*r.clients.Load())
	clients[name] = client
	r.clients.Store(&clients)
	return client, nil
}

func (r *Registry) add(name, baseURL string, options []Option) (*Client, error) {
	if err := r.checkName(name); err != nil {
		return nil, err
	}
	s, err := readSettings(name, baseURL, options, &r.host)
	if err != nil {
		return nil, err
	}
	t := newTelemetry(name, &r.host)
	client, err := newClient(s, &tenancy{host: &r.host, telemetry: t, inherited: s.inherited}, t)
	if err != nil {
		return nil, err
	}
	t.gauge("app_circuit_state", "The service's breaker: 0 closed, 1 half-open, 2 open.", func() float64 {
		return float64(client.pipeline.breaker.state())
	})
	if err := r.host.register(client, t); err != nil {
		client.Close()
		return nil, err
	}
	for _, entry := range s.entries {
		r.keys = append(r.keys, keyPrefix(name)+entry.Key)
	}
	t.log.Info("registered a service", s.logFields()...)
	return client, nil
}

// register adds the client's metrics and its health check, or neither.
func (h *Host) register(client *Client, t *telemetry) error {
	metrics := prometheus.WrapRegistererWith(prometheus.Labels{"name": client.name}, h.Metrics) // does nothing if that is nil
	if err := metrics.Register(t); err != nil {
		return fmt.Errorf("registering its metrics: %w", err)
	}
	t.registerer = metrics
	if h.Health == nil {
		return nil
	}
	if probe, critical := client.HealthCheck(); probe != nil {
		if err := h.Health.AddService(client.name, probe, critical); err != nil {
			metrics.Unregister(t)
			return err
		}
	}
	h.Health.WatchBreaker(client.name, func() bool { return client.BreakerState() == "open" })
	return nil
}

func (r *Registry) checkName(name string) error {
	if strings.TrimSpace(name) == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("the name must be printable text that is not empty")
	}
	for other := range *r.clients.Load() {
		if other == name {
			return errors.New("the name is already registered")
		}
		if keyPrefix(other) == keyPrefix(name) {
			return fmt.Errorf("its environment variables, %s*, are already those of service %q", keyPrefix(name), other)
		}
	}
	return nil
}

// Get never returns nil. If name is not registered, the client's calls fail
// with [ErrUnknownService].
func (r *Registry) Get(name string) *Client {
	if client := (*r.clients.Load())[name]; client != nil {
		return client
	}
	unknown := &Client{name: name}
	unknown.unusable.Store(new(ErrUnknownService))
	return unknown
}

// Close closes every client.
func (r *Registry) Close() {
	for _, client := range *r.clients.Load() {
		client.Close()
	}
}
