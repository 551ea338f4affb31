package mqtt

import (
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/pubsub"
)

type env = map[string]string

func TestSettingsGiveTheAddressAndTLS(t *testing.T) {
	for _, c := range []struct {
		env     env
		address string
		tls     bool
	}{
		{nil, "localhost:1883", false},
		{env{"PUBSUB_BROKER": "tcp://broker:1884"}, "broker:1884", false},
		{env{"PUBSUB_BROKER": "mqtts://broker"}, "broker:8883", true},
		{env{"PUBSUB_BROKER": "broker:1884", "MQTT_HOST": "::1", "MQTT_PORT": "1885"}, "[::1]:1885", false},
		{env{"MQTT_PROTOCOL": "SSL"}, "localhost:8883", true},
	} {
		r := config.FromMap(c.env).Reader()
		s := readSettings(r, zap.NewNop())
		if r.Err() != nil || s.address != c.address || (s.tls != nil) != c.tls || s.qos != 1 || c.tls && s.tls.InsecureSkipVerify {
			t.Errorf("%v gave %+v, %v", c.env, s, r.Err())
		}
	}
}

func TestABadSettingIsNamedAndNotShown(t *testing.T) {
	for _, c := range []struct {
		env   env
		named string
	}{
		{env{"PUBSUB_BROKER": "tcp://app:secret@broker"}, "PUBSUB_BROKER"},
		{env{"PUBSUB_BROKER": "ws://broker"}, "PUBSUB_BROKER"},
		{env{"PUBSUB_BROKER": "a,b"}, "PUBSUB_BROKER"},
		{env{"PUBSUB_BROKER": "tls://broker", "MQTT_PROTOCOL": "tcp"}, "MQTT_PROTOCOL"},
		{env{"PUBSUB_BROKER": "tcp://broker", "MQTT_TLS_INSECURE_SKIP_VERIFY": "true"}, "PUBSUB_BROKER"},
		{env{"MQTT_HOST": "broker:1883"}, "MQTT_HOST"},
		{env{"MQTT_QOS": "2"}, "MQTT_QOS"},
		{env{"MQTT_TLS_CA_FILE": "missing"}, "MQTT_TLS_CA_FILE"},
	} {
		r := config.FromMap(c.env).Reader()
		readSettings(r, zap.NewNop())
		if err := r.Err(); err == nil || !strings.Contains(err.Error(), c.named) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%v: got %v", c.env, err)
		}
	}
}

func TestWhatTheBrokerCannotCarryIsRefused(t *testing.T) {
	for want, msg := range map[string]*pubsub.Message{
		"must not start with": {Topic: "zero.pubsub/1/groups"},
		"noncharacters":       {Topic: "orders", Headers: env{"Tenant": "a\uffff"}},
	} {
		if err := check(msg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v", msg, err)
		}
	}
}
