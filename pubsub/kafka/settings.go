package kafka

import (
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/zero/zero"
	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/clienttls"
	"github.com/zero/zero/pubsub"
)

const protocolKey = "KAFKA_SECURITY_PROTOCOL"

func open(app *zero.App) (pubsub.Broker, error) {
	r := app.Config.Reader()
	seeds := r.List("PUBSUB_BROKER")
	if len(seeds) == 0 {
		seeds = []string{"localhost:9092"}
	}
	b := &broker{log: app.Logger, batchBytes: int32(r.Int("KAFKA_BATCH_BYTES", 1<<20, 1024, 64<<20)), options: []kgo.Opt{
		kgo.SeedBrokers(seeds...), kgo.ClientID(r.String("APP_NAME", "zero")),
		kgo.AllowAutoTopicCreation(), kgo.MetadataMinAge(250 * time.Millisecond),
	}}
	if strings.ContainsAny(strings.Join(seeds, ""), "/@") || kgo.ValidateOpts(b.options...) != nil {
		r.Fail("PUBSUB_BROKER", "must be a comma list of addresses such as localhost:9092")
	}

	// Credentials or certificates that the protocol would ignore are a mistake.
	protocol := r.Choice(protocolKey, "plaintext", "plaintext", "ssl", "sasl_plaintext", "sasl_ssl")
	tlsFiles := clienttls.Read(r, "KAFKA_TLS_CA_CERT_FILE", "KAFKA_TLS_CERT_FILE", "KAFKA_TLS_KEY_FILE")
	if tlsConfig, isSet := tlsFiles.BrokerConfig(r, app.Logger, "KAFKA_TLS_INSECURE_SKIP_VERIFY"); strings.HasSuffix(protocol, "ssl") {
		b.options = append(b.options, kgo.DialTLSConfig(tlsConfig))
	} else if isSet {
		r.Fail(protocolKey, "must be ssl or sasl_ssl when KAFKA_TLS_* is set")
	}
	user, password := r.String("KAFKA_SASL_USERNAME", ""), r.Secret("KAFKA_SASL_PASSWORD")
	switch usesSASL := strings.HasPrefix(protocol, "sasl"); {
	case usesSASL && (user == "" || password == ""):
		r.Fail("KAFKA_SASL_USERNAME", "and KAFKA_SASL_PASSWORD must be set for "+protocol)
	case usesSASL:
		b.options = append(b.options, kgo.SASL(readMechanism(r, user, password)))
	case user != "" || password != "":
		r.Fail(protocolKey, "must be sasl_ssl or sasl_plaintext when KAFKA_SASL_* is set")
	}
	return b, r.Err()
}

func readMechanism(r *config.Reader, user, password string) sasl.Mechanism {
	switch r.Choice("KAFKA_SASL_MECHANISM", "plain", "plain", "scram-sha-256", "scram-sha-512") {
	case "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism()
}
