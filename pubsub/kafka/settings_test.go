package kafka_test

import (
	"strings"
	"testing"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/kafka"
	"github.com/zero/zero/zerotest"
)

func TestABadSettingIsNamedAndNotShown(t *testing.T) {
	for _, c := range []struct{ key, value, named string }{
		{"PUBSUB_BROKER", "kafka://app:secret@host", "PUBSUB_BROKER"},
		{"KAFKA_SASL_PASSWORD", "secret", "KAFKA_SECURITY_PROTOCOL"},
		{"KAFKA_SECURITY_PROTOCOL", "sasl_ssl", "KAFKA_SASL_USERNAME"},
		{"KAFKA_TLS_CERT_FILE", "missing", "KAFKA_SECURITY_PROTOCOL"},
	} {
		_, err := pubsub.Open(zerotest.NewApp(t, map[string]string{c.key: c.value}).App, kafka.Backend())
		if err == nil || !strings.Contains(err.Error(), c.named) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", c.key, err)
		}
	}
}

func TestATopicThatTheBrokerRefusesIsRefusedAtOnce(t *testing.T) {
	bus, err := pubsub.Open(zerotest.NewApp(t, nil).App, kafka.Backend())
	if err != nil {
		t.Fatal(err)
	}
	if err := bus.Publish(t.Context(), "a/..b", ""); err == nil || !strings.Contains(err.Error(), "a topic must have") {
		t.Errorf("got %v", err)
	}
}
