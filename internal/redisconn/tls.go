package redisconn

import (
	"crypto/tls"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/clienttls"
)

const keyTLSEnabled = "REDIS_TLS_ENABLED"

// readTLS returns a func that gives each new connection its settings, which are nil if TLS is off.
func readTLS(r *config.Reader, log *zap.Logger) func() *tls.Config {
	files := clienttls.Read(r, "REDIS_TLS_CA_CERT", "REDIS_TLS_CERT", "REDIS_TLS_KEY")
	serverName := r.String("REDIS_TLS_SERVER_NAME", "")
	configured := files.IsSet() || serverName != ""
	if !r.Bool(keyTLSEnabled, configured) {
		if configured {
			r.Fail(keyTLSEnabled, "is false, but other REDIS_TLS_* variables are set")
		}
		return func() *tls.Config { return nil }
	}
	watcher := files.Watch(r, log)
	return func() *tls.Config {
		c := watcher.Get().Clone()
		c.ServerName = serverName
		return c
	}
}
