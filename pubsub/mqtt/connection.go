package mqtt

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/zero/zero/pubsub"
)

const (
	keepAliveSeconds = 10
	closeTimeout     = 5 * time.Second
	neverExpires     = math.MaxUint32
	maxWindow        = math.MaxUint16
)

var (
	errConnectionLost = errors.New("the connection to the MQTT broker was lost")
	errNoSubscriber   = errors.New("the group has no subscription in the MQTT broker")
)

// A connection is one MQTT connection. It does not reconnect, so an
// acknowledgement can never reach a later one, where its number means another message.
type connection struct {
	client   *paho.Client
	socket   net.Conn
	session  *state.State
	pinger   paho.Pinger
	maxBytes *uint32 // the broker's limit on a packet, if it has one

	incoming  chan *packets.Publish
	closing   chan struct{}
	closeOnce sync.Once
}

// manualSession keeps messages from paho's own acknowledgements, which wait for
// a timer and are dropped at a disconnect.
type manualSession struct {
	*state.State
	deliver func(*packets.Publish)
}

func (s manualSession) PacketReceived(packet *packets.ControlPacket, next chan<- *packets.Publish) error {
	if msg, ok := packet.Content.(*packets.Publish); ok {
		s.deliver(msg)
		return nil
	}
	return s.State.PacketReceived(packet, next)
}

type connectOptions struct {
	clientID   string // if empty, the session is a new one that ends with the connection
	window     uint16 // the most messages that the broker may leave unacknowledged
	endSession bool   // discards the client's stored session
	will       *paho.WillMessage
}

func (s *settings) dial(ctx context.Context) (net.Conn, error) {
	if s.tls != nil {
		return (&tls.Dialer{Config: s.tls}).DialContext(ctx, "tcp", s.address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", s.address)
}

func (s *settings) connect(ctx context.Context, o connectOptions) (*connection, error) {
	socket, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	window := max(o.window, 1)
	c := &connection{
		socket: packets.NewThreadSafeConn(socket), session: state.NewInMemory(), pinger: paho.NewDefaultPinger(),
		incoming: make(chan *packets.Publish, window), closing: make(chan struct{}),
	}
	c.client = paho.NewClient(paho.ClientConfig{
		Conn: c.socket, Session: manualSession{c.session, c.deliver}, PingHandler: c.pinger,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(atQoS0 paho.PublishReceived) (bool, error) {
			c.deliver(atQoS0.Packet.Packet())
			return true, nil
		}},
	})
	request := &paho.Connect{
		ClientID: o.clientID, CleanStart: o.clientID == "" || o.endSession, KeepAlive: keepAliveSeconds, WillMessage: o.will,
		Username: s.user, UsernameFlag: s.user != "", Password: []byte(s.password), PasswordFlag: s.password != "",
		Properties: &paho.ConnectProperties{ReceiveMaximum: &window, RequestProblemInfo: true},
	}
	if o.clientID == "" {
		request.ClientID = "zero-" + rand.Text()
	}
	if !request.CleanStart {
		request.Properties.SessionExpiryInterval = new(uint32(neverExpires))
	}
	answer, err := c.client.Connect(ctx, request)
	if err != nil && answer != nil {
		return nil, fmt.Errorf("the MQTT broker refused the connection: %s", (&packets.Connack{ReasonCode: answer.ReasonCode}).Reason())
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to the MQTT broker: %w", err)
	}
	if answer.Properties != nil {
		c.maxBytes = answer.Properties.MaximumPacketSize
	}
	return c, nil
}

// deliver stops the connection's reads while a window of messages waits. That is
// what bounds memory: Mosquitto 2.0.11 sends far more than the window allows.
func (c *connection) deliver(msg *packets.Publish) {
	for {
		c.pinger.PingResp() // the real answer may be behind messages that are not read yet
		select {
		case c.incoming <- msg:
			return
		case <-c.closing:
			return
		case <-time.After(time.Second):
		}
	}
}

func (c *connection) lost() bool {
	select {
	case <-c.client.Done():
		return true
	default:
		return false
	}
}

// close leaves a stored session in the broker.
func (c *connection) close() { c.disconnect(nil) }

func (c *connection) closeAndEndSession() {
	c.disconnect(&packets.Properties{SessionExpiryInterval: new(uint32(0))})
}

// disconnect waits for the broker to close first. Closing with data unread resets
// the socket, and the broker may then miss the last acknowledgements.
func (c *connection) disconnect(properties *packets.Properties) {
	c.closeOnce.Do(func() {
		close(c.closing)
		_ = c.socket.SetDeadline(time.Now().Add(closeTimeout))                 // fails only if it is closed
		_, _ = (&packets.Disconnect{Properties: properties}).WriteTo(c.socket) // as does this, or the deadline ends the client
		<-c.client.Done()
	})
}

func (c *connection) subscribe(ctx context.Context, subscriptions ...paho.SubscribeOptions) error {
	for i := range subscriptions {
		subscriptions[i].QoS = 1
	}
	_, err := c.client.Subscribe(ctx, &paho.Subscribe{Subscriptions: subscriptions})
	return err
}

// receive waits for a message, and returns it with those behind it, up to limit.
func (c *connection) receive(ctx context.Context, limit int) ([]*packets.Publish, error) {
	select {
	case first := <-c.incoming:
		batch := []*packets.Publish{first}
		for len(batch) < limit && len(c.incoming) > 0 {
			batch = append(batch, <-c.incoming)
		}
		return batch, nil
	case <-c.client.Done():
		return nil, errConnectionLost
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// acknowledge must get messages in the order in which they came (MQTT 5, section 4.6).
func (c *connection) acknowledge(batch ...*packets.Publish) {
	for _, msg := range batch {
		if msg.QoS > 0 {
			_ = c.session.Ack(msg) // fails only for another QoS; a failed write shows as a lost connection
		}
	}
}

func newPacket(topic string, body []byte, headers ...packets.User) *packets.Publish {
	return &packets.Publish{Topic: topic, QoS: 1, Payload: body, Properties: &packets.Properties{User: headers}}
}

// newRetained returns what replaces topic's retained message. An empty one deletes it.
func newRetained(topic, body string) *packets.Publish {
	msg := newPacket(topic, []byte(body))
	msg.Retain = true
	return msg
}

// publish returns once the broker has all of batch, which it sends in order.
func (c *connection) publish(ctx context.Context, batch ...*packets.Publish) error {
	if err := c.publishToSubscriber(ctx, batch...); !errors.Is(err, errNoSubscriber) {
		return err
	}
	return nil
}

// publishToSubscriber is publish for messages whose only other copy is about to be deleted.
// It fails if the broker says that one reached no subscription.
func (c *connection) publishToSubscriber(ctx context.Context, batch ...*packets.Publish) error {
	result := make(chan error, 1)
	go func() { result <- c.send(ctx, batch) }() // a write that is cut off would fail every other
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// send uses the session directly, as paho's Publish either waits for each
// message's answer before the next or does not report it.
func (c *connection) send(ctx context.Context, batch []*packets.Publish) error {
	var answers []<-chan packets.ControlPacket
	for _, msg := range batch {
		if err := c.checkSize(msg); err != nil {
			return err
		}
		if msg.QoS > 0 {
			answer, err := c.session.AddToSession(ctx, msg)
			if err != nil {
				return err
			}
			answers = append(answers, answer)
		}
		if _, err := msg.WriteTo(c.socket); err != nil {
			return err
		}
	}
	return c.await(ctx, answers)
}

// checkSize refuses what the broker would answer by closing the connection.
func (c *connection) checkSize(msg *packets.Publish) error {
	if c.maxBytes == nil {
		return nil
	}
	size, err := msg.WriteTo(io.Discard)
	if err == nil && size > int64(*c.maxBytes) {
		err = fmt.Errorf("the message has %d bytes, and the MQTT broker's limit is %d", size, *c.maxBytes)
	}
	return pubsub.Permanent(err)
}

func (c *connection) await(ctx context.Context, answers []<-chan packets.ControlPacket) (unmatched error) {
	const firstFailureCode, packetTooLarge = 0x80, 0x95
	for _, answer := range answers {
		var packet packets.ControlPacket
		select {
		case packet = <-answer:
		case <-c.client.Done():
		case <-ctx.Done():
			return ctx.Err()
		}
		switch ack, ok := packet.Content.(*packets.Puback); {
		case !ok:
			return errConnectionLost
		case ack.ReasonCode == packetTooLarge: // Mosquitto's message_size_limit
			return pubsub.Permanent(errors.New("the message is too large for the MQTT broker"))
		case ack.ReasonCode >= firstFailureCode:
			return fmt.Errorf("the MQTT broker refused the message: %s", ack.Reason())
		case ack.ReasonCode == packets.PubackNoMatchingSubscribers:
			unmatched = errNoSubscriber
		}
	}
	return unmatched
}

// readRetained subscribes to filter, and returns its retained messages with any
// that were published meanwhile. MQTT does not mark their end, so it sends itself a marker.
func (c *connection) readRetained(ctx context.Context, filter string) (all []*packets.Publish, err error) {
	marker := reservedPrefix + "markers/" + c.client.ClientID()
	if err := c.subscribe(ctx, paho.SubscribeOptions{Topic: filter, NoLocal: true}, paho.SubscribeOptions{Topic: marker}); err != nil {
		return nil, err
	}
	if err := c.publishToSubscriber(ctx, newPacket(marker, nil)); err != nil {
		return nil, err
	}
	for {
		limited, cancel := context.WithTimeout(ctx, keepAliveSeconds*time.Second)
		next, err := c.receive(limited, 1)
		cancel()
		if err != nil {
			return nil, fmt.Errorf("reading retained messages, after %d: %w", len(all), err)
		}
		c.acknowledge(next...)
		if next[0].Topic == marker {
			return all, nil
		}
		all = append(all, next...)
	}
}
