package service_test

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

func TestASignatureInThePathReachesNoErrorOrSpan(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, hangUp)
		for _, value := range []string{"valid", "not\nvalid"} {
			tracer, spans := newTracer()
			c := newHost(t, service.Host{Tracer: tracer}).client(t, "api", s.URL, service.WithSigner(func(r *http.Request) error {
				r.URL.Path = "/" + marker + r.URL.Path
				r.Header.Set("X-Signature", value)
				return nil
			}))
			err := send(t.Context(), c, request{path: "/items"}).err
			failure, ok := errors.AsType[*service.Error](err)
			if !ok {
				t.Fatalf("got %v, want a *service.Error", err)
			}
			wantEqual(t, "the URL", failure.URL, s.URL+"/items")
			wantNoMarker(t, err, c.logs(), spans.Ended()[0].Status())
		}
		wantEqual(t, "what was sent", s.last(t).Target, "/"+marker+"/items")
	})
}

// A hedged attempt has its own goroutine, where a panic would end the program.
func TestASignerThatPanicsFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c := newClient(t, s.URL, nil, service.WithHedgeAfter(time.Minute), service.WithSigner(func(*http.Request) error { panic("no key") }))
	wantText(t, c.Get(t.Context(), "/", nil), "signing the request: panic: no key")
	wantEqual(t, "the stack is logged", c.lines(t, "panic: no key")[0]["stack"] != nil, true)
	s.wantCount(t, 0)
}

func TestASignersOwnCallIsNotTakenForTheServicesAnswer(t *testing.T) {
	t.Parallel()
	vault := newClient(t, newServer(t, answer(404, "")).URL, nil)
	c := newClient(t, newServer(t, answerOK).URL, nil, service.WithSigner(func(r *http.Request) error { return vault.Get(r.Context(), "/key", nil) }))
	err := c.Get(t.Context(), "/users/1", nil)
	wantText(t, err, "signing the request", "status 404")
	_, isStatus := errors.AsType[*service.StatusError](err)
	wantEqual(t, "it is a status error", isStatus || errors.Is(err, service.ErrEntityNotFound), false)
}

func TestASignersOutageIsAnOutageAndItsErrorStillMatches(t *testing.T) {
	t.Parallel()
	errNoKey := errors.New("no key")
	vault := newClient(t, newServer(t, answer503).URL, nil)
	c := newClient(t, newServer(t, answerOK).URL, nil, service.WithSigner(func(r *http.Request) error {
		return errors.Join(errNoKey, vault.Get(r.Context(), "/key", nil))
	}))
	err := c.Get(t.Context(), "/", nil)
	wantEqual(t, "it is unavailable", service.IsUnavailable(err), true)
	wantEqual(t, "it is the signer's error", errors.Is(err, errNoKey), true)
}

func TestARequestThatASignerKeptStillHasItsOwnBody(t *testing.T) {
	t.Parallel()
	var kept []*http.Request
	c := newClient(t, newServer(t, answerOK).URL, nil, service.WithSigner(func(r *http.Request) error { kept = append(kept, r); return nil }))
	for n := range 10 {
		must(t, c.Post(t.Context(), "/", n, nil))
	}
	for n, r := range kept {
		body, err := r.GetBody()
		must(t, err)
		text, err := io.ReadAll(body)
		must(t, err)
		wantEqual(t, "the body", string(text), strconv.Itoa(n))
	}
}
