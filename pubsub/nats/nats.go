// Package nats is the pubsub backend for NATS JetStream. A topic is a subject of
// one stream, and a group is a durable consumer.
package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/zero/zero/pubsub"
)

// serverHeaderPrefix starts the headers that instruct the server, such as Nats-Rollup.
const serverHeaderPrefix = "Nats-"

// Backend returns the backend that PUBSUB_BACKEND=nats selects.
func Backend() pubsub.Backend {
	return pubsub.Backend{Name: "nats", EnvVars: []string{"PUBSUB_BROKER", "NATS_STREAM", "NATS_CREDS_FILE"}, Check: check, Open: open}
}

func check(msg *pubsub.Message) error {
	if slices.Contains(strings.Split(msg.Topic, "."), "") || strings.Contains(msg.Topic, "/zero.") {
		return errors.New(`on NATS, a topic must have text on both sides of each dot, and must not contain "/zero."`)
	}
	for name := range msg.Headers {
		if strings.HasPrefix(name, serverHeaderPrefix) {
			return fmt.Errorf("the header %s is reserved by NATS", name)
		}
	}
	return nil
}

type broker struct {
	servers, stream string
	replicas        int
	options         []natsgo.Option
	log             *zap.Logger

	conn *natsgo.Conn
	js   jetstream.JetStream

	streamLock  chan struct{} // held while the stream's subjects change
	knownTopics sync.Map      // the topics that the stream is known to take
}

func (b *broker) Start(context.Context) (err error) {
	if b.conn, err = natsgo.Connect(b.servers, b.options...); err != nil {
		return err
	}
	b.js, err = jetstream.New(b.conn)
	return err
}

func (b *broker) Stop(context.Context) error {
	b.conn.Close()
	return nil
}

// checkConnected fails at once where the client would buffer a request until it timed out.
func (b *broker) checkConnected() error {
	if b.conn.IsConnected() {
		return nil
	}
	return errors.Join(errors.New("not connected to NATS"), b.conn.LastError())
}

func (b *broker) CheckHealth(ctx context.Context) error {
	if err := b.checkConnected(); err != nil {
		return err
	}
	_, err := b.js.AccountInfo(ctx)
	return err
}

func (b *broker) Publish(ctx context.Context, msg *pubsub.Message) error {
	return b.publish(ctx, msg.Topic, msg, jetstream.WithMsgID(msg.ID)) // the server drops what the relay repeats
}

func (b *broker) publish(ctx context.Context, subject string, msg *pubsub.Message, opts ...jetstream.PublishOpt) error {
	if err := b.checkConnected(); err != nil {
		return err
	}
	if _, known := b.knownTopics.Load(msg.Topic); !known {
		if _, err := b.ensureStream(ctx, msg.Topic); err != nil {
			return err
		}
	}
	out := &natsgo.Msg{Subject: subject, Data: msg.Body, Header: make(natsgo.Header, len(msg.Headers)+1)}
	for name, value := range msg.Headers {
		out.Header.Set(name, value)
	}
	_, err := b.js.PublishMsg(ctx, out, opts...)
	if errors.Is(err, jetstream.ErrNoStreamResponse) { // the stream was deleted, or lost the subject
		if _, err = b.ensureStream(ctx, msg.Topic); err == nil {
			_, err = b.js.PublishMsg(ctx, out, opts...)
		}
	}
	const messageExceedsMaximum = 10054
	if refusal, ok := errors.AsType[*jetstream.APIError](err); errors.Is(err, natsgo.ErrMaxPayload) || ok && refusal.ErrorCode == messageExceedsMaximum {
		return pubsub.Permanent(err)
	}
	return err
}

// newMessage names a message by its position, with the time, because a stream that
// is made again counts from 1.
func newMessage(sequence uint64, stored time.Time, header natsgo.Header, body []byte) pubsub.Message {
	id := strconv.AppendUint(make([]byte, 0, 40), sequence, 10)
	id = strconv.AppendInt(append(id, '-'), stored.UnixNano(), 10)
	msg := pubsub.Message{ID: string(id), Body: body, Headers: make(map[string]string, len(header))}
	for name, values := range header {
		if len(values) > 0 && !strings.HasPrefix(name, serverHeaderPrefix) {
			msg.Headers[name] = values[0]
		}
	}
	return msg
}
