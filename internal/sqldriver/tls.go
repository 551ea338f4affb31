package sqldriver

import (
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"strings"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/clienttls"
)

type tlsSettings struct {
	mode, modeVariable string
	files              clienttls.Files
}

// config returns nil for plain text.
func (t tlsSettings) config(host string, settings *config.Reader, log *zap.Logger) *tls.Config {
	if t.mode == "disable" || t.mode == "" && !t.files.IsSet() && isLocal(host) {
		return nil
	}
	c := t.files.Config(settings, log)
	c.ServerName = host
	switch t.mode {
	case "", "require", "verify-full":
	case "verify-ca":
		if t.files.CA.Path == "" { // anyone can get a certificate from a public authority
			settings.Fail(t.files.CA.Variable, "must be set for verify-ca")
		}
		c.InsecureSkipVerify = true
		c.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, c.RootCAs) }
	case "skip-verify":
		c.InsecureSkipVerify = true
	default:
		settings.Fail(t.modeVariable, "must be one of disable, require, verify-full, verify-ca, skip-verify")
	}
	return c
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err := chain[0].Verify(options)
	return err
}

func isLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || strings.HasPrefix(host, "/") || err == nil && address.IsLoopback()
}
