package service_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/service"
)

// asUser returns the context of a request with that Authorization.
func asUser(t testing.TB, authorization string) context.Context {
	scope := new(correlation.Scope)
	scope.Adopt(http.Header{"Authorization": {authorization}})
	return context.WithValue(t.Context(), correlation.Key{}, scope)
}

func tokenFile(t testing.TB, content string) string {
	file := filepath.Join(t.TempDir(), "token")
	must(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

// signWith adds to the header and the query, which would pile up if an attempt kept them.
func signWith(secret string) func(*http.Request) error {
	return func(r *http.Request) error {
		body, err := r.GetBody()
		if err != nil {
			return err
		}
		defer body.Close()
		content, err := io.ReadAll(body)
		r.Header.Add("X-Signature", fmt.Sprint(secret, " ", len(content), " ", r.ContentLength, " ", r.Header.Get("X-Api-Key")))
		r.URL.RawQuery += "&sig=" + secret
		return err
	}
}

func TestEachSecretGoesToTheServiceAndNoOtherOrigin(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, tc := range []struct {
			settings     keys
			option       service.Option
			header, want string
		}{
			{keys{"API_KEY": marker, "API_KEY_HEADER": "PRIVATE-TOKEN"}, service.Option{}, "Private-Token", marker},
			{keys{"API_KEY": marker}, service.WithAPIKeyHeader("Authorization"), "Authorization", marker},
			{keys{"HEADERS": "A=1, X-Key = a%2C=" + marker}, service.Option{}, "X-Key", "a,=" + marker},
			{nil, service.WithHeaders(map[string]string{"Accept": "a, 5% " + marker}), "Accept", "a, 5% " + marker},
			{keys{"BEARER_TOKEN": marker}, service.Option{}, "Authorization", "Bearer " + marker},
			{keys{"BEARER_TOKEN": "old"}, service.WithBearerTokenFile(tokenFile(t, marker+"\n")), "Authorization", "Bearer " + marker},
			{keys{"AUTH_MODE": "forward"}, service.Option{}, "Authorization", "User " + marker},
			{nil, service.WithSigner(signWith(marker)), "X-Signature", marker + " 0 0"},
		} {
			other := newServer(t, answerOK)
			s := newServer(t, inTurn(redirect(307, "/next"), redirect(307, other.URL), answerOK))
			c := newClient(t, s.URL, tc.settings, tc.option)
			send(asUser(t, "User "+marker), c, request{}).wantStatus(t, 200)
			wantEqual(t, tc.header, strings.Join(s.last(t).Header[tc.header], "|"), tc.want)
			must(t, c.probe(t))
			wantNoMarker(t, other.last(t), s.last(t), c.logs())
		}
	})
}

func TestACallsHeaderOverridesAFixedOne(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answerOK)
		send(t.Context(), newClient(t, s.URL, keys{"HEADERS": "x-version=1,user-agent=shop"}), request{header: http.Header{"X-Version": {"2"}}})
		wantEqual(t, "the headers", fmt.Sprint(s.last(t).Header["X-Version"], s.last(t).Header["User-Agent"]), "[2] [shop]")
	})
}

func TestForwardingNeedsAUserButAProbeDoesNot(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answerOK)
		c := newClient(t, s.URL, keys{"HEALTH_PATH": "/ping"}, service.WithForwardedAuth())
		send(t.Context(), c, request{}).wantError(t, service.ErrNoAuthorization)
		s.wantCount(t, 0)
		check, _ := c.HealthCheck()
		must(t, check(asUser(t, marker)))
		wantNoMarker(t, s.last(t))
	})
}

func TestARenewedTokenFileIsUsedAndMissesTheCache(t *testing.T) {
	t.Parallel()
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) { fresh(r.Header.Get("Authorization"))(w, r) })
	file := tokenFile(t, "one")
	c := cachingClient(t, s, service.WithBearerTokenFile(file))
	wantEqual(t, "the first token", c.text(t.Context(), t, "/"), "Bearer one")
	must(t, os.WriteFile(file, []byte("two"), 0o600))
	waitUntil(t, "the new token is sent", func() bool { return c.text(t.Context(), t, "/") == "Bearer two" })
}

func TestOAuthParamsReachTheTokenEndpoint(t *testing.T) {
	t.Parallel()
	issuer := newServer(t, issueTokens("3600"))
	c := newClient(t, newServer(t, answerOK).URL, nil, oauthAt(issuer), service.WithOAuthAudience("aud"), service.WithOAuthParams(url.Values{"resource": {"https://a/?b&c", "d"}}))
	must(t, c.Get(t.Context(), "/", nil))
	form, err := url.ParseQuery(issuer.last(t).Body)
	must(t, err)
	wantEqual(t, "the form", fmt.Sprint(form["resource"], form["audience"]), "[https://a/?b&c d] [aud]")
}

func TestTheSignerRunsLastOnEachAttempt(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, size := range []int{5, 100_000} {
			s, body := newServer(t, inTurn(answer503, answerOK)), strings.Repeat("1", size)
			c := newClient(t, s.URL, retrying(), service.WithAPIKey("key"), service.WithSigner(signWith("k")))
			send(t.Context(), c, request{method: http.MethodPut, path: "/?a=1", body: body}).wantStatus(t, 200)
			s.wantCount(t, 2)
			for _, r := range s.requests() {
				wantEqual(t, "the request", fmt.Sprint(r.Target, r.Header["X-Signature"], r.Body == body), fmt.Sprintf("/?a=1&sig=k[k %d %[1]d key] true", size))
			}
		}
	})
}

func TestNothingIsSentIfSigningFails(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	for says, sign := range map[string]func(*http.Request) error{
		"no key":            func(*http.Request) error { return errors.New("no key") },
		"scheme or host":    func(r *http.Request) error { r.URL.Host = "127.0.0.1:1"; return nil },
		"control character": func(r *http.Request) error { r.Header.Set("A", "1\r\nB: 2"); return nil },
		"only once":         signWith("k"),
	} {
		_, err := newClient(t, s.URL, retrying(), service.WithSigner(sign)).Do(t.Context(), http.MethodPut, "/", io.MultiReader(strings.NewReader("1")))
		wantText(t, err, "signing", says)
	}
	s.wantCount(t, 0)
}

func TestALaterOptionOverridesAnEarlierOne(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c := newClient(t, s.URL, nil, service.WithMaxRetries(1), service.WithAPIKey(marker), service.WithSigner(signWith(marker)), service.WithBearerTokenFile("missing"),
		service.WithMaxRetries(2), service.WithSigner(nil), service.WithBearerToken("last"))
	must(t, c.Get(t.Context(), "/", nil))
	wantEqual(t, "the settings", c.inEffect(t, "MAX_RETRIES", "AUTH_MODE")+" "+s.last(t).Header.Get("Authorization"), "2 bearer Bearer last")
	wantNoMarker(t, s.last(t))
}

func TestABadCredentialOrHeaderIsRefusedAndNotQuoted(t *testing.T) {
	t.Parallel()
	for says, settings := range map[string]keys{
		"HEADERS must be a comma list":     {"HEADERS": "X-Key: " + marker},
		"which item 2 is not":              {"HEADERS": "A=1,B=%0A" + marker},
		"the header that the auth mode":    {"HEADERS": "authorization=" + marker, "AUTH_MODE": "forward"},
		"must differ between requests":     {"HEADERS": "Idempotency-Key=" + marker},
		"twice":                            {"HEADERS": "A=1,a=" + marker},
		"API_KEY_HEADER must be":           {"API_KEY": marker, "API_KEY_HEADER": "a b"},
		"BEARER_TOKEN must be set":         {"AUTH_MODE": "bearer"},
		"the token alone":                  {"BEARER_TOKEN": "Bearer " + marker},
		"together with":                    {"BEARER_TOKEN": marker, "BEARER_TOKEN_FILE": marker},
		"BEARER_TOKEN_FILE: the file cann": {"BEARER_TOKEN_FILE": marker},
		"must hold one token":              {"BEARER_TOKEN_FILE": tokenFile(t, marker+"\n"+marker)},
		"OAUTH_PARAMS must be":             {"OAUTH_PARAMS": "%" + marker},
		"OAUTH_PARAMS cannot hold":         {"OAUTH_PARAMS": "client_secret=" + marker},
	} {
		_, err := newHost(t, service.Host{Config: settings.config()}).Add("api", unused)
		wantText(t, err, says)
		wantNoMarker(t, err)
	}
}

func TestASecretParamShowsAsItsTemplate(t *testing.T) {
	t.Parallel()
	for _, handler := range []http.HandlerFunc{hangUp, answer503, inTurn(redirect(307, "/v1/moved/"+marker), answer503)} {
		s := newServer(t, handler)
		tracer, recorder := newTracer()
		c := newHost(t, service.Host{Tracer: tracer}).client(t, "api", s.URL+"/v1")
		for _, path := range []string{"/reset/{resetToken}", s.URL + "/v1/reset/{resetToken...}"} {
			err := c.Get(t.Context(), path, nil, service.Param("resetToken", marker))
			wantText(t, err, "/…/reset/{resetToken")
			wantNoMarker(t, err, c.logs())
		}
		for _, span := range recorder.Ended() {
			wantNoMarker(t, span.Attributes(), span.Status())
		}
		wantEqual(t, "the target", s.requests()[0].Target, "/v1/reset/"+marker)
		wantText(t, c.Get(t.Context(), "/users/{id}", nil, service.Param("id", "7")), "/users/7")
	}
}
