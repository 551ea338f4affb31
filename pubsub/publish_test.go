package pubsub_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/zerotest"
)

const traceID = "0af7651916cd43dd8448eb211c80319c"

func withOutbox(database, broker *memory, selected string) pubsubtest.Target {
	return pubsubtest.Target{Settings: map[string]string{"PUBSUB_BACKEND": selected}, Backends: func(*zero.App) ([]pubsub.Backend, error) {
		return []pubsub.Backend{database.backend("sql"), broker.backend("broker")}, nil
	}}
}

func TestOnlyCommittedMessagesAreSent(t *testing.T) {
	for _, selected := range []string{"", "Broker"} {
		synctest.Test(t, func(t *testing.T) {
			app := withOutbox(newMemory(), newMemory(), selected).NewApp(t)
			calls := app.Subscribe(topic, nil)
			app.Start()
			for body, commit := range map[string]bool{"committed": true, "rolled back": false} {
				inTx(t.Context(), commit, func(ctx context.Context) { must(t, app.Bus.Publish(ctx, topic, body)) })
			}
			time.Sleep(time.Minute)
			calls.Expect("committed")
		})
	}
}

func TestTheRelayOutlastsAnOutageAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database, broker := newMemory(), newMemory()
		broker.down.Store(true)
		app := withOutbox(database, broker, "broker").NewApp(t)
		calls := app.Subscribe(topic, nil)
		app.Post("/", func(ctx *zero.Context) (err error) {
			inTx(ctx, true, func(ctx context.Context) {
				for _, body := range pubsubtest.Numbers(3) {
					err = errors.Join(err, app.Bus.Publish(ctx, topic, body, pubsub.Key("k"), pubsub.Header("Tenant", "a")))
				}
			})
			return err
		})
		app.Post("/direct", func(ctx *zero.Context) error { return app.Bus.Publish(ctx, topic, "direct") })
		app.StartUnconnected()
		if status := app.Call(http.MethodPost, "/", nil, zerotest.Header("Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")).Status; status/100 != 2 {
			t.Fatalf("a transaction got %d", status)
		}
		if status := app.Call(http.MethodPost, "/direct", nil).Status; status != http.StatusServiceUnavailable {
			t.Errorf("a plain publish got %d", status)
		}
		time.Sleep(70 * time.Minute)
		var want map[string]string
		must(t, database.do(func() { want = maps.Clone(database.topics["zero.outbox"]["relay"][0].msg.Headers) }))
		delete(want, "Zero-Topic")
		broker.down.Store(false)

		first := calls.Wait(3)[0]
		if !maps.Equal(first.Headers, want) || first.ID != want["Zero-Message-Id"] || first.Key != "k" || !strings.Contains(want["traceparent"], traceID) {
			t.Errorf("got %+v, want the headers %v", first, want)
		}
		if order := strings.Join(calls.Bodies(), ""); order != "012" {
			t.Errorf("the order was %s", order)
		}
	})
}

func readFixture(t *testing.T, name string) (headers map[string]string) {
	text, err := os.ReadFile("testdata/" + name)
	must(t, err)
	must(t, json.Unmarshal(text, &headers))
	return headers
}

// The fixture is resent, published on and dead-lettered again, which reads and
// writes every header of format 1.
func TestFormatVersion1(t *testing.T) {
	inBubble(t, func(t *testing.T, broker *memory, app *pubsubtest.App) {
		fixture := readFixture(t, "dead_letter_v1.json")
		must(t, broker.AddDeadLetter(t.Context(), &pubsub.Message{Topic: topic, Headers: fixture}))
		letter := app.DeadLetters(topic, 1)[0]
		if letter.ID != fixture["Zero-Message-Id"] || letter.Key != "customer-3" || letter.Reason != "out of stock" || letter.Time.Year() != 2000 {
			t.Errorf("read %+v", letter)
		}
		app.Subscribe(topic, func(job *zero.Job, msg *pubsub.Message) error {
			return app.Bus.Publish(job, "next", "", pubsub.Key(msg.Key), pubsub.Header("Tenant", "a"))
		})
		app.Subscribe("next", failing("", pubsub.Permanent(errors.New("out of stock"))))
		_, err := app.Bus.Resend(t.Context(), topic, "app")
		must(t, err)
		fixture["Zero-Message-Id"] = app.DeadLetters("next", 1)[0].ID
		must(t, broker.do(func() {
			if written := broker.dead[0].msg.Headers; !maps.Equal(written, fixture) {
				t.Errorf("wrote %v, want %v", written, fixture)
			}
		}))
	})
}

func TestTheOutboxOfVersion1IsRelayed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		database, fixture := newMemory(), readFixture(t, "outbox_v1.json")
		must(t, database.Publish(t.Context(), &pubsub.Message{Topic: "zero.outbox", Headers: fixture}))
		app := withOutbox(database, newMemory(), "broker").NewApp(t)
		calls := app.Subscribe(topic, nil)
		app.Start()
		delete(fixture, "Zero-Topic")
		if msg := calls.Wait(1)[0]; !maps.Equal(msg.Headers, fixture) || msg.Key != "customer-3" {
			t.Errorf("got %+v, want the headers %v", msg, fixture)
		}
	})
}

func TestALaterFormatIsDeadLetteredUnread(t *testing.T) {
	inBubble(t, func(t *testing.T, broker *memory, app *pubsubtest.App) {
		calls := app.Subscribe(topic, nil)
		must(t, broker.Publish(t.Context(), &pubsub.Message{Topic: topic, Headers: map[string]string{"Zero-Format": "2"}}))
		if letter := app.DeadLetters(topic, 1)[0]; letter.ID != "place-1" || letter.Headers["Zero-Format"] != "2" || len(calls.Bodies()) > 0 {
			t.Errorf("got %+v after the calls %q", letter, calls.Bodies())
		}
	})
}

func TestAHandlersSpanIsAChildOfThePublishers(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(collector.Close)
	target := newMemory().target()
	target.Settings = map[string]string{"OTEL_EXPORTER_OTLP_ENDPOINT": collector.URL}
	app := target.NewApp(t)
	spans := make(chan trace.SpanContext, 1)
	calls := app.Subscribe(topic, func(job *zero.Job, _ *pubsub.Message) error {
		spans <- trace.SpanContextFromContext(job)
		return nil
	})
	app.Start()
	app.Publish(topic, "a")
	parent, span := calls.Wait(1)[0].Header("traceparent"), <-spans
	if !strings.Contains(parent, span.TraceID().String()) || strings.Contains(parent, span.SpanID().String()) {
		t.Errorf("the span %s-%s is no child of %s", span.TraceID(), span.SpanID(), parent)
	}
}

func TestUsageErrorsAreNamed(t *testing.T) {
	target := newMemory().target()
	target.Settings = map[string]string{"CONSUMER_ID": ""}
	app := target.NewApp(t)
	expect := func(want string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
	bus, ctx, handler := app.Bus, t.Context(), failing("", nil)
	expect("not running", bus.Publish(ctx, topic, ""))
	expect("CONSUMER_ID or APP_NAME", bus.Subscribe(topic, handler))
	expect("concurrency", bus.Subscribe(topic, handler, pubsub.Group("g"), pubsub.Prefetch(0)))
	must(t, bus.Subscribe(topic, handler, pubsub.Group("g")))
	expect("taken", bus.Subscribe(topic, handler, pubsub.Group("g")))
	app.Start()
	expect("a topic must be", bus.Publish(ctx, "orders.>", ""))
	expect("reserved", bus.Publish(ctx, "zero.outbox", ""))
	expect("reserved", bus.Publish(ctx, topic, "", pubsub.Header("zero-key", "a")))
	expect("control characters", bus.Publish(ctx, topic, "", pubsub.Header("A", "b\r\nC: d")))
	expect("control characters", bus.Publish(ctx, topic, "", pubsub.Key("a\n")))
	expect("PUBSUB_MAX_MESSAGE_BYTES", bus.Publish(ctx, topic, make([]byte, 1_000_000)))
	expect("unsupported type", bus.Publish(ctx, topic, func() {}))
	inTx(ctx, true, func(ctx context.Context) { expect("no SQL backend", bus.Publish(ctx, topic, "")) })
	_, err := bus.Resend(ctx, topic, "g", "unknown")
	expect(`["unknown"]`, err)
	app.Stop()
	expect("not running", bus.Publish(ctx, topic, ""))
}
