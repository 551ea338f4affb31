package pubsub_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/pubsub"
)

const topic = "orders"

var (
	must      = pubsubtest.Must
	errOutage = pubsub.Unavailable(errors.New("the warehouse is down"))
)

// inBubble gives test an app that has started, on the fake clock.
func inBubble(t *testing.T, test func(*testing.T, *memory, *pubsubtest.App)) {
	synctest.Test(t, func(t *testing.T) {
		broker := newMemory()
		app := broker.target().WithLease(pubsubtest.LongLease).NewApp(t)
		app.Start()
		test(t, broker, app)
	})
}

func failing(body string, err error) pubsub.Handler {
	return func(_ *zero.Job, msg *pubsub.Message) error {
		if string(msg.Body) == body {
			return err
		}
		return nil
	}
}

func expectMetrics(t *testing.T, app *pubsubtest.App, lines ...string) {
	t.Helper()
	text := app.MetricsText()
	for _, line := range lines {
		if !strings.Contains(text, line+"\n") {
			t.Errorf("no metric %s", line)
		}
	}
}

func TestAPanicIsRetriedWithBackoffAndCounted(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *memory, app *pubsubtest.App) {
		times := make(chan time.Time, 10)
		must(t, app.Bus.Subscribe(topic, func(_ *zero.Job, msg *pubsub.Message) error {
			if string(msg.Body) == "good" {
				return nil
			}
			times <- time.Now()
			panic("boom")
		}))
		app.Publish(topic, "bad", "good")
		if reason := app.DeadLetters(topic, 1)[0].Reason; reason != "panic: boom" || len(times) != 4 {
			t.Fatalf("the reason is %q after %d attempts", reason, len(times))
		}
		for last, want := <-times, 500*time.Millisecond; len(times) > 0; want *= 2 {
			next := <-times
			if wait := next.Sub(last); wait > want || wait < want*4/5 {
				t.Errorf("waited %v, want about %v", wait, want)
			}
			last = next
		}
		const labels = `{consumer="app",topic="orders"} `
		expectMetrics(t, app, `app_pubsub_publish_total_count{topic="orders"} 2`, `app_pubsub_publish_success_count{topic="orders"} 2`,
			"app_pubsub_subscriber_total_count"+labels+"5", "app_pubsub_subscriber_success_count"+labels+"1", "app_pubsub_dlq_total"+labels+"1")
		if logs := app.Logs(); strings.Count(logs, "handled a message") != 1 || strings.Count(logs, "a message failed") != 4 {
			t.Error("want a line for each attempt")
		}
	})
}

func TestALongOutageSlowsTheSubscriptionAndCostsNoRetry(t *testing.T) {
	inBubble(t, func(t *testing.T, _ *memory, app *pubsubtest.App) {
		end := time.Now().Add(59 * time.Minute)
		var handled atomic.Int64
		calls := app.Subscribe(topic, func(*zero.Job, *pubsub.Message) error {
			if time.Now().Before(end) {
				return fmt.Errorf("wrapped: %w", errOutage)
			}
			handled.Add(1)
			return nil
		}, pubsub.Retries(0), pubsub.Concurrency(4), pubsub.Prefetch(16))
		app.Publish(topic, pubsubtest.Numbers(100)...)
		time.Sleep(time.Until(end) - time.Second)
		if n := len(calls.Bodies()); n > 20+59*60/8+6 {
			t.Errorf("%d calls, want one for each held message and one in 8 to 10 s", n)
		}
		time.Sleep(15 * time.Second)
		if handled.Load() != 100 {
			t.Errorf("handled %d soon after the outage", handled.Load())
		}
		app.DeadLetters(topic, 0)
	})
}

func TestAnOutageCostsNoRetryForAnHourAtMost(t *testing.T) {
	inBubble(t, func(_ *testing.T, _ *memory, app *pubsubtest.App) {
		app.Subscribe(topic, failing("a", errOutage))
		app.Publish(topic, "a", "a", "a")
		time.Sleep(59 * time.Minute)
		app.DeadLetters(topic, 0)
		time.Sleep(time.Minute)
		app.DeadLetters(topic, 3)
	})
}

func TestAMessageThatAloneFindsAnOutageIsDeadLettered(t *testing.T) {
	for name, key := range map[string]string{"with no key": "", "at the head of a busy key": "k"} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, _ *memory, app *pubsubtest.App) {
				calls := app.Subscribe(topic, failing("bad", errOutage), pubsub.Concurrency(1), pubsub.Prefetch(4))
				for _, body := range append([]string{"bad"}, pubsubtest.Numbers(100)...) {
					must(t, app.Bus.Publish(t.Context(), topic, body, pubsub.Key(key)))
					time.Sleep(time.Second)
				}
				app.DeadLetters(topic, 1)
				if good := slices.DeleteFunc(calls.Bodies(), func(body string) bool { return body == "bad" }); !slices.Equal(good, pubsubtest.Numbers(100)) {
					t.Errorf("handled %q", good)
				}
			})
		})
	}
}

func TestConcurrencyAndPrefetchAreBounded(t *testing.T) {
	inBubble(t, func(t *testing.T, broker *memory, app *pubsubtest.App) {
		calls := app.Subscribe(topic, func(*zero.Job, *pubsub.Message) error { time.Sleep(time.Minute); return nil }, pubsub.Concurrency(3), pubsub.Prefetch(5))
		app.Publish(topic, pubsubtest.Numbers(12)...)
		time.Sleep(50 * time.Second)
		must(t, broker.do(func() {
			if running, held := len(calls.Bodies()), len(broker.received); running != 3 || held != 8 {
				t.Errorf("%d are running and %d held", running, held)
			}
		}))
		time.Sleep(5 * time.Minute)
		calls.Expect(pubsubtest.Numbers(12)...)
	})
}

func TestAMessageIsKeptUntilItsDeadLetterIsStored(t *testing.T) {
	inBubble(t, func(t *testing.T, broker *memory, app *pubsubtest.App) {
		broker.refuseDeadLetters.Store(true)
		calls := app.Subscribe(topic, failing("bad", pubsub.Permanent(errOutage)), pubsub.Concurrency(1))
		app.Publish(topic, "bad", "good")
		time.Sleep(5 * time.Minute)
		expectMetrics(t, app, `app_pubsub_backlog{consumer="app",topic="orders"} 1`)
		broker.refuseDeadLetters.Store(false)
		app.DeadLetters(topic, 1)
		calls.Expect("bad", "good")
	})
}

func TestAFailedAcknowledgementIsSentAgain(t *testing.T) {
	inBubble(t, func(t *testing.T, broker *memory, app *pubsubtest.App) {
		calls := app.Subscribe(topic, func(*zero.Job, *pubsub.Message) error { broker.down.Store(true); return nil })
		app.Publish(topic, "a")
		time.Sleep(3 * time.Second)
		broker.down.Store(false)
		time.Sleep(time.Minute)
		calls.Expect("a")
		expectMetrics(t, app, `app_pubsub_backlog{consumer="app",topic="orders"} 0`)
	})
}

func TestRevokedMessagesAreNeitherTriedNorDeadLettered(t *testing.T) {
	inBubble(t, func(t *testing.T, broker *memory, app *pubsubtest.App) {
		calls := app.Subscribe(topic, func(*zero.Job, *pubsub.Message) error { time.Sleep(2 * time.Second); return context.Canceled },
			pubsub.Concurrency(1), pubsub.Retries(0))
		app.Publish(topic, "running", "waiting")
		time.Sleep(time.Second)
		must(t, broker.do(func() {
			if running, waiting := broker.received[0].Revoke(), broker.received[1].Revoke(); !running || waiting {
				t.Errorf("busy: %t and %t", running, waiting)
			}
		}))
		time.Sleep(10 * time.Second)
		calls.Expect("running")
		app.DeadLetters(topic, 0)
	})
}

type switchedServer struct{ *memory }

func (s switchedServer) Start() { s.down.Store(false) }
func (s switchedServer) Stop()  { s.down.Store(true) }

func TestABrokerThatIsDownIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broker := newMemory()
		pubsubtest.RunRestarts(t, broker.target(), switchedServer{broker})
	})
}
