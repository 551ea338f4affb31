package redisconn

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs"
)

const (
	keyTLSEnabled = "REDIS_TLS_ENABLED"
	keyTLSCA      = "REDIS_TLS_CA_CERT"
	keyTLSCert    = "REDIS_TLS_CERT"
	keyTLSKey     = "REDIS_TLS_KEY"
)

type tlsSettings struct{ caFile, certFile, keyFile, serverName string }

// readTLS returns nil if TLS is off, or its settings are wrong.
func readTLS(r *config.Reader, log *zap.Logger) *certs.Watcher[*tls.Config] {
	s := tlsSettings{r.String(keyTLSCA, ""), r.String(keyTLSCert, ""), r.String(keyTLSKey, ""), r.String("REDIS_TLS_SERVER_NAME", "")}
	configured := s != tlsSettings{}
	if !r.Bool(keyTLSEnabled, configured) {
		if configured {
			r.Fail(keyTLSEnabled, "is false, but other REDIS_TLS_* variables are set")
		}
		return nil
	}
	if (s.certFile == "") != (s.keyFile == "") {
		r.Fail(keyTLSCert, "and "+keyTLSKey+" must be set together")
		return nil
	}
	files := slices.DeleteFunc([]string{s.caFile, s.certFile, s.keyFile}, func(file string) bool { return file == "" })
	watcher, err := certs.Watch(s.load, func(err error) {
		log.Warn("the renewed TLS files for Redis do not load; the old ones stay in use", zap.Error(err))
	}, files...)
	for key, fault := range map[string]error{keyTLSCA: certs.ErrCAFile, keyTLSCert: certs.ErrCertFile, keyTLSKey: certs.ErrKeyFile} {
		if errors.Is(err, fault) {
			r.Fail(key, "does not load: "+err.Error())
		}
	}
	return watcher
}

func (s tlsSettings) load() (*tls.Config, error) {
	loaded := &tls.Config{ServerName: s.serverName, MinVersion: tls.VersionTLS12}
	if s.caFile != "" {
		loaded.RootCAs = x509.NewCertPool()
		if err := certs.AddRoots(loaded.RootCAs, s.caFile); err != nil {
			return nil, err
		}
	}
	if s.certFile != "" {
		pair, err := certs.LoadPair(s.certFile, s.keyFile)
		if err != nil {
			return nil, err
		}
		loaded.Certificates = []tls.Certificate{*pair}
	}
	return loaded, nil
}
