package sqlqueue

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/sqldriver"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
)

const (
	channel       = "zero_pubsub" // its payload is a topic
	notifyGap     = 5 * time.Millisecond
	listenBackoff = time.Second
)

// wakeups tells idle consumers of new rows: those of this process directly, and
// on PostgreSQL the others by NOTIFY. Consumers also poll, so one may be lost.
type wakeups struct {
	db        *sqldb.DB
	log       *zap.Logger
	listening atomic.Bool

	hasConsumer, hasUnsent chan struct{}

	mu        sync.Mutex
	consumers map[string][]chan struct{} // by topic
	unsent    map[string]struct{}
}

func newWakeups(db *sqldb.DB, log *zap.Logger) *wakeups {
	return &wakeups{
		db: db, log: log, hasConsumer: make(chan struct{}, 1), hasUnsent: make(chan struct{}, 1),
		consumers: map[string][]chan struct{}{}, unsent: map[string]struct{}{},
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// waitFor reports false if ctx ends first.
func waitFor[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

func (w *wakeups) add(topic string) chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	wake := make(chan struct{}, 1)
	w.consumers[topic] = append(w.consumers[topic], wake)
	signal(w.hasConsumer)
	return wake
}

func (w *wakeups) remove(topic string, wake chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.consumers[topic] = slices.DeleteFunc(w.consumers[topic], func(other chan struct{}) bool { return other == wake })
}

func (w *wakeups) wake(topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, wake := range w.consumers[topic] {
		signal(wake)
	}
}

// announce is called once a topic's new rows have committed.
func (w *wakeups) announce(topic string) {
	w.wake(topic)
	if w.db.Dialect() == sqltext.Postgres {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.unsent[topic] = struct{}{}
		signal(w.hasUnsent)
	}
}

// notify has statements of its own, because PostgreSQL commits the transactions
// that notify one at a time.
func (w *wakeups) notify(ctx context.Context) {
	for waitFor(ctx, w.hasUnsent) {
		w.mu.Lock()
		topics := slices.Collect(maps.Keys(w.unsent))
		clear(w.unsent)
		w.mu.Unlock()
		if _, err := w.db.ExecContext(ctx, "select pg_notify($1, topic) from unnest($2::text[]) topic", channel, topics); err != nil && ctx.Err() == nil {
			w.log.Debug("notifying other consumers failed", zap.Error(err))
		}
		waitFor(ctx, time.After(notifyGap))
	}
}

// listen takes a connection only in a process that consumes.
func (w *wakeups) listen(ctx context.Context) {
	for again := waitFor(ctx, w.hasConsumer); again; again = waitFor(ctx, time.After(listenBackoff)) {
		err := sqldriver.Listen(ctx, w.db.SQL(), channel, func(topic string) {
			w.listening.Store(true)
			w.wake(topic)
		})
		if errors.Is(err, errors.ErrUnsupported) {
			return
		}
		if w.listening.Swap(false) && ctx.Err() == nil {
			w.log.Warn("listening for messages failed; polling until it is back", zap.Error(err))
		}
	}
}
