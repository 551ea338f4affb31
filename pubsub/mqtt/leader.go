package mqtt

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/pubsub/internal/format"
)

const (
	// pollInterval is how often a member checks whether it leads, and who is absent.
	pollInterval = 200 * time.Millisecond
	// forwardWindow is how many messages the leader holds as it forwards them.
	forwardWindow = 64
	// stepTimeout limits each of the leader's calls of the broker.
	stepTimeout = keepAliveSeconds * time.Second
)

// lead does the leader's work whenever this is the oldest live member. Two that
// both think so only repeat messages, as a session has one connection at a time.
func (m *member) lead(ctx context.Context) {
	for wait := time.Duration(0); delay.Sleep(ctx, wait) == nil; {
		err := m.forwardWhileLeader(ctx)
		if err == nil {
			m.leadFailure.Store(nil)
			wait = pollInterval
		} else if ctx.Err() == nil {
			m.leadFailure.Store(&err)
			m.log.Warn("forwarding the group's messages failed", zap.Error(err))
			wait = time.Second
		}
	}
}

func (m *member) forwardWhileLeader(ctx context.Context) (err error) {
	var inbox *connection
	for ctx.Err() == nil {
		live, absent := m.state.members(m.memberTopic(""), m.Lease)
		if len(live) == 0 || live[0] != m.id {
			return nil
		}
		for _, id := range absent { // first, as they hold the older messages
			if err := m.recoverSession(ctx, id); err != nil {
				return err
			}
		}
		if inbox == nil {
			if inbox, err = m.openInbox(ctx); err != nil {
				return err
			}
			defer inbox.close()
		}
		batch, err := receiveWithin(ctx, inbox, pollInterval)
		if err == nil {
			err = m.forward(inbox, batch, false)
		}
		if err != nil {
			return err
		}
		m.leadFailure.Store(nil)
	}
	return nil
}

// receiveWithin returns no messages, and no error, if none comes in time.
func receiveWithin(ctx context.Context, conn *connection, wait time.Duration) ([]*packets.Publish, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	batch, err := conn.receive(ctx, forwardWindow)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, nil
	}
	return batch, err
}

// openInbox subscribes every time, as the broker may have lost the session.
func (m *member) openInbox(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	inbox, err := m.connect(ctx, connectOptions{clientID: m.inboxClientID(), window: forwardWindow})
	if err != nil {
		return nil, err
	}
	topic := paho.SubscribeOptions{Topic: m.Topic, RetainHandling: packets.RetainDoNotSend}
	if m.retrieveRetained {
		topic.RetainHandling = packets.RetainSendOnSubscribeIfNew
	}
	err = receiveDuring(ctx, inbox, func(batch []*packets.Publish) error { return m.forward(inbox, batch, false) }, func(ctx context.Context) error {
		return inbox.subscribe(ctx, topic, paho.SubscribeOptions{Topic: m.resendTopic()})
	})
	if err == nil {
		err = m.setState(ctx, m.inboxTopic(), present)
	}
	if err != nil {
		inbox.close()
		return nil, err
	}
	return inbox, nil
}

// forward gives the members a copy of each message but the markers, and then
// acknowledges the originals. A shutdown lets it finish, or they would be repeated.
func (m *member) forward(from *connection, batch []*packets.Publish, fromMember bool) error {
	var copies []*packets.Publish
	for _, msg := range batch {
		if !fromMember || !strings.HasSuffix(msg.Topic, "/"+endMarker) {
			copies = append(copies, copyTo(m.workTopic(), msg, fromMember && msg.Duplicate))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	defer cancel()
	if err := m.control.publishToSubscriber(ctx, copies...); err != nil {
		return err
	}
	from.acknowledge(batch...)
	return nil
}

// copyTo gives a message that has no ID a new one, as MQTT numbers no messages.
func copyTo(topic string, msg *packets.Publish, redelivered bool) *packets.Publish {
	headers := slices.Clone(headersOf(msg))
	addIfMissing := func(name string, value func() string) {
		if !slices.ContainsFunc(headers, func(header packets.User) bool { return strings.EqualFold(header.Key, name) && header.Value != "" }) {
			headers = append(headers, packets.User{Key: name, Value: value()})
		}
	}
	addIfMissing(format.HeaderID, newID)
	if redelivered {
		addIfMissing(headerRedelivered, func() string { return "true" })
	}
	return newPacket(topic, msg.Payload, headers...)
}

// endMarker ends the topic of the message that shows where a session's queue ends.
const endMarker = "end"

// recoverSession forwards all that an absent member's session holds, and only then ends it.
func (m *member) recoverSession(ctx context.Context, id string) error {
	limited, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	conn, err := m.connect(limited, connectOptions{clientID: m.memberClientID(id), window: forwardWindow})
	if err != nil {
		return err
	}
	defer conn.close()
	forward := func(batch []*packets.Publish) error { return m.forward(conn, batch, true) }
	err = receiveDuring(ctx, conn, forward, func(ctx context.Context) error {
		if _, err := conn.client.Unsubscribe(ctx, &paho.Unsubscribe{Topics: []string{m.sharedFilter()}}); err != nil {
			return err
		}
		return conn.subscribe(ctx, paho.SubscribeOptions{Topic: m.sessionPrefix(id) + "+"})
	})
	for empty := false; !empty && err == nil; {
		empty, err = receiveToMarker(ctx, conn, forward, m.sessionPrefix(id)+endMarker)
	}
	if err != nil {
		return err
	}
	conn.closeAndEndSession()
	return m.setState(ctx, m.memberTopic(id), "")
}

// receiveDuring passes messages to handle while request runs. A stored session's
// messages come before the request's answer, and could otherwise hold it up.
func receiveDuring(ctx context.Context, conn *connection, handle func([]*packets.Publish) error, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		result <- request(ctx)
		cancel()
	}()
	for {
		batch, err := conn.receive(ctx, forwardWindow)
		if err != nil {
			return <-result
		}
		if err := handle(batch); err != nil {
			return err
		}
	}
}

// receiveToMarker puts a marker in a session's queue, and reports whether it was
// all that came out. A full queue drops the marker, so the wait for it is limited.
func receiveToMarker(ctx context.Context, conn *connection, handle func([]*packets.Publish) error, topic string) (empty bool, err error) {
	token, received, seen := newID(), 0, false
	watch := func(batch []*packets.Publish) error {
		received += len(batch)
		seen = seen || slices.ContainsFunc(batch, func(msg *packets.Publish) bool { return string(msg.Payload) == token })
		return handle(batch)
	}
	err = receiveDuring(ctx, conn, watch, func(ctx context.Context) error { return conn.publish(ctx, newPacket(topic, []byte(token))) })
	for err == nil && !seen {
		var batch []*packets.Publish
		if batch, err = receiveWithin(ctx, conn, time.Second); len(batch) == 0 {
			break
		}
		err = watch(batch)
	}
	return seen && received == 1, err
}
