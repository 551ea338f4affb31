//go:build linux

package pubsub

import (
	"crypto/tls"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/nats"
)

var must = pubsubtest.Must

func natsTarget() pubsubtest.Target {
	return pubsubtest.Target{Backends: pubsubtest.Only(nats.Backend())}
}

func startNATS(t *testing.T, options server.Options) (*servertest.NATS, pubsubtest.Target) {
	broker, target := servertest.StartNATS(t, options), natsTarget()
	target.Settings = map[string]string{"PUBSUB_BROKER": broker.URL()}
	return broker, target
}

func connectJetStream(t *testing.T, broker *servertest.NATS) jetstream.JetStream {
	conn, err := natsgo.Connect(broker.URL(), natsgo.Timeout(time.Minute))
	must(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(time.Minute))
	must(t, err)
	return js
}

func TestNATSContract(t *testing.T) {
	t.Parallel()
	_, target := startNATS(t, server.Options{})
	// A stream for each rule: the race detector trips inside nats-server 2.15 when one
	// client adds a subject to a stream while another adds a consumer.
	target.TopicKey = "NATS_STREAM"
	pubsubtest.Run(t, target)
}

func TestNATSRestarts(t *testing.T) {
	t.Parallel()
	broker, target := startNATS(t, server.Options{})
	pubsubtest.RunRestarts(t, target, broker)
}

func TestNATSSoak(t *testing.T) {
	pubsubtest.Soak{Backends: natsTarget().Backends, Start: func(t *testing.T) (pubsubtest.Server, map[string]string) {
		broker, target := startNATS(t, server.Options{})
		return broker, target.Settings
	}}.Run(t)
}

func TestNATSDeletesOnlyWhatEveryGroupHandled(t *testing.T) {
	t.Parallel()
	broker, target := startNATS(t, server.Options{})
	late := target.NewApp(t)
	lateCalls := late.Subscribe("orders", nil, pubsub.Group("late"))
	late.Start()
	late.Publish("orders", "a")
	lateCalls.Expect("a")
	late.Stop()

	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	app.Publish("unread", "kept")
	app.Publish("orders", "b", "c")
	calls.Expect("a", "b", "c")
	js := connectJetStream(t, broker)
	holds := func(orders uint64) func() bool {
		return func() bool {
			stream, err := js.Stream(t.Context(), "zero")
			must(t, err)
			return stream.CachedInfo().State.Msgs == orders+1
		}
	}
	pubsubtest.Eventually(t, "only a to be deleted", holds(2))
	must(t, app.Bus.RemoveGroup(t.Context(), "orders", "late"))
	pubsubtest.Eventually(t, "the rest to be deleted", holds(0))
}

func TestNATSKeepsDeadLettersThatAGroupHasRead(t *testing.T) {
	t.Parallel()
	broker, target := startNATS(t, server.Options{})
	app := target.WithLease(pubsubtest.ShortLease).NewApp(t)
	app.Subscribe("orders", func(*zero.Job, *pubsub.Message) error { return errors.New("no") }, pubsub.Retries(0))
	alerts := app.Subscribe("orders/dlq", nil, pubsub.Group("alerts"))
	app.Start()
	stream, err := connectJetStream(t, broker).Stream(t.Context(), "zero")
	must(t, err)
	app.Publish("orders", "first")
	alerts.Wait(1)
	for range 3 { // each round takes a lease, so the group alerts has had its turn to trim
		pubsubtest.Eventually(t, "the handled message to be deleted", func() bool {
			_, err := stream.GetLastMsgForSubject(t.Context(), "orders")
			return errors.Is(err, jetstream.ErrMsgNotFound)
		})
		app.Publish("orders", "later")
	}
	for letter, err := range app.Bus.DeadLetters(t.Context(), "orders") {
		must(t, err)
		if string(letter.Body) == "first" {
			return
		}
	}
	t.Error("the first dead letter is gone")
}

func TestNATSSharesAStreamWithOtherPrograms(t *testing.T) {
	t.Parallel()
	broker, target := startNATS(t, server.Options{})
	js := connectJetStream(t, broker)
	stream, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "zero", Subjects: []string{"orders.*"}})
	must(t, err)
	_, err = js.Publish(t.Context(), "orders.paid", []byte("plain"), jetstream.WithExpectLastSequence(0))
	must(t, err)

	app := target.NewApp(t)
	calls := app.Subscribe("orders.paid", func(*zero.Job, *pubsub.Message) error { return errors.New("no") }, pubsub.Retries(0))
	app.Start()
	if id, letter := calls.Wait(1)[0].ID, app.DeadLetters("orders.paid", 1)[0]; !strings.HasPrefix(id, "1-") || letter.ID != id {
		t.Errorf("the ID was %q, and then %q", id, letter.ID)
	}
	stored, err := stream.GetLastMsgForSubject(t.Context(), "orders.paid/dlq")
	must(t, err)
	if string(stored.Data) != "plain" || stored.Header.Get("Zero-Dead-Group") != "app" || stored.Header.Get("Zero-Dead-Reason") != "no" {
		t.Errorf("the dead letter is %q with %v", stored.Data, stored.Header)
	}
}

func TestNATSRemakesADeletedStream(t *testing.T) {
	t.Parallel()
	broker, target := startNATS(t, server.Options{})
	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	must(t, connectJetStream(t, broker).DeleteStream(t.Context(), "zero"))
	app.Publish("orders", "a")
	calls.Expect("a")
}

func TestNATSTLSAndPassword(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	_, target := startNATS(t, server.Options{Username: "app", Password: "right-secret", TLSTimeout: 30, AuthTimeout: 30,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "nats").Pair}}})
	address := strings.TrimPrefix(target.Settings["PUBSUB_BROKER"], "nats://")
	target.Settings = map[string]string{"PUBSUB_BROKER": "tls://app:right-secret@" + address, "NATS_TLS_CA_FILE": ca.File}
	pubsubtest.ExpectDelivery(t, target)
	pubsubtest.ExpectRefusal(t, target, "NATS_TLS_CA_FILE", "")
	pubsubtest.ExpectRefusal(t, target, "PUBSUB_BROKER", "tls://app:wrong-secret@"+address)
}

func TestNATSCredentialsFile(t *testing.T) {
	t.Parallel()
	newKey := func(create func() (nkeys.KeyPair, error)) (nkeys.KeyPair, string) {
		pair, err := create()
		must(t, err)
		public, err := pair.PublicKey()
		must(t, err)
		return pair, public
	}
	sign := func(claims jwt.Claims, issuer nkeys.KeyPair) string {
		token, err := claims.Encode(issuer)
		must(t, err)
		return token
	}
	operator, operatorID := newKey(nkeys.CreateOperator)
	account, accountID := newKey(nkeys.CreateAccount)
	_, systemID := newKey(nkeys.CreateAccount)
	user, userID := newKey(nkeys.CreateUser)
	accountClaims, resolver := jwt.NewAccountClaims(accountID), new(server.MemAccResolver)
	accountClaims.Limits.DiskStorage = -1
	must(t, resolver.Store(accountID, sign(accountClaims, operator)))
	must(t, resolver.Store(systemID, sign(jwt.NewAccountClaims(systemID), operator)))
	seed, err := user.Seed()
	must(t, err)
	creds, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	must(t, err)

	_, target := startNATS(t, server.Options{TrustedKeys: []string{operatorID}, AccountResolver: resolver, SystemAccount: systemID, AuthTimeout: 30})
	target.Settings["NATS_CREDS_FILE"] = filepath.Join(t.TempDir(), "user.creds")
	must(t, os.WriteFile(target.Settings["NATS_CREDS_FILE"], creds, 0o600))
	pubsubtest.ExpectDelivery(t, target)
	pubsubtest.ExpectRefusal(t, target, "NATS_CREDS_FILE", "")
}
