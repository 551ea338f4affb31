// Package pubsub publishes messages and delivers each to every group at least
// once, with retries and dead letters, over the backend that PUBSUB_BACKEND
// selects. A message published inside a database transaction is sent if, and
// only if, the transaction commits.
package pubsub

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/backend"
)

// joinTimeout is how long start-up waits for groups to be registered.
const joinTimeout = 3 * time.Second

var errNotRunning = errors.New("the bus is not running: the app has not started, or has stopped")

// A Bus publishes and subscribes. It is safe for concurrent use.
type Bus struct {
	app      *zero.App
	backend  Backend
	broker   Broker
	outbox   Broker // takes what is published in a transaction; it may be broker, or nil
	settings settings
	metrics  *busMetrics
	tracer   trace.Tracer // nil if the app exports no spans
	running  atomic.Bool

	// crashLock is held for reading while a redelivered message is handled, and
	// for writing if that message may have killed a process.
	crashLock sync.RWMutex

	mu          sync.Mutex
	subscribers []*subscriber
}

type settings struct {
	group          string
	lease, timeout time.Duration
	maxBytes       int
}

// Open returns a Bus on the backend that PUBSUB_BACKEND names, or else the first.
// The Bus connects when the app starts.
//
// Open adds the command "pubsub", so [zero.App.Run] reads the program's arguments.
func Open(app *zero.App, backends ...Backend) (*Bus, error) {
	b := &Bus{app: app}
	if err := b.open(backends); err != nil {
		return nil, fmt.Errorf("pubsub: %w", err)
	}
	return b, nil
}

func (b *Bus) open(backends []Backend) error {
	r := b.app.Config.Reader()
	b.settings = settings{
		group:    r.String("CONSUMER_ID", r.String("APP_NAME", "")),
		lease:    r.Millis("PUBSUB_LEASE_MS", 20*time.Second, time.Second),
		timeout:  r.Millis("PUBSUB_TIMEOUT_MS", 10*time.Second, time.Millisecond),
		maxBytes: r.Int("PUBSUB_MAX_MESSAGE_BYTES", 1_000_000, 1024, math.MaxInt32),
	}
	if err := errors.Join(r.Err(), b.openBrokers(backends)); err != nil {
		return err
	}
	if _, off := b.app.TracerProvider().(noop.TracerProvider); !off {
		b.tracer = b.app.TracerProvider().Tracer("github.com/zero/zero/pubsub")
	}
	// Not critical: taking every replica out of service would not bring a broker back.
	if err := b.app.AddComponent("pubsub", component{b}, zero.NonCritical()); err != nil {
		return err
	}
	var err error
	if b.metrics, err = newBusMetrics(b.app.Metrics); err != nil {
		return err
	}
	b.app.MapError(mapPublishError)
	if b.relays() {
		if err := b.add(b.newRelay()); err != nil {
			return err
		}
	}
	return b.app.AddCommand("pubsub", "list or resend dead letters, or remove a group", b.runCommand)
}

func (b *Bus) openBrokers(backends []Backend) error {
	choices := make([]backend.Choice, len(backends))
	for i, listed := range backends {
		if listed.Name == "" || listed.Open == nil {
			return errors.New("a backend needs a Name and an Open")
		}
		choices[i] = backend.Choice{Names: []string{listed.Name}, EnvVars: listed.EnvVars}
	}
	picked, err := backend.Pick(b.app.Config, "PUBSUB_BACKEND", choices)
	if err != nil {
		return err
	}
	b.backend = backends[picked]
	if b.broker, err = b.backend.Open(b.app); err != nil {
		return err
	}
	if b.backend.Transactional {
		b.outbox = b.broker
	} else if i := slices.IndexFunc(backends, func(listed Backend) bool { return listed.Transactional }); i >= 0 {
		b.outbox, err = backends[i].Open(b.app)
	}
	return err
}

func (b *Bus) relays() bool { return b.outbox != nil && !b.backend.Transactional }

func (b *Bus) check(msg *Message) error {
	if err := checkTopic(msg.Topic); err != nil {
		return err
	}
	if msg.Topic == outboxTopic {
		return errors.New("the topic is reserved")
	}
	if b.backend.Check != nil {
		return b.backend.Check(msg)
	}
	return nil
}

func (b *Bus) add(s *subscriber) error {
	if err := b.app.AddWorker(fmt.Sprintf("pubsub %s %s", s.Topic, s.Group), s.run); err != nil {
		return err
	}
	b.mu.Lock()
	b.subscribers = append(b.subscribers, s)
	b.mu.Unlock()
	if b.running.Load() {
		b.registerGroups(context.Background())
	}
	return nil
}

// registerGroups lets a message that is published next reach every group, even
// on a broker that keeps nothing for a group that it does not know.
func (b *Bus) registerGroups(ctx context.Context) {
	if b.app.Command() != "" {
		return
	}
	timeout := joinTimeout
	if b.backend.Transactional { // the database has just run its migrations, so it is more likely busy than down
		timeout = max(timeout, b.settings.timeout)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	b.forEachSubscriber(func(s *subscriber) {
		_ = s.join(ctx) // its worker tries again, and logs the failure
	})
}

func (b *Bus) forEachSubscriber(do func(*subscriber)) {
	b.mu.Lock()
	subscribers := slices.Clone(b.subscribers)
	b.mu.Unlock()
	var wg sync.WaitGroup
	for _, s := range subscribers {
		wg.Go(func() { do(s) })
	}
	wg.Wait()
}

// component keeps the lifecycle's methods out of the Bus's API.
type component struct{ *Bus }

func (c component) Start(ctx context.Context) error {
	if err := c.broker.Start(ctx); err != nil {
		return err
	}
	if c.relays() {
		if err := c.outbox.Start(ctx); err != nil {
			return errors.Join(err, c.broker.Stop(ctx))
		}
	}
	c.running.Store(true)
	c.registerGroups(ctx)
	return nil
}

func (c component) Stop(ctx context.Context) error {
	c.running.Store(false)
	c.forEachSubscriber((*subscriber).leave) // for a worker that never ran, or is stuck
	err := c.broker.Stop(ctx)
	if c.relays() {
		err = errors.Join(err, c.outbox.Stop(ctx))
	}
	return err
}

func (c component) CheckHealth(ctx context.Context) error {
	err := c.broker.CheckHealth(ctx)
	if c.relays() {
		err = errors.Join(err, c.outbox.CheckHealth(ctx))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.subscribers {
		if failure := s.joinFailure.Load(); failure != nil {
			err = errors.Join(err, fmt.Errorf("subscribing to %s: %w", s.Topic, *failure))
		}
	}
	return err
}
