// Package peer is what the servers that zero is measured against have in common.
package peer

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

const (
	// Timeout bounds a call, as zero's default does.
	Timeout = 10 * time.Second
	// PoolSize is more than any workload's connections, so none is dialled twice.
	PoolSize = 2048
)

// Settings come from the same variables that configure zero.
type Settings struct {
	Addr, BaseURL, APIKey, StaticDir string
	Document                         string // the downstream path to fetch
	ExtraRoutes                      int
	TLS                              *tls.Config
}

// ReadSettings reads the environment, and exits if it is wrong.
func ReadSettings() Settings {
	s := Settings{
		Addr:      net.JoinHostPort(os.Getenv("HTTP_HOST"), os.Getenv("HTTP_PORT")),
		BaseURL:   os.Getenv("SERVICE_URL"),
		APIKey:    os.Getenv("SERVICE_KEYS_API_KEY"),
		StaticDir: os.Getenv("STATIC_DIR"),
		Document:  os.Getenv("DOCUMENT"),
		TLS:       &tls.Config{RootCAs: x509.NewCertPool()},
	}
	s.ExtraRoutes, _ = strconv.Atoi(os.Getenv("EXTRA_ROUTES")) // unset is none
	if file := os.Getenv("SERVICE_KEYS_TLS_CA_FILE"); file != "" {
		certificate, err := os.ReadFile(file)
		if err != nil {
			log.Fatal(err)
		}
		s.TLS.RootCAs.AppendCertsFromPEM(certificate)
	}
	return s
}

// Transport returns a tuned net/http transport, with OAuth if that is set.
func (s Settings) Transport() http.RoundTripper {
	transport := &http.Transport{MaxIdleConnsPerHost: PoolSize, TLSClientConfig: s.TLS, ForceAttemptHTTP2: true}
	credentials := clientcredentials.Config{
		TokenURL:     os.Getenv("SERVICE_KEYS_OAUTH_TOKEN_URL"),
		ClientID:     os.Getenv("SERVICE_KEYS_OAUTH_CLIENT_ID"),
		ClientSecret: os.Getenv("SERVICE_KEYS_OAUTH_CLIENT_SECRET"),
	}
	if credentials.TokenURL == "" {
		return transport
	}
	return &oauth2.Transport{Source: credentials.TokenSource(context.Background()), Base: transport}
}
