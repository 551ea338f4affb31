package sqlqueuetest

import (
	"context"
	_ "embed"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/pubsub"
)

//go:embed format_v1.sql
var formatV1 string

var (
	must        = pubsubtest.Must
	errRollBack = errors.New("roll back")
)

type rule = func(t *testing.T, d Database, topic string)

// withLongLease is for a rule that counts deliveries and waits for no lease to end.
func withLongLease(check rule) rule {
	return func(t *testing.T, d Database, topic string) { check(t, d.withLease(pubsubtest.LongLease), topic) }
}

// withLease returns d with a copy of its settings.
func (d Database) withLease(lease time.Duration) Database {
	d.Settings = d.Target().WithLease(lease).Settings
	return d
}

// Run checks the rules on d, which must be new.
func Run(t *testing.T, d Database) {
	var wg sync.WaitGroup
	for name, check := range map[string]rule{
		"only what commits is sent":                     withLongLease(sendsWhatCommits),
		"a late commit reaches every group":             withLongLease(lateCommit),
		"a later group starts when it registers":        withLongLease(laterGroup),
		"removing a group deletes only its rows":        withLongLease(removal),
		"a running member restores its group":           restoresGroup,
		"handlers' transactions do not stop the queue":  handlerTransactions,
		"a lost lease is given up":                      lostLease,
		"a row's ID can be used again after a failover": withLongLease(reusedID),
		"another program can publish":                   withLongLease(foreignRows),
		"many dead letters are listed and resent":       withLongLease(manyDeadLetters),
		"rows of format 1 are read":                     withLongLease(readsFormatV1),
	} {
		wg.Go(func() { t.Run(name, func(t *testing.T) { check(t, d, pubsubtest.NewTopic()) }) })
	}
	wg.Wait()
}

func (d Database) start(t *testing.T, topic string, handler pubsub.Handler, opts ...pubsub.SubscribeOption) (*App, *pubsubtest.Calls) {
	t.Helper()
	app := d.NewApp(t)
	calls := app.Subscribe(topic, handler, opts...)
	app.Start()
	return app, calls
}

// withGroups returns an app that only publishes, to a topic whose groups are stopped.
func (d Database) withGroups(t *testing.T, topic string, groups ...string) *App {
	t.Helper()
	app := d.NewApp(t)
	app.Start()
	for _, name := range groups {
		app.Exec("insert into zero_pubsub_groups (topic, name, starts_after) values (?, ?, 0)", topic, name)
	}
	return app
}

func (a *App) waitForGroups(topic string, n int) {
	a.t.Helper()
	pubsubtest.Eventually(a.t, "the groups", func() bool {
		return a.Number("select count(*) from zero_pubsub_groups where topic = ? and starts_after = 0", topic) == n
	})
}

func sendsWhatCommits(t *testing.T, d Database, topic string) {
	app, calls := d.start(t, topic, nil)
	publishIn := func(ctx context.Context, body string, outcome error, then func(context.Context)) {
		err := app.DB.Tx(ctx, func(ctx context.Context) error {
			must(t, app.Bus.Publish(ctx, topic, body))
			then(ctx)
			return outcome
		})
		if !errors.Is(err, outcome) {
			t.Fatalf("the transaction of %q gave %v", body, err)
		}
	}
	var ended context.Context
	keep := func(ctx context.Context) { ended = context.WithoutCancel(ctx) }
	publishIn(t.Context(), "rolled back", errRollBack, func(ctx context.Context) { publishIn(ctx, "inside a rollback", nil, keep) })
	publishIn(t.Context(), "committed", nil, func(ctx context.Context) {
		publishIn(ctx, "savepoint rolled back", errRollBack, keep)
		publishIn(ctx, "savepoint released", nil, keep)
	})
	if app.Bus.Publish(ended, topic, "too late") == nil {
		t.Error("published in a transaction that had ended")
	}
	other := d.withGroups(t, topic)
	err := other.DB.Tx(t.Context(), func(ctx context.Context) error { return app.Bus.Publish(ctx, topic, "another database") })
	if err == nil || !strings.Contains(err.Error(), "another database than") {
		t.Errorf("in another database's transaction: %v", err)
	}
	app.WaitForRows(topic, 0)
	calls.Expect("committed", "savepoint released")
}

func lateCommit(t *testing.T, d Database, topic string) {
	publisher := d.withGroups(t, topic)
	if publisher.DB.Dialect() == sqltext.SQLite {
		t.Skip("it has one writer at a time")
	}
	var first, second *pubsubtest.Calls
	must(t, publisher.DB.Tx(t.Context(), func(ctx context.Context) error {
		must(t, publisher.Bus.Publish(ctx, topic, "late"))
		publisher.Publish(topic, "a")
		member, calls := d.start(t, topic, nil)
		calls.Expect("a")
		member.Stop()
		publisher.Publish(topic, "b") // waits, with a higher ID, as the second group registers
		_, second = d.start(t, topic, nil, pubsub.Group("second"))
		publisher.waitForGroups(topic, 2)
		_, first = d.start(t, topic, nil)
		first.Expect("b")
		return nil
	}))
	publisher.WaitForRows(topic, 0)
	first.Expect("b", "late")
	second.Expect("late")
}

func laterGroup(t *testing.T, d Database, topic string) {
	publisher := d.withGroups(t, topic, "app")
	publisher.Publish(topic, "old")
	_, later := d.start(t, topic, nil, pubsub.Group("App"))
	publisher.waitForGroups(topic, 2)
	publisher.Publish(topic, "new")
	later.Expect("new")
	publisher.WaitForRows(topic, 2)
	_, first := d.start(t, topic, nil)
	publisher.WaitForRows(topic, 0)
	first.Expect("old", "new")
}

func removal(t *testing.T, d Database, topic string) {
	publisher := d.withGroups(t, topic, "app", "idle", "unused")
	unused := publisher.Number("select id from zero_pubsub_groups where topic = ? and name = 'unused'", topic)
	publisher.Publish(topic, "dispatched")
	member, calls := d.start(t, topic, nil)
	calls.Expect("dispatched")
	member.Stop()
	publisher.Publish(topic, "waiting")
	must(t, publisher.Bus.RemoveGroup(t.Context(), topic, "unused"))
	must(t, publisher.Bus.RemoveGroup(t.Context(), topic, "app"))
	if n := publisher.Number("select count(*) from zero_pubsub_deliveries where group_id = ?", unused); n != 0 {
		t.Errorf("the removed group has %d rows", n)
	}
	publisher.WaitForRows(topic, 2)
	must(t, publisher.Bus.RemoveGroup(t.Context(), topic, "idle"))
	publisher.Publish(topic, "for the next group")
	_, next := d.start(t, topic, nil)
	publisher.WaitForRows(topic, 0)
	next.Expect("for the next group")
}

func restoresGroup(t *testing.T, d Database, topic string) {
	app, calls := d.start(t, topic, nil)
	app.waitForGroups(topic, 1)
	must(t, app.Bus.RemoveGroup(t.Context(), topic, "app"))
	app.Publish(topic, "a")
	calls.Expect("a")
}

// The transactions hold the whole pool, and SQLite's write lock, for longer than a lease.
func handlerTransactions(t *testing.T, d Database, topic string) {
	d = d.withLease(pubsubtest.ShortLease) // no other member could take a message
	d.Settings["DB_MAX_CONNECTIONS"] = "2"
	if _, embedded := d.Settings["SQLITE_PATH"]; embedded {
		d.Settings["SQLITE_PATH"] += "-own" // so that the other rules do not wait
	}
	app := d.NewApp(t)
	var pause sync.Once
	calls := app.Subscribe(topic, func(job *zero.Job, msg *pubsub.Message) error {
		return app.DB.Tx(job, func(ctx context.Context) error {
			pause.Do(func() { time.Sleep(pubsubtest.ShortLease * 5 / 4) })
			return app.Bus.Publish(ctx, topic+".next", msg.Body)
		})
	})
	next := app.Subscribe(topic+".next", nil)
	app.Start()
	app.Publish(topic, pubsubtest.Numbers(20)...)
	app.WaitForRows(topic, 0)
	calls.Expect(pubsubtest.Numbers(20)...)
	next.Expect(pubsubtest.Numbers(20)...)
}

func waitUntilClosed(t *testing.T, resume <-chan struct{}) pubsub.Handler {
	return func(*zero.Job, *pubsub.Message) error {
		select {
		case <-resume:
		case <-t.Context().Done():
		}
		return nil
	}
}

func lostLease(t *testing.T, d Database, topic string) {
	publisher := d.withGroups(t, topic, "app")
	publisher.Publish(topic, "running", "taken")
	group := publisher.Number("select id from zero_pubsub_groups where topic = ?", topic)
	resume := make(chan struct{})
	_, calls := d.start(t, topic, waitUntilClosed(t, resume), pubsub.Concurrency(1))
	calls.Wait(1)
	publisher.Exec("update zero_pubsub_deliveries set holder = 7, leased_until = 9000000000000 where id = ?",
		publisher.Number("select max(id) from zero_pubsub_deliveries where group_id = ?", group))
	leaseEnd := func() int {
		return publisher.Number("select min(leased_until) from zero_pubsub_deliveries where group_id = ?", group)
	}
	for range 3 { // so that one renewal has run from start to end
		before := leaseEnd()
		pubsubtest.Eventually(t, "a renewal", func() bool { return leaseEnd() > before })
	}
	close(resume)
	publisher.Publish(topic, "last")
	calls.Expect("running", "last")
	publisher.WaitForRows(topic, 1)
}

// A database that loses its last commits gives their IDs to other rows.
func reusedID(t *testing.T, d Database, topic string) {
	publisher := d.withGroups(t, topic, "app")
	publisher.Publish(topic, "running", "running")
	group := publisher.Number("select id from zero_pubsub_groups where topic = ?", topic)
	resume := make(chan struct{})
	member, calls := d.start(t, topic, waitUntilClosed(t, resume))
	calls.Wait(2)
	replace := func(which, body string, leasedUntil int64) {
		publisher.Exec("update zero_pubsub_deliveries set holder = 0, claims = 0, leased_until = ?, body = ? where id = ?", leasedUntil, []byte(body),
			publisher.Number("select "+which+"(id) from zero_pubsub_deliveries where group_id = ?", group))
	}
	replace("min", "claimed by this member", 0)
	replace("max", "not claimed", 9000000000000)
	calls.Wait(3)
	close(resume)
	member.Stop()
	calls.Expect("running", "running", "claimed by this member")
	publisher.WaitForRows(topic, 1)
}

func foreignRows(t *testing.T, d Database, topic string) {
	app, calls := d.start(t, topic, nil)
	other := app.Subscribe(topic, nil, pubsub.Group("other"))
	app.waitForGroups(topic, 2)
	app.Exec("insert into zero_pubsub_messages (topic, headers, body) values (?, '[1', 'bad')", topic)
	app.Exec("insert into zero_pubsub_messages (topic, body) values (?, 'plain')", topic)
	if letter := app.DeadLetters(topic, 2)[0]; string(letter.Body) != "bad" || letter.Header("Zero-Unreadable-Headers") != "[1" {
		t.Errorf("the dead letter is %+v", letter)
	}
	calls.Expect("plain")
	if id, same := calls.Wait(1)[0].ID, other.Wait(1)[0].ID; id != same || !strings.HasPrefix(id, "sql-") {
		t.Errorf("the groups got the IDs %q and %q", id, same)
	}
}

func manyDeadLetters(t *testing.T, d Database, topic string) {
	const n = 60 // more than a page
	app := d.withGroups(t, topic, "app")
	var wg sync.WaitGroup
	for _, body := range pubsubtest.Numbers(n) {
		wg.Go(func() {
			if err := app.Bus.Publish(t.Context(), topic, body); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	failing, _ := d.start(t, topic, func(*zero.Job, *pubsub.Message) error { return errRollBack }, pubsub.Retries(0))
	app.WaitForRows(topic, 0)
	failing.Stop()
	if resent, err := app.Bus.Resend(t.Context(), topic, "app"); resent != n || err != nil {
		t.Fatalf("resent %d: %v", resent, err)
	}
	_, calls := d.start(t, topic, nil)
	calls.Expect(pubsubtest.Numbers(n)...)
	app.DeadLetters(topic, 0)
}

func readsFormatV1(t *testing.T, d Database, _ string) {
	const topic = "fixture"
	writer := d.withGroups(t, topic)
	for statement := range strings.SplitSeq(formatV1, ";") {
		writer.Exec(statement)
	}
	app, calls := d.start(t, topic, nil, pubsub.Concurrency(1))
	app.WaitForRows(topic, 1)
	calls.Expect("lease ended", "published")
	if msg := calls.Wait(2)[1]; msg.ID != "id-1" || msg.Key != "k" || msg.Header("Tenant") != "a" {
		t.Errorf("the message is %+v", msg)
	}
	if letter := app.DeadLetters(topic, 1)[0]; letter.ID != "id-2" || letter.Group != "app" || letter.Reason != "no" || letter.Time.Year() != 2027 {
		t.Errorf("the dead letter is %+v", letter)
	}
}
