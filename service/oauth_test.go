package service_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

// issueTokens grants t1, t2 and so on. An empty expiresIn is left out.
func issueTokens(expiresIn string) http.HandlerFunc {
	if expiresIn != "" {
		expiresIn = `,"expires_in":` + expiresIn
	}
	var issued atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		answer(200, fmt.Sprintf(`{"access_token":"t%d"%s}`, issued.Add(1), expiresIn), "Content-Type", "application/json")(w, r)
	}
}

func oauthAt(issuer *server) service.Option {
	return service.WithOAuth(issuer.URL+"/token", "svc", marker)
}

// refuseFirstToken answers t1 with refusal, and any other token with 200.
func refuseFirstToken(refusal http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer t1" {
			refusal(w, r)
		} else {
			answerOK(w, r)
		}
	}
}

func (s *server) lastToken(t testing.TB) string {
	return strings.TrimPrefix(s.last(t).Header.Get("Authorization"), "Bearer ")
}

// bodyStyleOnly refuses client credentials in the header.
func bodyStyleOnly(issue http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("client_secret") == marker && r.Header.Get("Authorization") == "" {
			issue(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

func TestConcurrentCallsShareOneTokenFetch(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for fetches, issue := range map[int]http.HandlerFunc{1: issueTokens("3600"), 2: bodyStyleOnly(issueTokens("3600"))} {
			issuer, s := newServer(t, issue), newServer(t, answerOK)
			c := newClient(t, s.URL, nil, oauthAt(issuer))
			together(100, func(int) { send(t.Context(), c, request{}).wantStatus(t, 200) })()
			issuer.wantCount(t, fetches)
			wantEqual(t, "the token", s.lastToken(t), "t1")
		}
	})
}

func TestTheStyleThatWorksIsKeptAndAPinnedOneIsTheOnlyOne(t *testing.T) {
	t.Parallel()
	for style, tc := range map[string]struct {
		fetches int
		err     error
	}{"": {3, nil}, "body": {2, nil}, "HEADER": {1, service.ErrToken}} {
		issuer := newServer(t, bodyStyleOnly(issueTokens("3600")))
		c := newClient(t, newServer(t, refuseFirstToken(answer(401, ""))).URL, keys{"OAUTH_AUTH_STYLE": style}, oauthAt(issuer))
		if err := c.Get(t.Context(), "/", nil); !errors.Is(err, tc.err) {
			t.Errorf("style %q: got %v, want %v", style, err, tc.err)
		}
		issuer.wantCount(t, tc.fetches)
	}
}

func TestATokenFetchOutlivesTheCallersThatLeave(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		gate := make(chan struct{})
		issuer, s := newServer(t, after(gate, issueTokens("3600"))), newServer(t, answerOK)
		c := newClient(t, s.URL, keys{"CB_FAILURE_THRESHOLD": "1"}, oauthAt(issuer))
		cancelOnArrival(t, issuer, c, send)
		wait := together(5, func(int) { send(t.Context(), c, request{}).wantStatus(t, 200) })
		send(within(t, 30*time.Millisecond), c, request{}).wantError(t, context.DeadlineExceeded)
		close(gate)
		wait()
		issuer.wantCount(t, 1)
		c.wantBreaker(t, "closed", 0)
	})
}

func TestMany401sForOneTokenCauseOneRefresh(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		gate := make(chan struct{})
		issuer, s := newServer(t, issueTokens("3600")), newServer(t, refuseFirstToken(after(gate, answer(401, ""))))
		c := newClient(t, s.URL, nil, oauthAt(issuer))
		wait := holdCalls(t, s, c, send, 100, 200)
		for range 50 {
			gate <- struct{}{}
		}
		waitUntil(t, "half are replayed", func() bool { return s.count() == 150 })
		time.Sleep(time.Second) // so that it is not the pause between refreshes that saves the new token
		close(gate)
		wait()
		issuer.wantCount(t, 2)
		s.wantCount(t, 200)
		wantEqual(t, "the token", s.lastToken(t), "t2")
	})
}

func TestAnAPIThatRefusesEveryTokenGetsOneReplayPerCall(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		issuer, s := newServer(t, issueTokens("3600")), newServer(t, answer(401, "no"))
		c := newClient(t, s.URL, retrying(), oauthAt(issuer))
		start := time.Now()
		for range 50 {
			got := send(t.Context(), c, post)
			got.wantStatus(t, 401)
			wantEqual(t, "the body", got.body, "no")
		}
		s.wantCount(t, 100)
		if most := 2 + int(time.Since(start)/time.Second); issuer.count() < 2 || issuer.count() > most {
			t.Errorf("%d token requests, want 2 to %d", issuer.count(), most)
		}
	})
}

func TestRetriesDoNotEarnAnotherReplay(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(answer(401, ""), answer503, answer(401, ""), answerOK))
		send(t.Context(), newClient(t, s.URL, retrying(), oauthAt(newServer(t, issueTokens("3600")))), request{}).wantStatus(t, 401)
		s.wantCount(t, 3)
	})
}

func TestA401IsFinalWithoutOAuth(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answer(401, ""))
		send(t.Context(), newClient(t, s.URL, retrying(), service.WithAPIKey("k")), request{}).wantStatus(t, 401)
		s.wantCount(t, 1)
	})
}

func TestAnExpiredTokenServesWhileTheIssuerIsDown(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		failing, hung := newServer(t, inTurn(issueTokens("1"), answer503)), newServer(t, inTurn(issueTokens("1"), stall))
		s := newServer(t, answerOK)
		c, waiting := newClient(t, s.URL, keys{"CB_MODE": "transport", "CB_COOLDOWN_MS": "600000"}, oauthAt(failing)), newClient(t, s.URL, keys{"TIMEOUT_MS": "600000"}, oauthAt(hung))
		callBoth := func() {
			for _, each := range []client{c, waiting} {
				send(within(t, longWait), each, request{}).wantStatus(t, 200)
				wantEqual(t, "the token", s.lastToken(t), "t1")
			}
		}
		callBoth()
		time.Sleep(time.Second) // the shortest life that a token can have
		waitUntil(t, "the token breaker trips", func() bool {
			callBoth()
			return c.metric(t, "app_circuit_open_total") > 0
		})
		callBoth()
		c.wantBreaker(t, "closed", 1)
		failing.wantCount(t, 1+5)
		wantEqual(t, "failed fetches", c.metric(t, "app_http_service_token_fetches_total", "result=failure"), 5)
		wantEqual(t, "stale tokens sent", c.metric(t, "app_http_service_stale_token_total"), float64(s.count()/2-1))
	})
}

func TestATokenIsRefreshedWithoutMakingCallersWait(t *testing.T) {
	t.Parallel()
	gate, lasting := make(chan struct{}), answer(200, `{"access_token":"t2"}`, "Content-Type", "application/json")
	issuer, s := newServer(t, inTurn(issueTokens("2"), after(gate, lasting))), newServer(t, answerOK)
	c := newClient(t, s.URL, nil, oauthAt(issuer))
	carries := func(token string) bool {
		must(t, c.Get(t.Context(), "/", nil))
		return s.lastToken(t) == token
	}
	waitUntil(t, "a refresh begins", func() bool { return carries("t1") && issuer.count() == 2 })
	wantEqual(t, "a call during the refresh has the old token", carries("t1"), true)
	close(gate)
	waitUntil(t, "the new token is used", func() bool { return carries("t2") })
}

func TestEveryFormOfExpiresInIsCached(t *testing.T) {
	t.Parallel()
	for _, expiresIn := range []string{"60", "", `"3600"`, "0", "null", "99999999999999", "1799.482", `"1799.482"`, "3.6e3", "1e30", `""`} {
		issuer := newServer(t, issueTokens(expiresIn))
		c := newClient(t, newServer(t, answerOK).URL, nil, oauthAt(issuer))
		for range 3 {
			must(t, c.Get(t.Context(), "/", nil))
		}
		wantEqual(t, "fetches with expires_in "+expiresIn, issuer.count(), 1)
	}
}

func TestWithNoTokenTheErrorIsErrTokenAndHoldsNoSecret(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		echo := func(status int) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				dump, _ := httputil.DumpRequest(r, true)
				answer(status, fmt.Sprintf(`{"error":%q,"error_description":%[1]q}`, dump), "Content-Type", "application/json")(w, r)
			}
		}
		s := newServer(t, answerOK)
		for says, issue := range map[string]http.HandlerFunc{
			"status 400": echo(400), "status 404": echo(404), "status 200": echo(200), "EOF": hangUp,
			"status 307":        answer(307, "", "Location", s.URL),
			"(invalid_client)":  answer(401, `{"error":"invalid_client"}`, "Content-Type", "application/json"),
			"access_token":      answer(200, "<html>"+marker),
			"control character": answer(200, `{"access_token":"a\r\nb"}`, "Content-Type", "application/json"),
		} {
			c := newClient(t, s.URL, retrying().with("OAUTH_AUTH_STYLE", "body"), oauthAt(newServer(t, issue)))
			got := send(t.Context(), c, request{})
			got.wantError(t, service.ErrToken)
			wantText(t, got.err, says)
			wantEqual(t, "matches ErrEntityNotFound", errors.Is(got.err, service.ErrEntityNotFound), false)
			wantNoMarker(t, got.err, c.logs())
		}
		s.wantCount(t, 0)
	})
}

func TestAFailedFetchIsNoFailureOfTheService(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		issuer := newServer(t, inTurn(answer503, issueTokens("3600")))
		c := newClient(t, newServer(t, answerOK).URL, sensitiveBreaker(), oauthAt(issuer))
		send(t.Context(), c, request{}).wantError(t, service.ErrToken)
		c.wantBreaker(t, "closed", 1) // the trip is the token breaker's
		waitUntil(t, "the token breaker lets a fetch through", func() bool { return send(t.Context(), c, request{}).err == nil })
	})
}

func TestCloseEndsAFetchAndLaterCallsFail(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		issuer := newServer(t, stall)
		c := newClient(t, newServer(t, answerOK).URL, keys{"TIMEOUT_MS": "600000"}, oauthAt(issuer))
		wait := together(1, func(int) { send(t.Context(), c, request{}).wantError(t, service.ErrToken) })
		waitUntil(t, "the fetch begins", func() bool { return issuer.count() == 1 })
		c.Close()
		wait()
		wantText(t, send(t.Context(), c, request{}).err, "the client is closed")
	})
}

func TestScopeAndAudienceOptionsReachTheTokenEndpoint(t *testing.T) {
	t.Parallel()
	tokens := newServer(t, answer(200, `{"access_token":"granted"}`, "Content-Type", "application/json"))
	c := newClient(t, newServer(t, answerOK).URL, keys{"OAUTH_AUDIENCE": "overridden"},
		service.WithOAuth(tokens.URL, "id", "secret"), service.WithOAuthScope("read", "write"), service.WithOAuthAudience("orders"))
	must(t, c.Get(t.Context(), "/", nil))
	wantEqual(t, "the form", tokens.last(t).Body, "audience=orders&grant_type=client_credentials&scope=read+write")
}
