// Package mqtt is the pubsub backend for MQTT 5.
//
// A shared subscription alone would lose messages: Mosquitto goes on giving a dead
// member its share, and forgets the subscription when the member reconnects or the
// broker restarts. So each group has a stored session, its inbox, with an ordinary
// subscription to the topic. One member, the leader, forwards from there to a
// shared subscription, and forwards again what is left in the sessions of members
// that are gone. Nothing is acknowledged before its next copy is stored.
package mqtt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub"
)

// The user properties that this package adds to a message.
const (
	headerRedelivered = "Zero-Redelivered"
	headerEmpty       = "Zero-Empty" // the dead letter's body stands in for an empty one
)

// Backend returns the backend that PUBSUB_BACKEND=mqtt selects.
func Backend() pubsub.Backend {
	return pubsub.Backend{Name: "mqtt", EnvVars: []string{"PUBSUB_BROKER", "MQTT_HOST", "MQTT_USER"}, Check: check, Open: open}
}

func check(msg *pubsub.Message) error {
	if strings.HasPrefix(msg.Topic, reservedRoot) {
		return fmt.Errorf("on MQTT, a topic must not start with %q", reservedRoot)
	}
	for name, value := range msg.Headers {
		if strings.ContainsFunc(value, isNoncharacter) {
			return fmt.Errorf("on MQTT, the header %s must have no Unicode noncharacters", name)
		}
	}
	return nil
}

// isNoncharacter reports whether a broker may close the connection over r (MQTT 5, section 1.5.4).
func isNoncharacter(r rune) bool { return unicode.Is(unicode.Noncharacter_Code_Point, r) }

type broker struct {
	settings
	log       *zap.Logger
	consumers sync.Map // the open ones, as keys

	publisherLock chan struct{}
	publisher     *connection // nil until it is needed
	stopped       bool
}

func open(app *zero.App) (pubsub.Broker, error) {
	r := app.Config.Reader()
	b := &broker{settings: readSettings(r, app.Logger), log: app.Logger, publisherLock: make(chan struct{}, 1)}
	return b, r.Err()
}

func (b *broker) Start(context.Context) error { return nil }

func (b *broker) Stop(context.Context) error {
	b.publisherLock <- struct{}{}
	defer func() { <-b.publisherLock }()
	b.stopped = true
	if b.publisher != nil {
		b.publisher.close()
	}
	return nil
}

// connectPublisher returns the connection that all publishes share.
func (b *broker) connectPublisher(ctx context.Context) (_ *connection, err error) {
	select {
	case b.publisherLock <- struct{}{}:
		defer func() { <-b.publisherLock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if b.stopped {
		return nil, errConnectionLost
	}
	if b.publisher == nil || b.publisher.lost() {
		b.publisher, err = b.connect(ctx, connectOptions{})
	}
	return b.publisher, err
}

func (b *broker) CheckHealth(ctx context.Context) error {
	_, err := b.connectPublisher(ctx)
	for c := range b.consumers.Range {
		err = errors.Join(err, c.(*consumer).checkHealth())
	}
	return err
}

func (b *broker) publish(ctx context.Context, batch ...*packets.Publish) error {
	conn, err := b.connectPublisher(ctx)
	if err != nil {
		return err
	}
	return conn.publish(ctx, batch...)
}

func (b *broker) Publish(ctx context.Context, msg *pubsub.Message) error {
	packet := encode(msg.Topic, msg)
	packet.QoS = b.qos
	return b.publish(ctx, packet)
}

func encode(topic string, msg *pubsub.Message) *packets.Publish {
	headers := make([]packets.User, 0, len(msg.Headers))
	for name, value := range msg.Headers {
		headers = append(headers, packets.User{Key: name, Value: strings.Map(replaceNoncharacter, value)}) // a dead letter's reason can have one
	}
	return newPacket(topic, msg.Body, headers...)
}

func replaceNoncharacter(r rune) rune {
	if isNoncharacter(r) {
		return unicode.ReplacementChar
	}
	return r
}

func headersOf(packet *packets.Publish) []packets.User {
	if packet.Properties == nil {
		return nil
	}
	return packet.Properties.User
}

func decode(packet *packets.Publish) *pubsub.Delivery {
	d := new(pubsub.Delivery)
	d.Body, d.Headers = packet.Payload, make(map[string]string, len(headersOf(packet)))
	for _, header := range headersOf(packet) {
		if header.Key == headerRedelivered {
			d.Redelivered = true
		} else {
			d.Headers[header.Key] = header.Value
		}
	}
	return d
}

// newID returns an ID that sorts by time.
func newID() string { return uuid.Must(uuid.NewV7()).String() } // the system's random source does not fail

// listRetained returns the retained messages that match filter, in the order of their topics.
func (b *broker) listRetained(ctx context.Context, filter string) ([]*packets.Publish, error) {
	conn, err := b.connect(ctx, connectOptions{window: maxWindow}) // past the window, a broker's limit on queues applies
	if err != nil {
		return nil, err
	}
	defer conn.close()
	all, err := conn.readRetained(ctx, filter)
	slices.SortFunc(all, func(a, b *packets.Publish) int { return strings.Compare(a.Topic, b.Topic) })
	return slices.DeleteFunc(all, func(packet *packets.Publish) bool { return !packet.Retain }), err
}

func (b *broker) RemoveGroup(ctx context.Context, topic, group string) error {
	names := namesFor(topic, group)
	records, err := b.listRetained(ctx, names.statePrefix()+"#")
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return errors.New("there is no such group")
	}
	clientIDs := []string{names.inboxClientID()}
	var deletions []*packets.Publish
	for _, record := range records {
		if id, ok := strings.CutPrefix(record.Topic, names.memberTopic("")); ok {
			clientIDs = append(clientIDs, names.memberClientID(id))
		}
		deletions = append(deletions, newRetained(record.Topic, ""))
	}
	for _, clientID := range clientIDs {
		conn, err := b.connect(ctx, connectOptions{clientID: clientID, endSession: true})
		if err != nil {
			return err
		}
		conn.close()
	}
	return b.publish(ctx, deletions...)
}
