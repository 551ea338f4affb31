package redact_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/zero/zero/internal/redact"
)

func TestURLKeepsOnlyTheOrigin(t *testing.T) {
	for raw, want := range map[string]string{
		"https://api.test":                       "https://api.test",
		"https://api.test/?key=s3cr3t#s3cr3t":    "https://api.test",
		"http://me:s3cr3t@[::1]:81/hooks/s3cr3t": "http://[::1]:81/…",
		"me:s3cr3t@api.test":                     "…",
		"/s3cr3t":                                "…",
		"http://api.test/%zz-s3cr3t":             "…",
	} {
		if got := redact.URL(raw); got != want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

func TestErrorCutsEveryURLInTheTree(t *testing.T) {
	get := func(host string, cause error) error {
		return &url.Error{Op: "Get", URL: "http://" + host + `/"s3cr3t"`, Err: cause}
	}
	for want, err := range map[string]error{
		`EOF`:                         io.EOF,
		`sync: Get "http://a/…": EOF`: fmt.Errorf("sync: %w", get("a", io.EOF)),
		`Get "http://a/…": Get "http://b/…": EOF`:          get("a", get("b", io.EOF)),
		"Get \"http://a/…\": EOF\nGet \"http://b/…\": EOF": errors.Join(get("a", io.EOF), get("b", io.EOF)),
	} {
		if got := redact.Error(err); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestErrorOfARealCallHoldsNoSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer server.Close()
	_, err := server.Client().Get(strings.Replace(server.URL, "//", "//me:s3cr3t@", 1) + "/s3cr3t?key=s3cr3t")
	if got := redact.Error(err); strings.Contains(got, "s3cr3t") || !strings.Contains(got, server.URL) {
		t.Errorf("got %s", got)
	}
}

func TestOnlyTheURLOfAURLErrorIsCutFromText(t *testing.T) {
	for text, want := range map[string]string{
		`a: Get "http://u:p@b/x?q": EOF; Post "https://c?q": EOF`: `a: Get "http://b/…": EOF; Post "https://c": EOF`,
		`parse "postgres://u:p w@db": invalid userinfo`:           `parse "…": invalid userinfo`,
		`{"error":"Get \"http://b/x?q=\\\"\": EOF"}`:              `{"error":"Get \"http://b/…\": EOF"}`,
		`{"a":"Get \"http://b/x","b":"\": "}`:                     `{"a":"Get \"http://b/x","b":"\": "}`,
		`listening on "http://b/x": ok`:                           `listening on "http://b/x": ok`,
	} {
		if got := redact.Text(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAParameterIsSecretByTheEndOfItsName(t *testing.T) {
	for pattern, want := range map[string]bool{
		"/reset/{token}": true, "/{id}/{hookSecret:[a-z]+}": true, "/{api_key}/x": true,
		"/tokens/{id}": false, "/{tokenID}": false, "/{key}": false, "/{kind:token}": false,
	} {
		if redact.HasSecretParam(pattern) != want {
			t.Errorf("%s: want %t", pattern, want)
		}
	}
}
