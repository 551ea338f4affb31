package nats

import (
	"net/url"
	"os"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/clienttls"
	"github.com/zero/zero/pubsub"
)

func open(app *zero.App) (pubsub.Broker, error) {
	r := app.Config.Reader()
	b := &broker{
		servers:    r.String("PUBSUB_BROKER", natsgo.DefaultURL),
		stream:     r.String("NATS_STREAM", "zero"),
		replicas:   r.Int("NATS_REPLICAS", 1, 1, 5),
		log:        app.Logger,
		streamLock: make(chan struct{}, 1),
	}
	for _, server := range r.List("PUBSUB_BROKER") {
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if parsed, err := url.Parse(server); err != nil || parsed.Hostname() == "" { // the error would quote a password
			r.Fail("PUBSUB_BROKER", "must be a comma list of URLs such as nats://localhost:4222")
		}
	}
	if strings.ContainsAny(b.stream, ".*>/\\ \t") {
		r.Fail("NATS_STREAM", "must have no dots, wildcards, slashes or spaces")
	}
	b.options = []natsgo.Option{
		natsgo.Name(r.String("APP_NAME", "zero")),
		natsgo.RetryOnFailedConnect(true), natsgo.MaxReconnects(-1), natsgo.IgnoreAuthErrorAbort(),
		natsgo.ReconnectWait(250 * time.Millisecond), natsgo.PingInterval(5 * time.Second),
		natsgo.ErrorHandler(func(_ *natsgo.Conn, _ *natsgo.Subscription, err error) {
			b.log.Warn("NATS reported an error", zap.Error(err))
		}),
	}
	if file := r.String("NATS_CREDS_FILE", ""); file != "" {
		if _, err := os.Stat(file); err != nil {
			r.Fail("NATS_CREDS_FILE", "must name a file")
		}
		b.options = append(b.options, natsgo.UserCredentials(file))
	}
	tlsFiles := clienttls.Read(r, "NATS_TLS_CA_FILE", "NATS_TLS_CERT_FILE", "NATS_TLS_KEY_FILE")
	if tlsConfig, isSet := tlsFiles.BrokerConfig(r, app.Logger, "NATS_TLS_INSECURE_SKIP_VERIFY"); isSet {
		b.options = append(b.options, natsgo.Secure(tlsConfig))
	}
	return b, r.Err()
}
