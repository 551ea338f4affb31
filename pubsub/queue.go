package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zero/zero/internal/delay"
)

const (
	// maxOutage is how long one message waits for a dependency at no cost to its retries.
	maxOutage    = time.Hour
	minProbeWait = 250 * time.Millisecond
	maxProbeWait = 10 * time.Second
	// maxKeyStall is how long one waiting message may keep a full queue behind its key.
	maxKeyStall = time.Minute
)

// progress is the Bus's record of a delivery.
type progress struct {
	attempts, failures int
	deadReason         error // set once it is to be dead-lettered

	// The rest belongs to the queue's mutex.
	arrival          uint64
	orderKey         string // "" if it waits for no other message, and none for it
	retryTimer       *time.Timer
	unavailableSince time.Time
	// The queue's numbers for its latest attempt, and for its last that met an outage.
	latestAttempt, outageAttempt uint64
	// othersSucceeded tells that an attempt began after outageAttempt, and had
	// succeeded when the latest began. An older one may predate the outage.
	othersSucceeded bool
}

// A queue holds a subscription's deliveries and decides which is tried next. Each
// is ready, behind another of its key, with a handler, waiting for a retry,
// waiting for a dependency, or finished and not yet acknowledged.
type queue struct {
	limit       int
	options     options
	hasFinished chan struct{}

	mu                sync.Mutex
	hasReady, hasRoom sync.Cond
	closed            bool
	arrivals          uint64
	attempts          uint64 // numbers them as they begin
	lastSuccess       uint64 // the highest that succeeded
	held              map[*Delivery]struct{}
	ready             []*Delivery
	behind            map[string][]*Delivery // has an entry while a message of the key is under way
	finished          []*Delivery
	unacknowledged    int         // the finished, with those being acknowledged
	waiting           []*Delivery // for a dependency
	probeTimer        *time.Timer // runs while any are waiting
	probes            int
}

func newQueue(limit int, o options) *queue {
	q := &queue{limit: limit, options: o, hasFinished: make(chan struct{}, 1), held: map[*Delivery]struct{}{}, behind: map[string][]*Delivery{}}
	q.hasReady.L, q.hasRoom.L = &q.mu, &q.mu
	return q
}

// waitForRoom returns how many messages to receive, or 0 once the queue is closed.
func (q *queue) waitForRoom() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.closed && !q.wantsMore() {
		q.hasRoom.Wait()
	}
	if q.closed {
		return 0
	}
	return q.limit - len(q.held)
}

// wantsMore waits for room for a large batch, unless the handlers would be idle
// and no acknowledgement is about to make room.
func (q *queue) wantsMore() bool {
	room := q.limit - len(q.held)
	return room > q.options.prefetch/2 || room > 0 && len(q.ready) == 0 && q.unacknowledged == 0
}

func (q *queue) signalRoom() {
	if q.wantsMore() {
		q.hasRoom.Signal()
	}
}

func (q *queue) add(batch []*Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, d := range batch {
		q.arrivals++
		q.held[d], d.arrival, d.orderKey = struct{}{}, q.arrivals, d.Key
		if d.orderKey != "" {
			if others, busy := q.behind[d.orderKey]; busy {
				q.behind[d.orderKey] = append(others, d)
				continue
			}
			q.behind[d.orderKey] = nil
		}
		q.makeReady(d)
	}
}

func (q *queue) makeReady(d *Delivery) {
	q.ready = append(q.ready, d)
	q.hasReady.Signal()
}

// next waits for a delivery to try. It returns nil once the queue is closed.
func (q *queue) next() *Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.signalRoom()
	for !q.closed {
		if len(q.ready) == 0 {
			q.signalRoom()
			q.hasReady.Wait()
			continue
		}
		d := q.ready[0]
		q.ready[0], q.ready = nil, q.ready[1:]
		if d.begin() {
			q.attempts++
			d.latestAttempt, d.othersSucceeded = q.attempts, q.lastSuccess > d.outageAttempt
			return d
		}
		q.drop(d)
	}
	return nil
}

// drop forgets a revoked delivery.
func (q *queue) drop(d *Delivery) {
	delete(q.held, d)
	q.freeKey(d)
}

func (q *queue) freeKey(d *Delivery) {
	if others := q.behind[d.orderKey]; len(others) > 0 {
		q.makeReady(others[0])
		others[0], q.behind[d.orderKey] = nil, others[1:]
	} else {
		delete(q.behind, d.orderKey)
	}
	d.orderKey = ""
}

// finish queues d's acknowledgement. A success shows that an outage is over.
func (q *queue) finish(d *Delivery, succeeded bool) {
	q.mu.Lock()
	if succeeded {
		q.lastSuccess = max(q.lastSuccess, d.latestAttempt)
		q.endOutage()
	}
	q.freeKey(d)
	q.finished = append(q.finished, d)
	q.unacknowledged++
	q.mu.Unlock()
	select {
	case q.hasFinished <- struct{}{}:
	default:
	}
}

func (q *queue) takeFinished(into []*Delivery) []*Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	into = append(into, q.finished...)
	clear(q.finished)
	q.finished = q.finished[:0]
	return into
}

func (q *queue) forget(acknowledged []*Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.unacknowledged -= len(acknowledged)
	for _, d := range acknowledged {
		delete(q.held, d)
	}
	q.signalRoom()
}

// retryAfter frees the handler's goroutine for other messages during the wait.
func (q *queue) retryAfter(d *Delivery, wait time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	d.end()
	d.retryTimer = time.AfterFunc(wait, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if d.retryTimer != nil {
			d.retryTimer = nil
			q.makeReady(d)
		}
	})
}

// waitForDependency sets aside a message that found a dependency down, until a
// probe picks it or another message succeeds. It refuses if the fault seems to be
// the message's own: it has waited for too long, or another began and succeeded
// between its last two attempts.
func (q *queue) waitForDependency(d *Delivery) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	d.outageAttempt = d.latestAttempt
	if d.unavailableSince.IsZero() {
		d.unavailableSince = time.Now()
	} else if d.othersSucceeded || q.waitedTooLong(d) {
		return false
	}
	d.end()
	q.waiting = append(q.waiting, d)
	if q.probeTimer == nil {
		q.scheduleProbe()
	}
	return true
}

func (q *queue) waitedTooLong(d *Delivery) bool {
	return q.options.retries != unlimitedRetries && time.Since(d.unavailableSince) >= maxOutage
}

func (q *queue) scheduleProbe() {
	q.probes++
	q.probeTimer = time.AfterFunc(delay.Backoff(minProbeWait, maxProbeWait, q.probes), q.probe)
}

// probe tries the message that has waited longest, so that a dependency that is
// down gets one call at a time.
func (q *queue) probe() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopProbing()
	if len(q.waiting) == 0 {
		return
	}
	oldest := q.waiting[0]
	// Only another message's success can tell a bad message from an outage.
	if len(q.waiting) == 1 && len(q.held) >= q.limit && time.Since(oldest.unavailableSince) >= maxKeyStall && q.options.retries != unlimitedRetries {
		q.freeKey(oldest)
	}
	q.waiting = slices.DeleteFunc(q.waiting, func(d *Delivery) bool {
		due := d == oldest || d.revoked() || q.waitedTooLong(d)
		if due {
			q.makeReady(d)
		}
		return due
	})
	if len(q.waiting) > 0 {
		q.scheduleProbe()
	}
}

func (q *queue) stopProbing() {
	if q.probeTimer != nil {
		q.probeTimer.Stop()
		q.probeTimer = nil
	}
}

func (q *queue) endOutage() {
	q.stopProbing()
	slices.SortFunc(q.waiting, byArrival)
	for _, d := range q.waiting {
		q.makeReady(d)
	}
	q.waiting, q.probes = nil, 0
}

func byArrival(a, b *Delivery) int { return cmp.Compare(a.arrival, b.arrival) }

// snapshot returns the deliveries whose leases are to be renewed.
func (q *queue) snapshot() []*Delivery {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(q.held)), func(d *Delivery) bool { return d.flags.Load() == flagRevoked })
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.hasReady.Broadcast()
	q.hasRoom.Broadcast()
}

// takeIdle removes, from a closed queue, all that no handler has and that are not finished.
func (q *queue) takeIdle() (idle []*Delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopProbing()
	for d := range q.held {
		if d.flags.Load()&flagBusy != 0 {
			continue
		}
		delete(q.held, d)
		if d.retryTimer != nil {
			d.retryTimer.Stop()
			d.retryTimer = nil
		}
		if !d.revoked() {
			idle = append(idle, d)
		}
	}
	slices.SortFunc(idle, byArrival)
	return idle
}
