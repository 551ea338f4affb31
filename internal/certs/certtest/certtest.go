// Package certtest makes certificate authorities and certificates for tests.
package certtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A CA is a self-signed certificate authority.
type CA struct {
	File string         // its certificate, as PEM
	Pool *x509.CertPool // trusts it alone

	pair tls.Certificate
}

// A Leaf is a certificate that serves both a server and a client.
type Leaf struct {
	CertFile, KeyFile string
	Pair              tls.Certificate
}

// NewCA makes a CA whose file is removed when the test ends.
func NewCA(t testing.TB) *CA {
	t.Helper()
	root := sign(t, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test CA " + rand.Text()},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil)
	ca := &CA{File: root.CertFile, Pool: x509.NewCertPool(), pair: root.Pair}
	ca.Pool.AddCert(root.Pair.Leaf)
	return ca
}

// Issue makes a certificate with the common name given. It is valid for hosts
// (names or IP addresses) or, with none, for localhost, 127.0.0.1 and ::1.
func (ca *CA) Issue(t testing.TB, commonName string, hosts ...string) Leaf {
	t.Helper()
	if len(hosts) == 0 {
		hosts = []string{"localhost", "127.0.0.1", "::1"}
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: commonName},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return sign(t, template, &ca.pair)
}

// Overwrite copies l's files over old's, as a renewal does.
func (l Leaf) Overwrite(t testing.TB, old Leaf) {
	t.Helper()
	for from, to := range map[string]string{l.CertFile: old.CertFile, l.KeyFile: old.KeyFile} {
		content, err := os.ReadFile(from)
		check(t, err)
		check(t, os.WriteFile(to, content, 0o600))
	}
}

// sign gives template a new key, and has issuer sign it, or that key if issuer is nil.
func sign(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) Leaf {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	// Valid on the real clock and on synctest's, which begins in 2000.
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Now().AddDate(100, 0, 0)
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, &key.PublicKey, issuer.PrivateKey)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)

	dir := t.TempDir()
	leaf := Leaf{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	check(t, os.WriteFile(leaf.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	check(t, os.WriteFile(leaf.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	leaf.Pair, err = tls.LoadX509KeyPair(leaf.CertFile, leaf.KeyFile)
	check(t, err)
	return leaf
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
