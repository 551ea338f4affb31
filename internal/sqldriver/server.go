package sqldriver

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/clienttls"
)

// ServerEnvVars are the environment variables that show an intent to use a database server.
var ServerEnvVars = []string{"DB_URL", "DB_HOST", "DB_PORT", "DB_USER", "DB_PASSWORD", "DB_NAME", "DB_SSL_MODE"}

// A Server is where a database server is, and how to log in.
type Server struct {
	Host           string // or the path of a Unix socket
	Port           int
	User, Password string
	Name           string
	TLS            *tls.Config // nil for none
	Params         url.Values  // the rest of DB_URL's query, for the driver
}

// ReadServer reads DB_URL, and the separate variables for the parts that it leaves out.
func ReadServer(settings *config.Reader, log *zap.Logger, prefix string, schemes []string, defaultPort int) Server {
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
	// part takes a value from the URL's query, the URL's own place for it, or its variable.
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
	file := func(key, param string) clienttls.File {
		return clienttls.File{Variable: prefix + key, Path: part(key, param, "", text)}
	}
	s.TLS = tlsSettings{
		mode:         strings.ToLower(part("DB_SSL_MODE", "sslmode", "", text)),
		modeVariable: prefix + "DB_SSL_MODE",
		files:        clienttls.Files{CA: file("DB_TLS_CA_FILE", "sslrootcert"), Cert: file("DB_TLS_CERT_FILE", "sslcert"), Key: file("DB_TLS_KEY_FILE", "sslkey")},
	}.config(s.Host, settings, log)
	return s
}
