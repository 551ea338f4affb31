//go:build linux

package pubsub

import (
	"crypto/tls"
	"errors"
	"maps"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/pubsubtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/kafka"
)

func kafkaTarget() pubsubtest.Target {
	return pubsubtest.Target{Backends: pubsubtest.Only(kafka.Backend()), NoCrashCount: true, NoGroupRemoval: true}
}

type kafkaServer struct {
	t       *testing.T
	options []kfake.Opt
	running *kfake.Cluster
}

func startKafka(t *testing.T, options ...kfake.Opt) (*kafkaServer, pubsubtest.Target) {
	address := testport.Address(t)
	s := &kafkaServer{t: t, options: append(options, kfake.NumBrokers(1), kfake.DefaultNumPartitions(4), kfake.Ports(int(netip.MustParseAddrPort(address).Port())))}
	s.Start()
	t.Cleanup(s.Stop)
	target := kafkaTarget()
	target.Settings = map[string]string{"PUBSUB_BROKER": address}
	return s, target
}

func (s *kafkaServer) Start() {
	var err error
	s.running, err = kfake.NewCluster(s.options...)
	must(s.t, err)
}

func (s *kafkaServer) Stop() { s.running.Close() }

func TestKafkaContract(t *testing.T) {
	t.Parallel()
	// A broker for each rule: a rebalance spans all of a group's topics, so one
	// rule's slow handler would hold up the others.
	var rules sync.WaitGroup
	for name, rule := range pubsubtest.Contract {
		rules.Go(func() {
			t.Run(name, func(t *testing.T) {
				_, target := startKafka(t)
				rule(t, target, pubsubtest.NewTopic())
			})
		})
	}
	rules.Wait()
}

func TestKafkaRestarts(t *testing.T) {
	t.Parallel()
	broker, target := startKafka(t, kfake.DataDir(t.TempDir()))
	pubsubtest.RunRestarts(t, target, broker)
}

func TestKafkaSoak(t *testing.T) {
	pubsubtest.Soak{Backends: kafkaTarget().Backends, Start: func(t *testing.T) (pubsubtest.Server, map[string]string) {
		broker, target := startKafka(t, kfake.DataDir(t.TempDir()))
		return broker, target.Settings
	}}.Run(t)
}

func TestKafkaRebalanceMovesWaitingMessagesAndUsesNoRetry(t *testing.T) {
	t.Parallel()
	_, target := startKafka(t)
	stuck := target.NewApp(t)
	tried := stuck.Subscribe("orders", func(*zero.Job, *pubsub.Message) error {
		return errors.New("not now")
	}, pubsub.Retries(1), pubsub.Backoff(time.Hour))
	stuck.Start()
	for _, body := range pubsubtest.Numbers(40) {
		must(t, stuck.Bus.Publish(t.Context(), "orders", body, pubsub.Key(body)))
	}
	tried.Wait(40)

	next := target.NewApp(t)
	handled := next.Subscribe("orders", nil)
	next.Start()
	handled.Wait(1)
	stuck.Stop()
	handled.Expect(pubsubtest.Numbers(40)...)
	next.DeadLetters("orders", 0)
}

func TestKafkaWithKcat(t *testing.T) {
	t.Parallel()
	_, target := startKafka(t)
	kcat := func(input string, args ...string) string {
		command := exec.CommandContext(t.Context(), "kcat", append([]string{"-b", target.Settings["PUBSUB_BROKER"], "-q"}, args...)...)
		command.Stdin = strings.NewReader(input)
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("kcat %q: %v\n%s", args, err, output)
		}
		return string(output)
	}
	expectRecord := func(topic string, parts ...string) {
		record := kcat("", "-C", "-t", topic, "-c", "1", "-f", "key=%k body=%s %h")
		if slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(record, part) }) {
			t.Errorf("kcat read %q from %s, want all of %q", record, topic, parts)
		}
	}
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	app := target.NewApp(t)
	calls := app.Subscribe("in", func(job *zero.Job, msg *pubsub.Message) error {
		var order struct{ ID int }
		if err := msg.Bind(&order); err != nil {
			return err
		}
		return app.Bus.Publish(job, "out", order, pubsub.Key(msg.Key), pubsub.Header("tenant", msg.Header("tenant")))
	})
	app.Start()
	kcat("k1|{\"ID\":7}\nk1|junk\n", "-P", "-t", "in", "-K", "|", "-H", "tenant=a", "-H", "x-correlation-id=from-kcat", "-H", "traceparent=00-"+traceID+"-b7ad6b7169203331-01")

	junk := calls.Wait(2)[1]
	app.DeadLetters("in", 1)
	expectRecord("out", `key=k1 body={"ID":7} `, "tenant=a", "X-Correlation-ID=from-kcat", "traceparent=00-"+traceID, "Zero-Message-Id=")
	expectRecord("in__dlq", "key=k1 body=junk ", "Zero-Message-Id=in-", junk.ID, "Zero-Dead-Group=app", "Zero-Dead-Reason=decoding")
}

func TestKafkaTLSAndSASL(t *testing.T) {
	t.Parallel()
	ca := certtest.NewCA(t)
	client := ca.Issue(t, "app")
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			_, target := startKafka(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "app", "right-secret"), kfake.TLS(&tls.Config{
				Certificates: []tls.Certificate{ca.Issue(t, "kafka").Pair}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert,
			}))
			maps.Copy(target.Settings, map[string]string{
				"KAFKA_SECURITY_PROTOCOL": "SASL_SSL", "KAFKA_SASL_MECHANISM": mechanism, "KAFKA_SASL_USERNAME": "app", "KAFKA_SASL_PASSWORD": "right-secret",
				"KAFKA_TLS_CA_CERT_FILE": ca.File, "KAFKA_TLS_CERT_FILE": client.CertFile, "KAFKA_TLS_KEY_FILE": client.KeyFile,
			})
			pubsubtest.ExpectDelivery(t, target)
			pubsubtest.ExpectRefusal(t, target, "KAFKA_TLS_CA_CERT_FILE", "")
			pubsubtest.ExpectRefusal(t, target, "KAFKA_SASL_PASSWORD", "wrong-secret")
		})
	}
}
