package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/certs"
	"github.com/zero/zero/internal/clienttls"
)

// tlsSource gives the current TLS configuration for each kind of peer. With no TLS
// files set, its funcs are nil.
type tlsSource struct {
	origin, tokens, crossOrigin func() *tls.Config
}

type tlsConfigs struct {
	origin, tokens, crossOrigin *tls.Config
}

func newTLSSource(s *settings, t *telemetry) (tlsSource, error) {
	files := clienttls.Files{
		CA:   clienttls.File{Variable: keyTLSCAFile, Path: s.tls.caFile},
		Cert: clienttls.File{Variable: keyTLSCertFile, Path: s.tls.certFile},
		Key:  clienttls.File{Variable: keyTLSKeyFile, Path: s.tls.keyFile},
	}
	if !files.IsSet() {
		return tlsSource{}, nil
	}
	failures := t.counter("app_http_service_certificate_errors_total", "Renewed TLS files that could not be loaded.")
	watcher, err := certs.Watch(func() (tlsConfigs, error) { return loadTLS(files) }, func(err error) {
		failures.Inc()
		t.log.Warn("the renewed TLS files do not load; the old ones stay in use", zap.Error(err))
	}, files.Paths()...)
	if err != nil {
		return tlsSource{}, fmt.Errorf("%s: %w", s.label(files.VariableOf(err)), err)
	}
	return tlsSource{
		origin:      func() *tls.Config { return watcher.Get().origin },
		tokens:      func() *tls.Config { return watcher.Get().tokens },
		crossOrigin: func() *tls.Config { return watcher.Get().crossOrigin },
	}, nil
}

// loadTLS trusts the private CA alone for the service, and beside the public ones
// for other hosts. A host that a redirect names never sees the certificate.
func loadTLS(files clienttls.Files) (tlsConfigs, error) {
	origin, err := files.Load()
	if err != nil {
		return tlsConfigs{}, err
	}
	var allRoots *x509.CertPool
	if files.CA.Path != "" {
		if allRoots, err = x509.SystemCertPool(); err != nil {
			return tlsConfigs{}, fmt.Errorf("%w: loading the system's roots: %w", certs.ErrCAFile, err)
		}
		if err := certs.AddRoots(allRoots, files.CA.Path); err != nil {
			return tlsConfigs{}, err
		}
	}
	return tlsConfigs{
		origin:      origin,
		tokens:      &tls.Config{RootCAs: allRoots, Certificates: origin.Certificates},
		crossOrigin: &tls.Config{RootCAs: allRoots},
	}, nil
}

// isCertificateError reports whether either side refused the other's
// certificate, or the server speaks no TLS. A retry fixes neither.
func isCertificateError(err error) bool {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	alert, isOp := errors.AsType[*net.OpError](err)
	if isOp && alert.Op == "remote error" {
		// crypto/tls tells alerts apart only by text. Before TLS 1.3, a missing certificate is a handshake failure.
		return strings.Contains(alert.Error(), "certificate") || strings.HasSuffix(alert.Error(), "handshake failure")
	}
	return unverified || notTLS
}
