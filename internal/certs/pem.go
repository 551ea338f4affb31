package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Each error of LoadPair and AddRoots matches the one of these that is at
// fault, so that the caller can name the setting to fix.
var (
	ErrCertFile = errors.New("certificate file")
	ErrKeyFile  = errors.New("key file")
	ErrCAFile   = errors.New("CA file")
)

// LoadPair reads a certificate chain and its private key. The two may be in
// one file.
func LoadPair(certFile, keyFile string) (*tls.Certificate, error) {
	certPEM, _, err := readCertificates(certFile)
	if err != nil {
		return nil, fileError(ErrCertFile, certFile, err)
	}
	keyPEM, err := readKey(keyFile)
	if err != nil {
		return nil, fileError(ErrKeyFile, keyFile, err)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fileError(ErrKeyFile, keyFile, fmt.Errorf("does not fit the certificate: %w", err))
	}
	return &pair, nil
}

// AddRoots adds every certificate in caFile to pool, or none of them.
func AddRoots(pool *x509.CertPool, caFile string) error {
	_, roots, err := readCertificates(caFile)
	if err != nil {
		return fileError(ErrCAFile, caFile, err)
	}
	for _, root := range roots {
		pool.AddCert(root)
	}
	return nil
}

func fileError(kind error, file string, problem error) error {
	const longestLikelyPath = 200
	if strings.Contains(file, "-----") || len(file) > longestLikelyPath {
		// Probably a file's content, perhaps a private key, in the place of its path.
		return fmt.Errorf("%w (give its path, not its content) %w", kind, problem)
	}
	return fmt.Errorf("%w %q %w", kind, file, problem)
}

func readCertificates(file string) (text []byte, found []*x509.Certificate, err error) {
	text, blocks, err := readPEM(file)
	if err != nil {
		return nil, nil, err
	}
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, nil, fmt.Errorf("has a bad certificate: %w", err)
		}
		found = append(found, certificate)
	}
	if found == nil {
		return nil, nil, errors.New("holds no PEM certificate")
	}
	return text, found, nil
}

func readKey(file string) ([]byte, error) {
	text, blocks, err := readPEM(file)
	if err != nil {
		return nil, err
	}
	for _, block := range blocks {
		if block.Type == "ENCRYPTED PRIVATE KEY" || block.Headers["DEK-Info"] != "" {
			return nil, errors.New("is encrypted: remove its passphrase")
		}
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			return text, nil
		}
	}
	return nil, errors.New("holds no PEM private key")
}

func readPEM(file string) (text []byte, blocks []*pem.Block, err error) {
	raw, err := os.ReadFile(file)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot be read: %w", errors.Unwrap(err)) // without the path
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw); err != nil {
		return nil, nil, fmt.Errorf("is not text: %w", err)
	}
	text = bytes.ReplaceAll(text, []byte("\uFEFF"), nil) // a chain joined from several files has one mark for each
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	// pem.Decode skips what it cannot read, so a truncated chain would go unnoticed.
	if bytes.Count(text, []byte("-----BEGIN")) != len(blocks) {
		return nil, nil, errors.New("has a PEM block that is cut short or damaged")
	}
	return text, blocks, nil
}
