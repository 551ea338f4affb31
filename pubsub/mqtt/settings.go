package mqtt

import (
	"crypto/tls"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/clienttls"
)

var (
	plainProtocols = []string{"tcp", "mqtt"}
	tlsProtocols   = []string{"ssl", "tls", "mqtts"}
	protocols      = slices.Concat(plainProtocols, tlsProtocols)
)

type settings struct {
	address          string
	tls              *tls.Config // nil for plain TCP
	user, password   string
	qos              byte
	retrieveRetained bool
}

// readSettings leaves each fault in r. The MQTT_* variables override the parts of PUBSUB_BROKER.
func readSettings(r *config.Reader, log *zap.Logger) settings {
	s := settings{
		user:             r.String("MQTT_USER", ""),
		password:         r.Secret("MQTT_PASSWORD"),
		qos:              byte(r.Int("MQTT_QOS", 1, 0, 1)),
		retrieveRetained: r.Bool("MQTT_RETRIEVE_RETAINED", false),
	}
	tlsFiles := clienttls.Read(r, "MQTT_TLS_CA_FILE", "MQTT_TLS_CERT_FILE", "MQTT_TLS_KEY_FILE")
	tlsConfig, tlsIsSet := tlsFiles.BrokerConfig(r, log, "MQTT_TLS_INSECURE_SKIP_VERIFY")
	protocol, port := "tcp", 1883
	if tlsIsSet {
		protocol = "tls"
	}
	server := readBrokerURL(r, protocol)
	if slices.Contains(tlsProtocols, r.Choice("MQTT_PROTOCOL", server.Scheme, protocols...)) {
		s.tls, port = tlsConfig, 8883
	} else if tlsIsSet || slices.Contains(tlsProtocols, server.Scheme) {
		r.Fail("MQTT_PROTOCOL", "and PUBSUB_BROKER must not ask for plain TCP while another setting asks for TLS")
	}
	if given, err := strconv.Atoi(server.Port()); err == nil {
		port = given
	}
	host := strings.Trim(r.String("MQTT_HOST", server.Hostname()), "[]")
	if net.ParseIP(host) == nil && strings.ContainsAny(host, ":/@, ") {
		r.Fail("MQTT_HOST", "must be one host name or IP address, with no scheme or port")
	}
	s.address = net.JoinHostPort(host, strconv.Itoa(r.Int("MQTT_PORT", port, 1, math.MaxUint16)))
	return s
}

func readBrokerURL(r *config.Reader, defaultProtocol string) *url.URL {
	text := r.String("PUBSUB_BROKER", "localhost")
	if !strings.Contains(text, "://") {
		text = defaultProtocol + "://" + text
	}
	server, err := url.Parse(text) // its error could quote a password
	if err != nil || server.Hostname() == "" || server.User != nil || strings.Contains(text, ",") || !slices.Contains(protocols, server.Scheme) {
		r.Fail("PUBSUB_BROKER", "must be one URL such as tcp://localhost:1883 or tls://localhost:8883, with no user or password")
		return &url.URL{Scheme: defaultProtocol}
	}
	return server
}
