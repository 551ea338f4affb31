package pubsubtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/service"
)

type rule = func(t *testing.T, target Target, topic string)

// Contract lists the rules. Each has a topic of its own, so they may share a broker.
var Contract = map[string]rule{
	"a message arrives unchanged":                    withLongLease(arrivesUnchanged),
	"each group gets all and replicas share":         withLongLease(groupsAndReplicas),
	"messages wait for the first group":              withLongLease(waitsForFirstGroup),
	"a stopped group misses and repeats nothing":     withLongLease(resumes),
	"one publisher's order is kept":                  withLongLease(keepsOrder),
	"dead letters are resent to their own group":     withLongLease(deadLetters),
	"a cancelled publish fails no other":             cancelsOnePublish,
	"an outage dead-letters nothing":                 survivesOutage,
	"a slow handler keeps its message":               slowHandler,
	"the drain finishes handlers and frees the rest": withLongLease(drains),
	"an unfinished message outlives later successes": keepsUnfinished,
	"only the message that kills is dead-lettered":   countsCrashes,
	"health and the backlog are reported":            withLongLease(countsBacklog),
	"a group can be removed":                         removesGroup,
}

// Run checks target against the whole contract.
func Run(t *testing.T, target Target) {
	var wg sync.WaitGroup // the rules mostly wait, so t.Parallel's limit would only slow them
	for name, check := range Contract {
		own, topic := target, NewTopic()
		if target.TopicKey != "" {
			own = target.with(target.TopicKey, topic)
		}
		wg.Go(func() { t.Run(name, func(t *testing.T) { check(t, own, topic) }) })
	}
	wg.Wait()
}

// Numbers returns the bodies "0" to n-1.
func Numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func (target Target) start(t *testing.T, topic string, handler pubsub.Handler, opts ...pubsub.SubscribeOption) (*App, *Calls) {
	t.Helper()
	app := target.NewApp(t)
	calls := app.Subscribe(topic, handler, opts...)
	app.Start()
	return app, calls
}

// register leaves the group known to the broker, and returns an app that only publishes.
func (target Target) register(t *testing.T, topic string) *App {
	t.Helper()
	member, calls := target.WithLease(LongLease).start(t, topic, nil)
	member.Publish(topic, "first")
	calls.Expect("first")
	member.Stop()
	publisher := target.NewApp(t)
	publisher.Start()
	return publisher
}

func arrivesUnchanged(t *testing.T, target Target, topic string) {
	var correlationID atomic.Value
	app, calls := target.start(t, topic, func(job *zero.Job, msg *pubsub.Message) error {
		if msg.Key != "" {
			correlationID.Store(job.CorrelationID())
		}
		return nil
	})
	body := bytes.Repeat([]byte{0, 0xff, '\r', '\n', '\''}, 180_000)
	ctx := service.WithCorrelationID(t.Context(), "order-7")
	Must(t, app.Bus.Publish(ctx, topic, body, pubsub.Key("clé 1"), pubsub.Header("tenant-ID", `a: "b", ü`)))
	msg := calls.Wait(1)[0]
	if msg.ID == "" || msg.Topic != topic || msg.Key != "clé 1" || msg.Headers["tenant-ID"] != `a: "b", ü` || !bytes.Equal(msg.Body, body) {
		t.Errorf("got ID %q, topic %q, key %q, headers %q and %d bytes", msg.ID, msg.Topic, msg.Key, msg.Headers, len(msg.Body))
	}
	Eventually(t, "the correlation ID", func() bool { return correlationID.Load() == "order-7" })

	app.Publish(topic, "")
	if empty := calls.Wait(2)[1]; len(empty.Body) != 0 || empty.ID == msg.ID {
		t.Errorf("an empty message arrived as %+v", empty)
	}
}

func cancelsOnePublish(t *testing.T, target Target, topic string) {
	app := target.register(t, topic)
	app.Publish(topic, "connected")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		_ = app.Bus.Publish(cancelled, topic, "abandoned", pubsub.Key("k")) // it may or may not be sent
		Must(t, app.Bus.Publish(t.Context(), topic, "wanted", pubsub.Key("k")))
	}
}

func groupsAndReplicas(t *testing.T, target Target, topic string) {
	slow := func(*zero.Job, *pubsub.Message) error { time.Sleep(2 * time.Millisecond); return nil }
	small := []pubsub.SubscribeOption{pubsub.Concurrency(1), pubsub.Prefetch(1)}
	app, first := target.start(t, topic, slow, small...)
	_, second := target.start(t, topic, slow, small...)
	_, other := target.start(t, topic, nil, pubsub.Group("Other group/1.*"))

	var sent []string
	Eventually(t, "both replicas to get messages", func() bool {
		for range 10 {
			body := strconv.Itoa(len(sent))
			Must(t, app.Bus.Publish(t.Context(), topic, body, pubsub.Key(body)))
			sent = append(sent, body)
		}
		Eventually(t, "the replicas", func() bool { return len(first.Bodies())+len(second.Bodies()) >= len(sent) })
		return len(first.Bodies()) > 0 && len(second.Bodies()) > 0
	})
	other.Expect(sent...)
	expectSame(t, append(first.Bodies(), second.Bodies()...), sent)
}

func waitsForFirstGroup(t *testing.T, target Target, topic string) {
	if target.DropsWithoutGroup {
		t.Skip("the broker cannot")
	}
	publisher := target.NewApp(t)
	publisher.Start()
	publisher.Publish(topic, "a", "b")
	_, calls := target.start(t, topic, nil)
	calls.Expect("a", "b")
}

func resumes(t *testing.T, target Target, topic string) {
	publisher := target.register(t, topic)
	publisher.Publish(topic, Numbers(30)...)
	_, calls := target.start(t, topic, nil, pubsub.Prefetch(4))
	calls.Expect(Numbers(30)...)
}

func keepsOrder(t *testing.T, target Target, topic string) {
	var failed atomic.Bool
	app, calls := target.start(t, topic, func(_ *zero.Job, msg *pubsub.Message) error {
		if string(msg.Body) == "0" && !failed.Swap(true) {
			return errors.New("once")
		}
		return nil
	})
	for _, body := range Numbers(30) {
		Must(t, app.Bus.Publish(t.Context(), topic, body, pubsub.Key("k")))
	}
	calls.Wait(31)
	if got := calls.Bodies(); !slices.Equal(got, append([]string{"0"}, Numbers(30)...)) {
		t.Errorf("the order was %q", got)
	}
}

func deadLetters(t *testing.T, target Target, topic string) {
	var fixed atomic.Bool
	app := target.NewApp(t)
	calls := app.Subscribe(topic, func(_ *zero.Job, msg *pubsub.Message) error {
		switch body := string(msg.Body); {
		case fixed.Load() || body == "good":
			return nil
		case body == "error":
			return errors.New("out of\nstock")
		}
		return msg.Bind(new(int))
	})
	other := app.Subscribe(topic, func(_ *zero.Job, msg *pubsub.Message) error {
		if string(msg.Body) == "error" {
			return pubsub.Permanent(errors.New("never"))
		}
		return nil
	}, pubsub.Group("other"))
	app.Start()
	app.DeadLetters(topic, 0)
	Must(t, app.Bus.Publish(t.Context(), topic, "error", pubsub.Key("k"), pubsub.Header("Tenant", "a")))
	id := calls.Wait(1)[0].ID
	app.Publish(topic, "{", "good")
	calls.Expect("error", "error", "error", "error", "{", "good")

	letters := app.DeadLetters(topic, 3)
	i := slices.IndexFunc(letters, func(letter *pubsub.DeadLetter) bool { return letter.ID == id && letter.Group == "app" })
	if i < 0 || letters[i].Reason != "out of stock" || string(letters[i].Body) != "error" || letters[i].Time.IsZero() {
		t.Fatalf("no right letter for %s at %d of %+v", id, i, letters)
	}

	fixed.Store(true)
	if n, err := app.Bus.Resend(t.Context(), topic, "app", id); n != 1 || err != nil {
		t.Fatalf("resent %d by ID: %v", n, err)
	}
	if again := calls.Wait(7)[6]; again.ID != id || again.Topic != topic || again.Key != "k" || again.Header("tenant") != "a" || again.Header("Zero-Dead-Group") != "" {
		t.Errorf("the resent message is %+v", again)
	}
	if n, err := app.Bus.Resend(t.Context(), topic, "app"); n != 1 || err != nil {
		t.Fatalf("resent %d of the rest: %v", n, err)
	}
	calls.Wait(8)
	if left := app.DeadLetters(topic, 1)[0]; left.Group != "other" {
		t.Errorf("the letter left is %+v", left)
	}
	app.Publish(topic, "last")
	other.Expect("error", "{", "good", "last")
}

func survivesOutage(t *testing.T, target Target, topic string) {
	var up atomic.Bool
	var handled atomic.Int64
	app, calls := target.start(t, topic, func(*zero.Job, *pubsub.Message) error {
		if !up.Load() {
			return pubsub.Unavailable(errors.New("down"))
		}
		handled.Add(1)
		return nil
	}, pubsub.Retries(0))
	app.Publish(topic, Numbers(5)...)
	calls.Wait(7)
	up.Store(true)
	Eventually(t, "every message", func() bool { return handled.Load() >= 5 })
	app.DeadLetters(topic, 0)
}

func slowHandler(t *testing.T, target Target, topic string) {
	var finished atomic.Bool
	slow := func(_ *zero.Job, msg *pubsub.Message) error {
		if string(msg.Body) == "slow" {
			time.Sleep(2*defaultLease + time.Second)
			finished.Store(true)
		}
		return nil
	}
	app, first := target.start(t, topic, slow, pubsub.Concurrency(1))
	app.Publish(topic, "slow", "behind")
	first.Wait(1)
	_, second := target.start(t, topic, slow)
	Eventually(t, "both messages", func() bool { return finished.Load() && len(first.Bodies())+len(second.Bodies()) >= 2 })
	expectSame(t, append(first.Bodies(), second.Bodies()...), []string{"slow", "behind"})
}

// blockUntilDrain returns a handler that returns result once app's drain has begun.
func blockUntilDrain(app *App, result func(*pubsub.Message) error) pubsub.Handler {
	draining := make(chan struct{})
	Must(app.t, app.AddWorker("drain", func(worker *zero.Job) error {
		<-worker.Done()
		time.Sleep(100 * time.Millisecond)
		close(draining)
		return nil
	}))
	return func(_ *zero.Job, msg *pubsub.Message) error {
		<-draining
		return result(msg)
	}
}

func drains(t *testing.T, target Target, topic string) {
	app := target.NewApp(t)
	before := app.Subscribe(topic, blockUntilDrain(app, func(*pubsub.Message) error { return nil }), pubsub.Concurrency(1))
	app.Start()
	app.Publish(topic, Numbers(6)...)
	before.Wait(1)
	app.Stop()

	_, after := target.start(t, topic, nil, pubsub.Retries(0))
	after.Wait(6 - len(before.Bodies()))
	expectSame(t, append(before.Bodies(), after.Bodies()...), Numbers(6))
}

func keepsUnfinished(t *testing.T, target Target, topic string) {
	app := target.NewApp(t)
	interrupted := blockUntilDrain(app, func(*pubsub.Message) error { return context.Canceled })
	before := app.Subscribe(topic, func(job *zero.Job, msg *pubsub.Message) error {
		if string(msg.Body) == "0" {
			return interrupted(job, msg)
		}
		return nil
	}, pubsub.Retries(0))
	app.Start()
	app.Publish(topic, Numbers(20)...)
	before.Wait(20)
	app.Stop()

	next, after := target.start(t, topic, nil, pubsub.Retries(0))
	Eventually(t, "the unfinished message", func() bool { return slices.Contains(after.Bodies(), "0") })
	next.DeadLetters(topic, 0)
}

func countsCrashes(t *testing.T, target Target, topic string) {
	if target.NoCrashCount {
		t.Skip("the broker cannot tell")
	}
	publisher := target.register(t, topic)
	publisher.Publish(topic, "a", "poison", "b", "c")
	var handled sync.Map
	allHandled := func() bool {
		n := 0
		handled.Range(func(_, _ any) bool { n++; return true })
		return n == 3
	}
	for crashes := 0; ; crashes++ {
		var dead atomic.Bool
		app, _ := target.killedBy(&dead).start(t, topic, func(_ *zero.Job, msg *pubsub.Message) error {
			if string(msg.Body) == "poison" {
				dead.Store(true)
			} else if !dead.Load() {
				handled.Store(string(msg.Body), true)
			}
			return nil
		}, pubsub.Retries(2), pubsub.Concurrency(1))
		Eventually(t, "a crash or the end", func() bool { return dead.Load() || allHandled() && strings.Contains(app.Logs(), "dead-lettered") })
		app.Stop()
		if !dead.Load() && crashes == 3 {
			break
		}
		if !dead.Load() || crashes == 3 {
			t.Fatalf("after %d crashes, another is %t; want 3 in all", crashes, dead.Load())
		}
	}
	var letters []string
	for letter, err := range publisher.Bus.DeadLetters(t.Context(), topic) {
		Must(t, err)
		letters = append(letters, string(letter.Body))
	}
	if !slices.Equal(letters, []string{"poison"}) {
		t.Errorf("dead-lettered %q", letters)
	}
}

func countsBacklog(t *testing.T, target Target, topic string) {
	publisher := target.register(t, topic)
	if health := publisher.Health(); !strings.Contains(health, "pubsub") {
		t.Errorf("health is %s", health)
	}
	publisher.waitForHealth(false)
	if target.NoBacklog {
		return
	}
	publisher.Publish(topic, Numbers(7)...)
	app := target.NewApp(t)
	app.Subscribe(topic, blockUntilDrain(app, func(*pubsub.Message) error { return nil }), pubsub.Concurrency(1), pubsub.Prefetch(1))
	app.Start()
	want := fmt.Sprintf("app_pubsub_backlog{consumer=\"app\",topic=%q} 7\n", topic)
	Eventually(t, want, func() bool { return strings.Contains(app.MetricsText(), want) })
}

func removesGroup(t *testing.T, target Target, topic string) {
	if target.NoGroupRemoval {
		t.Skip("the broker keeps nothing for a group")
	}
	publisher := target.register(t, topic)
	_, other := target.start(t, topic, nil, pubsub.Group("other"))
	Must(t, publisher.Bus.RemoveGroup(t.Context(), topic, "app"))
	if publisher.Bus.RemoveGroup(t.Context(), topic, "app") == nil {
		t.Error("the group was removed twice")
	}
	publisher.Publish(topic, "kept")
	Eventually(t, "the other group", func() bool { return slices.Contains(other.Bodies(), "kept") })
}
