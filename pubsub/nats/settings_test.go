package nats_test

import (
	"strings"
	"testing"

	"github.com/zero/zero/pubsub"
	"github.com/zero/zero/pubsub/nats"
	"github.com/zero/zero/zerotest"
)

func TestABadSettingIsNamedAndNotShown(t *testing.T) {
	for _, c := range []struct{ key, value, named string }{
		{"PUBSUB_BROKER", "nats://app:secret%zz@host", "PUBSUB_BROKER"},
		{"NATS_STREAM", "a.b", "NATS_STREAM"},
		{"NATS_CREDS_FILE", "missing", "NATS_CREDS_FILE"},
		{"NATS_TLS_CA_FILE", "missing", "NATS_TLS_CA_FILE"},
	} {
		_, err := pubsub.Open(zerotest.NewApp(t, map[string]string{c.key: c.value}).App, nats.Backend())
		if err == nil || !strings.Contains(err.Error(), c.named) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", c.key, err)
		}
	}
}

func TestATopicThatTheBrokerRefusesIsRefusedAtOnce(t *testing.T) {
	bus, err := pubsub.Open(zerotest.NewApp(t, nil).App, nats.Backend())
	if err != nil {
		t.Fatal(err)
	}
	if err := bus.Publish(t.Context(), "a/..b", ""); err == nil || !strings.Contains(err.Error(), "a topic must have") {
		t.Errorf("got %v", err)
	}
}
