package service

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/certs"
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
	files := slices.DeleteFunc([]string{s.tls.caFile, s.tls.certFile, s.tls.keyFile}, func(file string) bool { return file == "" })
	if len(files) == 0 {
		return tlsSource{}, nil
	}
	failures := t.counter("app_http_service_certificate_errors_total", "Renewed TLS files that could not be loaded.")
	watcher, err := certs.Watch(s.tls.load, func(err error) {
		failures.Inc()
		t.log.Warn("the renewed TLS files do not load; the old ones stay in use", zap.Error(err))
	}, files...)
	if err != nil {
		key := keyTLSCertFile
		if errors.Is(err, certs.ErrCAFile) {
			key = keyTLSCAFile
		} else if errors.Is(err, certs.ErrKeyFile) {
			key = keyTLSKeyFile
		}
		return tlsSource{}, fmt.Errorf("%s: %w", s.label(key), err)
	}
	return tlsSource{
		origin:      func() *tls.Config { return watcher.Get().origin },
		tokens:      func() *tls.Config { return watcher.Get().tokens },
		crossOrigin: func() *tls.Config { return watcher.Get().crossOrigin },
	}, nil
}

// load trusts the private CA alone for the service, and beside the public ones
// for other hosts. A host that a redirect names never sees the certificate.
func (s tlsSettings) load() (tlsConfigs, error) {
	configs := tlsConfigs{new(tls.Config), new(tls.Config), new(tls.Config)}
	if s.caFile != "" {
		private := x509.NewCertPool()
		all, err := x509.SystemCertPool()
		if err != nil {
			return configs, fmt.Errorf("%w: loading the system's roots: %w", certs.ErrCAFile, err)
		}
		for _, pool := range []*x509.CertPool{private, all} {
			if err := certs.AddRoots(pool, s.caFile); err != nil {
				return configs, err
			}
		}
		configs.origin.RootCAs, configs.tokens.RootCAs, configs.crossOrigin.RootCAs = private, all, all
	}
	if s.certFile != "" {
		pair, err := certs.LoadPair(s.certFile, s.keyFile)
		if err != nil {
			return configs, err
		}
		configs.origin.Certificates = []tls.Certificate{*pair}
		configs.tokens.Certificates = configs.origin.Certificates
	}
	return configs, nil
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
