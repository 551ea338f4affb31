// Package clienttls reads the TLS settings of a broker's client.
package clienttls

import (
	"crypto/tls"
	"crypto/x509"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs"
)

// Read reads the keys that start with prefix, such as "KAFKA_TLS_", and reports
// whether any of them is in use. Faults go to r.
func Read(r *config.Reader, prefix string, log *zap.Logger) (settings *tls.Config, inUse bool) {
	caFile, certFile, keyFile := r.String(prefix+"CA_CERT_FILE", ""), r.String(prefix+"CERT_FILE", ""), r.String(prefix+"KEY_FILE", "")
	settings = &tls.Config{InsecureSkipVerify: r.Bool(prefix+"INSECURE_SKIP_VERIFY", false)}
	if settings.InsecureSkipVerify {
		log.Warn(prefix + "INSECURE_SKIP_VERIFY is on, so anyone on the network can pose as the broker")
	}
	if caFile != "" {
		settings.RootCAs = x509.NewCertPool()
		if err := certs.AddRoots(settings.RootCAs, caFile); err != nil {
			r.Fail(prefix+"CA_CERT_FILE", "cannot be used: "+err.Error())
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := certs.Watch(func() (*tls.Certificate, error) { return certs.LoadPair(certFile, keyFile) }, func(err error) {
			log.Warn("the renewed "+prefix+"CERT_FILE cannot be used", zap.Error(err))
		}, certFile, keyFile)
		if err != nil {
			r.Fail(prefix+"CERT_FILE", "and "+prefix+"KEY_FILE cannot be used: "+err.Error())
		}
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.Get(), nil }
	}
	return settings, caFile != "" || certFile != "" || settings.InsecureSkipVerify
}
