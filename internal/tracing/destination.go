package tracing

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/certs"
	"github.com/zero/zero/internal/setting"
)

const (
	generalPrefix = "OTEL_EXPORTER_OTLP_"
	tracesPrefix  = generalPrefix + "TRACES_"
)

// A destination is a collector and the way to talk to it.
type destination struct {
	url     string
	header  http.Header
	gzip    bool
	timeout time.Duration // for one batch, retries included; 0 is none
	tls     *tls.Config
}

// exporterKey returns the key for traces alone if that is set, else the one
// for all signals.
func exporterKey(r *setting.Reader, name string) string {
	if strings.TrimSpace(r.Secret(tracesPrefix+name)) != "" {
		return tracesPrefix + name
	}
	return generalPrefix + name
}

func readDestination(r *setting.Reader) destination {
	r.Choice(exporterKey(r, "PROTOCOL"), "http/protobuf", "http/protobuf")
	return destination{
		url:     readEndpoint(r),
		header:  readHeader(r),
		gzip:    r.Choice(exporterKey(r, "COMPRESSION"), "none", "gzip", "none") == "gzip",
		timeout: r.Millis(exporterKey(r, "TIMEOUT"), 10*time.Second, 0),
		tls:     &tls.Config{RootCAs: readRootCAs(r), Certificates: readClientCertificate(r)},
	}
}

func readEndpoint(r *setting.Reader) string {
	key := exporterKey(r, "ENDPOINT")
	endpoint, err := url.Parse(r.String(key, ""))
	if err != nil || endpoint.Hostname() == "" || endpoint.Scheme != "http" && endpoint.Scheme != "https" {
		r.Fail(key, "must be an http or https URL, such as http://localhost:4318")
		return ""
	}
	if !strings.HasPrefix(key, tracesPrefix) {
		endpoint = endpoint.JoinPath("v1/traces")
	}
	return endpoint.String()
}

func readHeader(r *setting.Reader) http.Header {
	key := exporterKey(r, "HEADERS")
	header := http.Header{}
	for name, value := range readPairs(r, key) {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			r.Fail(key, "holds a name or a value that HTTP does not allow in a header")
			break
		}
		header.Set(name, value)
	}
	return header
}

func readPairs(r *setting.Reader, key string) map[string]string {
	pairs := map[string]string{}
	for _, item := range r.List(key) {
		name, escaped, found := strings.Cut(item, "=")
		value, err := url.PathUnescape(strings.TrimSpace(escaped))
		if name = strings.TrimSpace(name); name == "" || !found || err != nil {
			r.Fail(key, "must be a comma list of name=value, with values percent-encoded")
			return nil
		}
		pairs[name] = value
	}
	return pairs
}

// readRootCAs returns nil, which stands for the system's, if none is named.
func readRootCAs(r *setting.Reader) *x509.CertPool {
	key := exporterKey(r, "CERTIFICATE")
	path := r.String(key, "")
	if path == "" {
		return nil
	}
	pool := x509.NewCertPool()
	if certs.AddRoots(pool, path) != nil {
		r.Fail(key, "must name a readable file of PEM certificates")
	}
	return pool
}

func readClientCertificate(r *setting.Reader) []tls.Certificate {
	certificateKey, privateKey := exporterKey(r, "CLIENT_CERTIFICATE"), exporterKey(r, "CLIENT_KEY")
	certificatePath, privatePath := r.String(certificateKey, ""), r.String(privateKey, "")
	if certificatePath == "" && privatePath == "" {
		return nil
	}
	pair, err := certs.LoadPair(certificatePath, privatePath)
	if err != nil {
		r.Fail(certificateKey, "and "+privateKey+" must name readable PEM files of a certificate and its key")
		return nil
	}
	return []tls.Certificate{*pair}
}
