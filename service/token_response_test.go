package service

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/zero/zero/config"
)

func TestATokensLifetimeIsReadFromEveryKindOfResponse(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ contentType, body string }{
		{"application/json", `{"access_token":"t","expires_in":1799.482}`},
		{"text/plain; charset=utf-8", ` {"access_token":"t","expires_in":1800}`},
		{"application/x-www-form-urlencoded", `{"access_token":"t","expires_in":"1799.482"}`},
		{"text/plain", "access_token=t&expires_in=1800"},
		{"application/x-www-form-urlencoded", "access_token=t&expires_in=1799.482"},
	} {
		t.Run(tc.contentType, func(t *testing.T) {
			issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", tc.contentType)
				_, _ = io.WriteString(w, tc.body)
			}))
			defer issuer.Close()
			host := &Host{Config: config.FromMap(nil)}
			s, err := readSettings("api", issuer.URL, []Option{WithOAuth(issuer.URL, "id", "secret")}, host)
			if err != nil {
				t.Fatal(err)
			}
			network, err := newNetwork(s, host, newTelemetry("api", host))
			if err != nil {
				t.Fatal(err)
			}
			defer network.close()
			got, err := newTokenEndpoint(s, network).fetch(t.Context())
			if err != nil || got.header != "Bearer t" || time.Until(got.expiresAt).Round(time.Minute) != 30*time.Minute {
				t.Errorf("got %+v and error %v", got, err)
			}
		})
	}
}
