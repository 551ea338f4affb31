package sqldriver

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/certs"
)

// ServerKeys are the keys that show an intent to use a database server.
var ServerKeys = []string{"DB_URL", "DB_HOST", "DB_PORT", "DB_USER", "DB_PASSWORD", "DB_NAME", "DB_SSL_MODE"}

// A Server is where a database server is, and how to log in.
type Server struct {
	Host           string // or the path of a Unix socket
	Port           int
	User, Password string
	Name           string
	TLS            *tls.Config // nil for none
	Params         url.Values  // the rest of DB_URL's query, for the driver
}

// ReadServer reads DB_URL, and the separate keys for the parts that it leaves out.
func ReadServer(settings *config.Reader, prefix string, schemes []string, defaultPort int) Server {
	address := &url.URL{}
	if raw := strings.TrimSpace(settings.Secret(prefix + "DB_URL")); raw != "" {
		// An @ after the host is the end of a password that was not escaped.
		if parsed, err := url.Parse(raw); err == nil && slices.Contains(schemes, parsed.Scheme) && parsed.Opaque == "" && !strings.Contains(parsed.Path+parsed.Fragment, "@") {
			address = parsed
		} else {
			settings.Fail(prefix+"DB_URL", "must be a URL that starts with "+schemes[0]+"://, with special characters escaped")
		}
	}
	s := Server{Params: address.Query()}
	// part takes a value from the URL's query, the URL's own place for it, or its key.
	part := func(key, param, inURL string, read func(key string) string) string {
		inURL = cmp.Or(s.Params.Get(param), inURL)
		s.Params.Del(param)
		value := read(prefix + key)
		if value != "" && inURL != "" && value != inURL {
			settings.Fail(prefix+key, "must not contradict "+prefix+"DB_URL")
		}
		return cmp.Or(value, inURL)
	}
	text := func(key string) string { return settings.String(key, "") }

	password, _ := address.User.Password()
	s.Host = cmp.Or(part("DB_HOST", "host", address.Hostname(), text), "localhost")
	if strings.Contains(s.Host, ",") {
		settings.Fail(prefix+"DB_HOST", "must be one host")
	}
	s.User = part("DB_USER", "user", address.User.Username(), text)
	s.Password = part("DB_PASSWORD", "password", password, settings.Secret)
	s.Name = part("DB_NAME", "dbname", strings.TrimPrefix(address.Path, "/"), text)
	port, err := strconv.ParseUint(cmp.Or(part("DB_PORT", "port", address.Port(), text), strconv.Itoa(defaultPort)), 10, 16)
	if err != nil || port == 0 {
		settings.Fail(prefix+"DB_PORT", "must be a whole number from 1 to 65535")
	}
	s.Port = int(port)
	if s.User == "" {
		settings.Fail(prefix+"DB_USER", "must be set")
	}
	if s.Name == "" {
		settings.Fail(prefix+"DB_NAME", "must be set")
	}
	s.TLS = tlsSettings{
		mode:     strings.ToLower(part("DB_SSL_MODE", "sslmode", "", text)),
		caFile:   part("DB_TLS_CA_CERT_FILE", "sslrootcert", "", text),
		certFile: part("DB_TLS_CERT_FILE", "sslcert", "", text),
		keyFile:  part("DB_TLS_KEY_FILE", "sslkey", "", text),
	}.config(s.Host, func(key, problem string) { settings.Fail(prefix+key, problem) })
	return s
}

type tlsSettings struct{ mode, caFile, certFile, keyFile string }

func (t tlsSettings) config(host string, fail func(key, problem string)) *tls.Config {
	if t.mode == "disable" || t == (tlsSettings{}) && isLocal(host) {
		return nil
	}
	c := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	if t.caFile != "" {
		c.RootCAs = x509.NewCertPool()
		if err := certs.AddRoots(c.RootCAs, t.caFile); err != nil {
			fail("DB_TLS_CA_CERT_FILE", "cannot be used: "+err.Error())
		}
	}
	if t.certFile != "" || t.keyFile != "" {
		// Each connection reads the pair, and so finds a renewed one.
		c.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return certs.LoadPair(t.certFile, t.keyFile)
		}
		if _, err := c.GetClientCertificate(nil); err != nil {
			fail("DB_TLS_CERT_FILE", "and its key file cannot be used: "+err.Error())
		}
	}
	switch t.mode {
	case "", "require", "verify-full":
	case "verify-ca":
		if t.caFile == "" { // anyone can get a certificate from a public authority
			fail("DB_TLS_CA_CERT_FILE", "must be set for verify-ca")
		}
		c.InsecureSkipVerify = true
		c.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, c.RootCAs) }
	case "skip-verify":
		c.InsecureSkipVerify = true
	default:
		fail("DB_SSL_MODE", "must be one of disable, require, verify-full, verify-ca, skip-verify")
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
