package zero

import (
	"crypto/tls"
	"errors"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/certs"
)

func (s *protectionSettings) tls() *tls.Config {
	const certKey, keyKey = "TLS_CERT_FILE", "TLS_KEY_FILE"
	certFile, keyFile := s.String(certKey, ""), s.String(keyKey, "")
	switch {
	case certFile == "" && keyFile == "":
		return nil
	case certFile == "":
		s.Fail(certKey, "must be set when "+keyKey+" is")
		return nil
	case keyFile == "":
		s.Fail(keyKey, "must be set when "+certKey+" is")
		return nil
	}
	pair, err := certs.Watch(
		func() (*tls.Certificate, error) { return certs.LoadPair(certFile, keyFile) },
		func(err error) {
			s.log.Warn("cannot load the renewed TLS certificate; the last good one stays in use", zap.Error(err))
		},
		certFile, keyFile)
	if err != nil {
		key := certKey
		if errors.Is(err, certs.ErrKeyFile) {
			key = keyKey
		}
		s.Fail(key, "is unusable: "+err.Error())
		return nil
	}
	s.logIfValid("TLS is on", zap.String("certificate", certFile))
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		NextProtos:     []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.Get(), nil },
	}
}
