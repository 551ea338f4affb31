package mqtt

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/eclipse/paho.golang/paho"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/pubsub"
)

// A member is a consumer from when it joins its group until either of its
// connections ends. Its ID is never used again, so only the leader reopens its session.
type member struct {
	*settings
	pubsub.Subscription
	names
	id  string
	log *zap.Logger

	control *connection // carries the group's state, and all that the member publishes
	work    *connection // has the member's stored session
	state   groupState
	window  window

	leadFailure atomic.Pointer[error]
	stop        context.CancelFunc
	stopped     chan struct{}
}

func (b *broker) join(ctx context.Context, sub pubsub.Subscription) (*member, error) {
	m := &member{
		settings: &b.settings, Subscription: sub, names: namesFor(sub.Topic, sub.Group), id: newID(),
		log:     b.log.With(zap.String("topic", sub.Topic), zap.String("group", sub.Group)),
		state:   groupState{records: map[string]record{}},
		stopped: make(chan struct{}),
	}
	will := &paho.WillMessage{Topic: m.memberTopic(m.id), Payload: []byte(gone), QoS: 1, Retain: true}
	var err error
	if m.control, err = m.connect(ctx, connectOptions{window: maxWindow, will: will}); err != nil {
		return nil, err
	}
	if err := m.register(ctx); err != nil {
		m.disconnect()
		return nil, err
	}
	m.window = window{conn: m.work, publisher: m.control, copyPrefix: m.sessionPrefix(m.id), limit: sub.Limit, moved: map[string]*receipt{}}
	ctx, m.stop = context.WithCancel(context.Background())
	go m.run(ctx)
	return m, nil
}

// register reads the group's state and opens the member's session. It makes the
// inbox only if the group is new, as opening it would take it from the leader.
func (m *member) register(ctx context.Context) error {
	records, err := m.control.readRetained(ctx, m.statePrefix()+"#")
	if err != nil {
		return err
	}
	m.state.apply(records...)
	if err := m.openSession(ctx); err != nil {
		return err
	}
	if m.state.value(m.inboxTopic()) != "" {
		return nil
	}
	inbox, err := m.openInbox(ctx)
	if err == nil {
		inbox.close()
	}
	return err
}

// openSession records the member before it subscribes, so that no message can go
// to a session that the leader would not find.
func (m *member) openSession(ctx context.Context) (err error) {
	if m.work, err = m.connect(ctx, connectOptions{clientID: m.memberClientID(m.id), window: uint16(min(m.Limit, maxWindow))}); err != nil {
		return err
	}
	if err := m.setState(ctx, m.memberTopic(m.id), present); err != nil {
		return err
	}
	return m.work.subscribe(ctx, paho.SubscribeOptions{Topic: m.sessionPrefix(m.id) + "+"}, paho.SubscribeOptions{Topic: m.sharedFilter()})
}

// setState changes a record in the broker, which does not send a member its own changes.
func (m *member) setState(ctx context.Context, topic, value string) error {
	update := newRetained(topic, value)
	if err := m.control.publish(ctx, update); err != nil {
		return err
	}
	m.state.apply(update)
	return nil
}

func (m *member) run(ctx context.Context) {
	defer close(m.stopped)
	var tasks sync.WaitGroup
	tasks.Go(func() { m.followState(ctx) })
	tasks.Go(func() { m.renewPresence(ctx) })
	tasks.Go(func() { m.lead(ctx) })
	select {
	case <-ctx.Done():
	case <-m.control.client.Done():
	case <-m.work.client.Done():
	}
	m.stop()
	m.window.revoke()
	tasks.Wait()
	m.disconnect()
}

// leave returns once the member's connections are closed.
func (m *member) leave() {
	m.stop()
	<-m.stopped
}

func (m *member) disconnect() {
	if m.work != nil {
		m.work.close()
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		_ = m.setState(ctx, m.memberTopic(m.id), gone) // or else its will or its lease tells the others
	}
	m.control.close()
}

func (m *member) followState(ctx context.Context) {
	for {
		updates, err := m.control.receive(ctx, maxWindow)
		if err != nil {
			return
		}
		m.state.apply(updates...)
		m.control.acknowledge(updates...)
	}
}

func (m *member) renewPresence(ctx context.Context) {
	for delay.Sleep(ctx, m.Lease/4) == nil {
		if err := m.setState(ctx, m.memberTopic(m.id), present); err != nil && ctx.Err() == nil {
			m.log.Warn("renewing leases failed", zap.Error(err))
		}
	}
}
