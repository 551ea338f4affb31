//go:build linux

package pubsub

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/testserver"
	"github.com/zero/zero/interop/internal/servertest"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/mqtt"
)

// The manual asks for this line.
const unlimitedQueues = "max_queued_messages 0"

type mosquitto struct{ *brokerProcess }

func startMosquitto(t *testing.T, lines ...string) (mosquitto, pubsubtest.Target) {
	p := &brokerProcess{servertest.CloseAtEnd(t)(testserver.StartMosquitto(lines...)), t, syscall.SIGTERM}
	return mosquitto{p}, pubsubtest.Target{
		Settings: map[string]string{"MQTT_HOST": "127.0.0.1", "MQTT_PORT": strconv.Itoa(p.Port)},
		Backends: pubsubtest.Only(mqtt.Backend()), DropsWithoutGroup: true, NoBacklog: true,
	}
}

func (m mosquitto) run(program string, args ...string) string {
	m.t.Helper()
	return output(m.t, program, append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(m.Port), "-V", "5", "-q", "1"}, args...)...)
}

func TestMQTTContract(t *testing.T) {
	t.Parallel()
	_, target := startMosquitto(t)
	pubsubtest.Run(t, target)
}

func TestMQTTRestarts(t *testing.T) {
	t.Parallel()
	broker, target := startMosquitto(t)
	pubsubtest.RunRestarts(t, target, broker)
}

func TestMQTTSoak(t *testing.T) {
	pubsubtest.Soak{Backends: pubsubtest.Only(mqtt.Backend()), Start: func(t *testing.T) (pubsubtest.Server, map[string]string) {
		broker, target := startMosquitto(t, unlimitedQueues)
		return broker, target.Settings
	}}.Run(t)
}

// Mosquitto forgets a shared subscription when it restarts.
func TestMQTTKeepsAStoppedGroupAndDeadLettersAcrossARestart(t *testing.T) {
	t.Parallel()
	broker, target := startMosquitto(t, unlimitedQueues)
	first := target.NewApp(t)
	first.Subscribe("orders", func(*zero.Job, *pubsub.Message) error { return errors.New("no \uffff") }, pubsub.Retries(0))
	first.Start()
	first.Publish("orders", "")
	first.DeadLetters("orders", 1)
	first.Stop()
	broker.Stop()
	broker.Start()

	publisher := target.NewApp(t)
	publisher.Start()
	publisher.Publish("orders", pubsubtest.Numbers(1200)...)
	if n, err := publisher.Bus.Resend(t.Context(), "orders", "app"); n != 1 || err != nil {
		t.Fatalf("resent %d: %v", n, err)
	}
	next := target.NewApp(t)
	calls := next.Subscribe("orders", nil)
	next.Start()
	calls.Expect(append(pubsubtest.Numbers(1200), "")...)
}

// Mosquitto sends past the window, and sends all of that again to whoever opens the session next.
func TestMQTTHandsOverALargeBacklog(t *testing.T) {
	t.Parallel()
	_, target := startMosquitto(t, unlimitedQueues)
	first, allPublished := target.NewApp(t), make(chan struct{})
	before := first.Subscribe("orders", func(*zero.Job, *pubsub.Message) error {
		<-allPublished
		time.Sleep(time.Millisecond)
		return nil
	}, pubsub.Concurrency(1), pubsub.Prefetch(40))
	first.Start()
	first.Publish("orders", pubsubtest.Numbers(1500)...)
	close(allPublished)
	before.Wait(50)
	first.Stop()

	next := target.NewApp(t)
	after := next.Subscribe("orders", nil)
	next.Start()
	pubsubtest.Eventually(t, "every message", func() bool {
		return len(slices.Compact(slices.Sorted(slices.Values(append(before.Bodies(), after.Bodies()...))))) == 1500
	})
}

func TestMQTTRejoinsABrokerThatLostItsData(t *testing.T) {
	t.Parallel()
	broker, target := startMosquitto(t)
	broker.signal = syscall.SIGKILL
	expectDeliveryAfterRestart(t, target, broker)
}

func TestMQTTASlowMessageDoesNotStallTheRest(t *testing.T) {
	t.Parallel()
	_, target := startMosquitto(t)
	app := target.WithLease(10 * time.Minute).NewApp(t) // so that no Renew helps
	calls := app.Subscribe("orders", func(_ *zero.Job, msg *pubsub.Message) error {
		if string(msg.Body) == "0" {
			<-t.Context().Done()
		}
		return nil
	}, pubsub.Concurrency(2), pubsub.Prefetch(6))
	app.Start()
	app.Publish("orders", pubsubtest.Numbers(100)...)
	calls.Expect(pubsubtest.Numbers(100)...)
}

// The test writes, in format 1, what a member leaves behind when its machine loses power.
func TestMQTTRecoversTheSessionOfASilentMember(t *testing.T) {
	t.Parallel()
	broker, target := startMosquitto(t)
	group := "app-5b8bc712e642"
	prefix := "zero.pubsub/1/groups/" + group
	broker.run("mosquitto_sub", "-i", "zero-"+group+"-0", "-c", "-x", "3600", "-t", "$share/"+group+"/"+prefix+"/work", "-E")
	broker.run("mosquitto_pub", "-t", prefix+"/state/members/0", "-m", "present", "-r")
	broker.run("mosquitto_pub", "-t", prefix+"/work", "-m", "left behind")

	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	app.Publish("orders", "a", "b")
	calls.Expect("left behind", "a", "b")
}

func TestMQTTListsMoreDeadLettersThanAQueueHolds(t *testing.T) {
	t.Parallel()
	_, target := startMosquitto(t, "max_queued_messages 50")
	app := target.NewApp(t)
	calls := app.Subscribe("orders", func(*zero.Job, *pubsub.Message) error { return errors.New("no") }, pubsub.Retries(0))
	app.Start()
	for round := 1; round <= 4; round++ {
		app.Publish("orders", pubsubtest.Numbers(40)...)
		calls.Wait(40 * round)
	}
	app.DeadLetters("orders", 160)
}

func TestMQTTWithMosquittoClients(t *testing.T) {
	t.Parallel()
	broker, target := startMosquitto(t)
	app := target.NewApp(t)
	calls := app.Subscribe("shop/orders", func(*zero.Job, *pubsub.Message) error { return errors.New("no") }, pubsub.Retries(0))
	app.Start()
	broker.run("mosquitto_pub", "-t", "shop/orders", "-m", "plain", "-D", "publish", "user-property", "Tenant", "a")
	msg := calls.Wait(1)[0]
	if letter := app.DeadLetters("shop/orders", 1)[0]; string(msg.Body) != "plain" || msg.Header("tenant") != "a" || msg.ID == "" || letter.ID != msg.ID {
		t.Errorf("got %+v, and then %+v", msg, letter)
	}
	if letter := broker.run("mosquitto_sub", "-t", "shop/orders/dlq/#", "-C", "1", "-F", "%p %P"); !strings.HasPrefix(letter, "plain ") || !strings.Contains(letter, "Zero-Dead-Group:app") {
		t.Errorf("the dead letter is %q", letter)
	}
	broker.run("mosquitto_pub", "-V", "311", "-q", "0", "-t", "shop/orders", "-m", "old client")
	calls.Expect("plain", "old client")

	reader := []string{"-i", "reader", "-c", "-x", "3600", "-t", "paid"}
	broker.run("mosquitto_sub", append(reader, "-E")...)
	must(t, app.Bus.Publish(t.Context(), "paid", map[string]int{"id": 7}, pubsub.Header("Tenant", "b")))
	if got := broker.run("mosquitto_sub", append(reader, "-C", "1", "-F", "%q %p %P")...); !strings.HasPrefix(got, `1 {"id":7} `) || !strings.Contains(got, "Tenant:b") {
		t.Errorf("mosquitto_sub read %q", got)
	}
}

func TestMQTTRefusesOnlyTheMessageThatIsTooLarge(t *testing.T) {
	t.Parallel()
	_, target := startMosquitto(t, "max_packet_size 4096")
	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	if err := app.Bus.Publish(t.Context(), "orders", make([]byte, 5000)); err == nil || !strings.Contains(err.Error(), "limit is 4096") {
		t.Errorf("got %v", err)
	}
	app.Publish("orders", "a")
	calls.Expect("a")
}

func TestMQTTTLSAndPassword(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	leaf := ca.Issue(t, "mosquitto")
	passwords := filepath.Join(t.TempDir(), "passwords")
	must(t, os.WriteFile(passwords, nil, 0o600))
	output(t, "mosquitto_passwd", "-b", passwords, "app", "right-secret")
	_, target := startMosquitto(t, "allow_anonymous false", "password_file "+readableCopy(t, passwords),
		"certfile "+readableCopy(t, leaf.CertFile), "keyfile "+readableCopy(t, leaf.KeyFile))
	target.Settings["MQTT_PROTOCOL"], target.Settings["MQTT_TLS_CA_FILE"] = "TLS", ca.File
	target.Settings["MQTT_USER"], target.Settings["MQTT_PASSWORD"] = "app", "right-secret"
	pubsubtest.ExpectDelivery(t, target)
	pubsubtest.ExpectRefusal(t, target, "MQTT_TLS_CA_FILE", "")
	pubsubtest.ExpectRefusal(t, target, "MQTT_PASSWORD", "wrong-secret")
}

// expectDeliveryAfterRestart publishes until a message arrives, as the first may come before the group is back.
func expectDeliveryAfterRestart(t *testing.T, target pubsubtest.Target, broker pubsubtest.Server) {
	app := target.NewApp(t)
	calls := app.Subscribe("orders", nil)
	app.Start()
	app.Publish("orders", "before")
	calls.Expect("before")
	broker.Stop()
	broker.Start()
	pubsubtest.Eventually(t, "a message after the restart", func() bool {
		return app.Bus.Publish(t.Context(), "orders", "after") == nil && slices.Contains(calls.Bodies(), "after")
	})
}
