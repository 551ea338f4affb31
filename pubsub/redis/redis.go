// Package redis is the pubsub backend for Redis Streams, on Redis 7 or later. A
// topic is a stream, and a group is one of its consumer groups.
package redis

import (
	"context"
	"errors"
	"fmt"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/redisconn"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/internal/format"
)

// bodyField holds an entry's body. Its other fields are the headers.
const bodyField = "payload"

// groupKey names a key that only one group uses. The braces put it in the
// topic's slot of a Cluster, and no topic has them.
func groupKey(topic, group, use string) string {
	return "{" + topic + "}/zero." + format.GroupName(topic, group) + "." + use
}

func resendKey(topic, group string) string  { return groupKey(topic, group, "resend") }
func crashesKey(topic, group string) string { return groupKey(topic, group, "crashes") }

// Backend returns the backend that PUBSUB_BACKEND=redis selects.
func Backend() pubsub.Backend {
	// It has no EnvVars: REDIS_HOST may be set for a cache or a rate limit.
	return pubsub.Backend{Name: "redis", Check: check, Open: open}
}

func check(msg *pubsub.Message) error {
	if _, taken := msg.Headers[bodyField]; taken {
		return fmt.Errorf("on Redis, the header %s is reserved for the body", bodyField)
	}
	return nil
}

type broker struct {
	settings *redisconn.Settings
	log      *zap.Logger
	client   goredis.UniversalClient
}

func open(app *zero.App) (pubsub.Broker, error) {
	r := app.Config.Reader()
	b := &broker{settings: redisconn.Read(r, app.Logger), log: app.Logger}
	return b, r.Err()
}

func (b *broker) Start(context.Context) error {
	b.client = b.settings.NewClient()
	return nil
}

func (b *broker) Stop(context.Context) error { return b.client.Close() }

func (b *broker) CheckHealth(ctx context.Context) error { return b.translate(b.client.Ping(ctx).Err()) }

// translate replaces an error of Redis, which can quote a message or a password.
func (b *broker) translate(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	const commands, keys = "PING, EVAL, EVALSHA, DEL, HGET, HSET, HDEL and the stream commands", "<topic>, <topic>/dlq and {<topic>}/*"
	if refusal := b.settings.Refusal(err, commands, keys); refusal != nil {
		return refusal
	}
	return errors.New(b.settings.Redact(err))
}

func (b *broker) Publish(ctx context.Context, msg *pubsub.Message) error {
	return b.add(ctx, msg.Topic, msg)
}

func (b *broker) add(ctx context.Context, stream string, msg *pubsub.Message) error {
	args := append(make([]any, 0, 5+2*len(msg.Headers)), "xadd", stream, "*", bodyField, msg.Body)
	for name, value := range msg.Headers {
		args = append(args, name, value)
	}
	return b.translate(redisconn.Do(ctx, b.client, args...).Err())
}

// A position is where an entry is stored.
type position struct{ stream, id string }

func positionOf(d *pubsub.Delivery) position { return d.Receipt.(position) }

func newDelivery(stream string, entry goredis.XMessage) *pubsub.Delivery {
	d := &pubsub.Delivery{Receipt: position{stream, entry.ID}}
	d.ID, d.Headers = entry.ID, make(map[string]string, len(entry.Values))
	for name, value := range entry.Values {
		text, _ := value.(string) // go-redis reads every value as one
		if name == bodyField {
			d.Body = []byte(text)
		} else {
			d.Headers[name] = text
		}
	}
	return d
}

func (b *broker) RemoveGroup(ctx context.Context, topic, group string) error {
	removed, err := b.client.XGroupDestroy(ctx, topic, group).Result()
	if err != nil {
		return b.translate(err)
	}
	if removed == 0 {
		return errors.New("there is no such group")
	}
	return b.translate(b.client.Del(ctx, resendKey(topic, group), crashesKey(topic, group)).Err())
}
