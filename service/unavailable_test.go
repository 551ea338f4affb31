package service_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

func TestWhichErrorsMeanUnavailable(t *testing.T) {
	t.Parallel()
	get := func(handler http.HandlerFunc, options ...service.Option) error {
		return newClient(t, newServer(t, handler).URL, nil, options...).Get(t.Context(), "/", new(int))
	}
	check := func(what string, err error, want bool) {
		t.Helper()
		wantText(t, err)
		wantEqual(t, what, service.IsUnavailable(fmt.Errorf("wrapped: %w", err)), want)
	}
	for status, want := range map[int]bool{404: false, 429: false, 500: false, 502: true, 503: true, 504: true} {
		check(fmt.Sprint(status), get(answer(status, "")), want)
	}
	check("no response", get(hangUp), true)
	check("a timeout", get(stall, service.WithTimeout(time.Millisecond)), true)
	check("no token", get(answerOK, service.WithOAuth(newServer(t, answer503).URL, "id", "secret")), true)
	check("a response that does not decode", get(answerOK), false)
	check("a response that is too large", get(answerOK, service.WithMaxResponseBytes(1)), false)

	limited := newClient(t, newServer(t, answerOK).URL, nil, service.WithRateLimit(1))
	must(t, limited.Get(t.Context(), "/", nil))
	check("a refusal", limited.Get(t.Context(), "/", nil), true)
	check("a bad path", limited.Get(t.Context(), "/..", nil), false)

	ctx, cancel := context.WithCancel(t.Context())
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) { cancel(); stall(w, r) })
	check("a cancellation", newClient(t, s.URL, nil).Get(ctx, "/", nil), false)
	s = newServer(t, inTurn(redirect(303, "/result"), answer503))
	check("a write that was accepted", newClient(t, s.URL, nil).Post(t.Context(), "/", nil, nil), false)
	wantEqual(t, "nil", service.IsUnavailable(nil), false)
}

func TestIdempotencyKeysMakeWritesRetried(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		seen := map[string]bool{"": true}
		for _, method := range []string{http.MethodPost, http.MethodPatch} {
			s := newServer(t, inTurn(answer503, answerOK))
			c := newClient(t, s.URL, retrying().with("IDEMPOTENCY_KEYS", "true"))
			send(t.Context(), c, request{method: method, body: "1"}).wantStatus(t, 200)
			key := s.requests()[0].Header.Get("Idempotency-Key")
			wantEqual(t, "the retry's key", s.last(t).Header.Get("Idempotency-Key"), key)
			wantEqual(t, "the key is empty or used", seen[key], false)
			seen[key] = true

			send(t.Context(), c, request{method: method, header: http.Header{"Idempotency-Key": {"own"}}})
			wantEqual(t, "the caller's key", fmt.Sprint(s.last(t).Header["Idempotency-Key"]), "[own]")
			send(t.Context(), c, request{method: http.MethodPut})
			wantEqual(t, "a PUT's key", s.last(t).Header.Get("Idempotency-Key"), "")
		}
	})
}
