// Package health answers readiness, liveness and start-up probes.
//
// Checks run only when readiness is asked for: side by side, for at most
// 800 ms, with one run shared by all who ask and its result kept for 5 s.
package health

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/header"
)

// The paths at which an app serves [Monitor.Ready], [Monitor.Live] and
// [Monitor.Startup].
const (
	ReadyPath   = "/.well-known/health"
	LivePath    = "/.well-known/live"
	StartupPath = "/.well-known/startup"
)

type status string

const (
	up       status = "UP"
	degraded status = "DEGRADED"
	down     status = "DOWN"
)

// A report holds no address or error text, since anyone may ask for it.
type report struct {
	Name       string            `json:"name"`
	Version    string            `json:"version"`
	Status     status            `json:"status"`
	Components map[string]status `json:"components,omitzero"`
}

// A Monitor knows what an app depends on. It is safe for concurrent use.
type Monitor struct {
	name, version string
	log           *zap.Logger
	ctx           context.Context // parent of every run; ends on Close
	cancel        context.CancelFunc

	mu         sync.Mutex
	components []*component
	conditions []condition
	draining   bool
}

// A condition is cheap enough to ask about at each request, and shows only while it fails.
type condition struct {
	name    string
	holds   func() bool
	service bool
}

// New returns a Monitor that reports under name and version, and logs each
// change of a component's state to log.
func New(name, version string, log *zap.Logger) *Monitor {
	ctx, cancel := context.WithCancel(context.Background())
	return &Monitor{name: name, version: version, log: log, ctx: ctx, cancel: cancel}
}

// AddCheck adds something that the app cannot work without: while check fails,
// panics or overruns, the app is DOWN. A name that is taken is an error.
func (m *Monitor) AddCheck(name string, check func(context.Context) error) error {
	return m.add(&component{name: name, check: check, critical: true})
}

// AddOptionalCheck is [Monitor.AddCheck] for something that the app can work
// without: while check fails, the app is DEGRADED.
func (m *Monitor) AddOptionalCheck(name string, check func(context.Context) error) error {
	return m.add(&component{name: name, check: check})
}

// WatchBreaker shows a service, and the app, as DEGRADED while open reports
// true. That never fails readiness: taking every replica out of service would
// not close the breaker.
func (m *Monitor) WatchBreaker(name string, open func() bool) {
	m.addCondition(condition{name: name, holds: func() bool { return !open() }, service: true})
}

// AddCondition makes the app DOWN while holds reports false, and only then shows
// name. Holds is asked at every probe, and must not block.
func (m *Monitor) AddCondition(name string, holds func() bool) {
	m.addCondition(condition{name: name, holds: holds})
}

func (m *Monitor) addCondition(c condition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.conditions = append(m.conditions, c)
}

// AddService adds a service that the app calls. While probe fails, the app is
// DOWN if the service is critical, else DEGRADED. A name that is taken is an
// error.
func (m *Monitor) AddService(name string, probe func(context.Context) error, critical bool) error {
	return m.add(&component{name: name, check: probe, critical: critical, service: true})
}

func (m *Monitor) add(c *component) error {
	if c.name == "" {
		return errors.New("health: a check needs a name")
	}
	if c.check == nil {
		return fmt.Errorf("health: the check for %q is nil", c.name)
	}
	c.log = m.log.With(zap.String("component", c.name))

	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.ContainsFunc(m.components, func(other *component) bool { return other.name == c.name }) {
		return fmt.Errorf("health: the name %q is taken", c.name)
	}
	m.components = append(m.components, c)
	return nil
}

// Ready answers 200 if the app is UP or DEGRADED, and 503 if it is DOWN.
//
// A request with the header X-Zero-Probe: 1 leaves services out, so that apps
// that probe each other in a chain or a cycle each report only themselves.
func (m *Monitor) Ready(w http.ResponseWriter, r *http.Request) {
	withServices := r.Header.Get(header.Probe) != "1"
	runs, conditions, draining := m.currentRuns(withServices)
	overall, components := up, make(map[string]status, len(runs))
	if draining {
		overall = down
	}
	for c, run := range runs {
		<-run.done
		components[c.name] = run.status
		switch {
		case run.status == up:
		case c.critical:
			overall = down
		case overall == up:
			overall = degraded
		}
	}
	for _, c := range conditions {
		switch {
		case c.service && !withServices, c.holds():
		case !c.service:
			overall, components[c.name] = down, down
		case components[c.name] != down:
			components[c.name] = degraded
			if overall == up {
				overall = degraded
			}
		}
	}
	m.write(w, overall, components)
}

// currentRuns returns the current run of each component that is to be asked.
func (m *Monitor) currentRuns(withServices bool) (runs map[*component]*run, _ []condition, draining bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.draining {
		return nil, nil, true
	}
	runs = make(map[*component]*run, len(m.components))
	for _, c := range m.components {
		if withServices || !c.service {
			runs[c] = c.current(m.ctx)
		}
	}
	return runs, m.conditions, false
}

// Live answers 200, even while draining: a restart mends no dependency.
func (m *Monitor) Live(w http.ResponseWriter, _ *http.Request) { m.write(w, up, nil) }

// Startup answers 200, since an app opens its port only once it has started.
func (m *Monitor) Startup(w http.ResponseWriter, _ *http.Request) { m.write(w, up, nil) }

func (m *Monitor) write(w http.ResponseWriter, overall status, components map[string]status) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if overall == down {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	body, _ := json.Marshal(report{m.name, m.version, overall, components}) // strings always encode
	_, _ = w.Write(body)
}

// Drain makes [Monitor.Ready] answer DOWN from now on, without running checks.
func (m *Monitor) Drain() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.draining = true
}

// Close drains, cancels the checks that are running and waits for them to
// return, but not past their 800 ms. It may be called more than once.
func (m *Monitor) Close() {
	m.Drain()
	m.cancel()
	m.mu.Lock()
	components := m.components
	m.mu.Unlock()
	for _, c := range components {
		if c.latest != nil { // fixed, now that the Monitor drains
			<-c.latest.done
		}
	}
}
