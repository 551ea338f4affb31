//go:build linux

package pubsub

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/zero/zero/internal/pubsubtest"
)

// fixtureGroup is the stored name of the group app of the topic orders.
const fixtureGroup = "app-5b8bc712e642"

type storedMessage struct {
	Topic, Key, Body string
	Headers          map[string]string
	Retain           bool
}

func readFixture[T any](t *testing.T, name string) (items []T) {
	text, err := os.ReadFile("testdata/v1/" + name)
	must(t, err)
	must(t, json.Unmarshal(text, &items))
	return items
}

// expectFixtureIsRead starts an app on a broker that holds a fixture. Each has a
// waiting message, a resent one and the dead letter id-3. moreLetters gives the
// bodies of any other dead letters, by ID.
func expectFixtureIsRead(t *testing.T, target pubsubtest.Target, moreLetters map[string]string) {
	t.Helper()
	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	want := map[string]string{"id-3": "dead"}
	maps.Copy(want, moreLetters)
	for _, letter := range app.DeadLetters("orders", len(want)) {
		body, ok := want[letter.ID]
		delete(want, letter.ID)
		reason := "out of stock"
		if strings.Contains(body, "poison") {
			reason = "the process died 4 times while it handled the message"
		}
		if !ok || string(letter.Body) != body || letter.Group != "app" || letter.Reason != reason || letter.Key != "" || len(letter.Headers) != 2 {
			t.Errorf("listed %+v", letter)
		}
	}
	pubsubtest.Eventually(t, "both messages", func() bool {
		got := map[string]bool{}
		for _, msg := range calls.Messages() {
			if text := msg.ID + "," + msg.Key + "," + string(msg.Body); text == "id-1,k,waiting" || text == "id-2,,resent" {
				got[text] = true
			} else {
				t.Fatalf("handled %+v", msg)
			}
		}
		return len(got) == 2
	})
}

func TestKafkaReadsFormat1(t *testing.T) {
	t.Parallel()
	_, target := startKafka(t, kfake.SeedTopics(1, "orders", "orders__dlq", "orders__resend_"+fixtureGroup))
	client, err := kgo.NewClient(kgo.SeedBrokers(target.Settings["PUBSUB_BROKER"]))
	must(t, err)
	defer client.Close()
	for _, msg := range readFixture[storedMessage](t, "kafka.json") {
		record := &kgo.Record{Topic: msg.Topic, Key: []byte(msg.Key), Value: []byte(msg.Body), Timestamp: time.UnixMilli(4102444800000)} // as in Zero-Resent-From
		for name, value := range msg.Headers {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
		}
		must(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
	expectFixtureIsRead(t, target, nil)
}

func TestNATSReadsFormat1(t *testing.T) {
	t.Parallel()
	broker, target := startNATS(t, server.Options{})
	ctx, js := t.Context(), connectJetStream(t, broker)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name: "zero", Subjects: []string{"orders", "orders/dlq", "orders/zero.>"}, Metadata: map[string]string{"zero.format": "1"},
	})
	must(t, err)
	for _, msg := range readFixture[storedMessage](t, "nats.json") {
		out := natsgo.NewMsg(msg.Topic)
		out.Data = []byte(msg.Body)
		for name, value := range msg.Headers {
			out.Header.Set(name, value)
		}
		_, err := js.PublishMsg(ctx, out)
		must(t, err)
	}
	durable, err := stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		Durable: fixtureGroup, FilterSubjects: []string{"orders", "orders/zero." + fixtureGroup + ".resend"}, AckPolicy: jetstream.AckExplicitPolicy,
	})
	must(t, err)
	handled, err := durable.Next()
	must(t, err)
	must(t, handled.DoubleAck(ctx))
	poison, err := durable.Next()
	must(t, err)
	must(t, poison.Nak())

	expectFixtureIsRead(t, target, map[string]string{"id-4": "poison"})
	pubsubtest.Eventually(t, "the stream to be trimmed", func() bool {
		_, err := stream.GetMsg(ctx, 1)
		return errors.Is(err, jetstream.ErrMsgNotFound)
	})
}

func TestRedisReadsFormat1(t *testing.T) {
	t.Parallel()
	broker, target := startRedis(t)
	for _, command := range readFixture[[]string](t, "redis.json") {
		broker.cli(append([]string{"-e"}, command...)...)
	}
	expectFixtureIsRead(t, target, map[string]string{"id-4": "poison", "id-5": "resent poison"})
}

func TestMQTTReadsFormat1(t *testing.T) {
	t.Parallel()
	broker, target := startMosquitto(t)
	const inbox, prefix = "zero-" + fixtureGroup, "zero.pubsub/1/groups/" + fixtureGroup
	broker.run("mosquitto_sub", "-i", inbox, "-c", "-x", "3600", "-t", "orders", "-t", prefix+"/resend", "-E")
	broker.run("mosquitto_sub", "-i", inbox+"-0", "-c", "-x", "3600", "-t", prefix+"/sessions/0/+", "-E")
	for _, msg := range readFixture[storedMessage](t, "mqtt.json") {
		args := []string{"-t", msg.Topic, "-m", msg.Body}
		if msg.Retain {
			args = append(args, "-r")
		}
		for name, value := range msg.Headers {
			args = append(args, "-D", "publish", "user-property", name, value)
		}
		broker.run("mosquitto_pub", args...)
	}
	expectFixtureIsRead(t, target.WithLease(pubsubtest.LongLease), map[string]string{"id-4": "poison", "id-6": ""})
}
