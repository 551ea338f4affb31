// Package clienttls turns the PEM files that environment variables name into the
// TLS settings of a client of a service, a database, a broker or a store.
package clienttls

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs"
)

// A File is a PEM file, and the environment variable that errors name for it.
// Its Path is empty if the variable is unset.
type File struct{ Variable, Path string }

// Files are the only roots to trust, and a client certificate with its key. Each is optional.
type Files struct{ CA, Cert, Key File }

// Read reads the paths in three environment variables.
func Read(r *config.Reader, ca, cert, key string) Files {
	return Files{File{ca, r.String(ca, "")}, File{cert, r.String(cert, "")}, File{key, r.String(key, "")}}
}

// IsSet reports whether any of the files is named.
func (f Files) IsSet() bool { return len(f.Paths()) > 0 }

// Paths returns those of the files that are named.
func (f Files) Paths() []string {
	return slices.DeleteFunc([]string{f.CA.Path, f.Cert.Path, f.Key.Path}, func(path string) bool { return path == "" })
}

// Watch loads the files, and loads them again when they change. A renewal that
// does not load is logged. If the first load fails, Watch records that in r and returns nil.
func (f Files) Watch(r *config.Reader, log *zap.Logger) *certs.Watcher[*tls.Config] {
	if (f.Cert.Path == "") != (f.Key.Path == "") {
		r.Fail(f.Cert.Variable, "and "+f.Key.Variable+" must be set together")
		return nil
	}
	watcher, err := certs.Watch(f.Load, func(err error) {
		log.Warn("renewed TLS files do not load; the old ones stay in use", zap.String("variable", f.VariableOf(err)), zap.Error(err))
	}, f.Paths()...)
	if err != nil {
		r.Fail(f.VariableOf(err), "does not load: "+err.Error())
	}
	return watcher
}

// Config is [Files.Watch] for a client that keeps one tls.Config. New connections
// get a renewed certificate, but the roots stay as they were. It is never nil.
func (f Files) Config(r *config.Reader, log *zap.Logger) *tls.Config {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	watcher := f.Watch(r, log)
	if watcher == nil {
		return c
	}
	c.RootCAs = watcher.Get().RootCAs
	if f.Cert.Path != "" {
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return &watcher.Get().Certificates[0], nil
		}
	}
	return c
}

// BrokerConfig is [Files.Config] with a variable that can turn verification off.
// It reports whether that or any of the files is set.
func (f Files) BrokerConfig(r *config.Reader, log *zap.Logger, skipVerify string) (c *tls.Config, isSet bool) {
	c = f.Config(r, log)
	c.InsecureSkipVerify = r.Bool(skipVerify, false)
	if c.InsecureSkipVerify {
		log.Warn(skipVerify + " is on, so anyone on the network can pose as the broker")
	}
	return c, f.IsSet() || c.InsecureSkipVerify
}

// Load reads the files once.
func (f Files) Load() (*tls.Config, error) {
	c := &tls.Config{MinVersion: tls.VersionTLS12}
	if f.CA.Path != "" {
		c.RootCAs = x509.NewCertPool()
		if err := certs.AddRoots(c.RootCAs, f.CA.Path); err != nil {
			return nil, err
		}
	}
	if f.Cert.Path != "" {
		pair, err := certs.LoadPair(f.Cert.Path, f.Key.Path)
		if err != nil {
			return nil, err
		}
		c.Certificates = []tls.Certificate{*pair}
	}
	return c, nil
}

// VariableOf returns the variable whose file caused an error of [Files.Load].
func (f Files) VariableOf(err error) string {
	switch {
	case errors.Is(err, certs.ErrCAFile):
		return f.CA.Variable
	case errors.Is(err, certs.ErrKeyFile):
		return f.Key.Variable
	}
	return f.Cert.Variable
}
