package service_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/service"
)

// retrying is three quick retries with the breaker off.
func retrying() keys {
	return keys{"MAX_RETRIES": "3", "RETRY_BASE_MS": "1", "CB_FAILURE_THRESHOLD": "0"}
}

func (k keys) with(key, value string) keys {
	k[key] = value
	return k
}

var post = request{method: http.MethodPost, body: `{"amount":5}`}

func TestAWriteIsRepeatedOnlyWithAKeyOrTheOptIn(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, method := range []string{http.MethodPost, http.MethodPatch} {
			for failure, handler := range map[string]http.HandlerFunc{"503": answer503, "cut off": hangUp, "429": answer(429, "", "Retry-After", "0")} {
				for _, tc := range []struct {
					key, optIn string
					deliveries int
				}{{"", "false", 1}, {" ", "false", 1}, {"k1", "false", 4}, {"", "true", 4}} {
					s := newServer(t, handler)
					c := newClient(t, s.URL, retrying().with("RETRY_NON_IDEMPOTENT", tc.optIn))
					send(t.Context(), c, request{method: method, body: post.body, header: http.Header{"Idempotency-Key": {tc.key}}})
					wantEqual(t, fmt.Sprintf("deliveries of %s, %s, %+v", method, failure, tc), s.count(), tc.deliveries)
					wantEqual(t, "the last body", s.last(t).Body, post.body)
				}
			}
		}
	})
}

func TestAnEmptyIdempotencyKeyDoesNotResendOnAReusedConnection(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
			for _, body := range []string{post.body, largeJSON} { // each takes its own transport
				s := newServer(t, inTurn(answerOK, hangUp))
				withFakeClock(t, func(t *testing.T) { // http.Transport drops a connection after a stall of 50 ms
					c := newClient(t, s.URL, retrying().with("RETRY_BASE_MS", "0"))
					charge := request{method: http.MethodPost, body: body, header: http.Header{name: {""}}}
					send(t.Context(), c, charge).wantStatus(t, 200)
					send(t.Context(), c, charge).wantError(t)
				})
				s.wantCount(t, 2)
				wantEqual(t, "connections", s.conns.Load(), 1)
			}
		}
	})
}

func TestAPostThatNeverLeftIsRetried(t *testing.T) {
	run := func(t *testing.T, send func(client) outcome) {
		address := testport.Address(t)
		c := newClient(t, "http://"+address, retrying().with("MAX_RETRIES", "20").with("RETRY_BASE_MS", "50"))
		wait := together(1, func(int) { send(c).wantStatus(t, 200) })
		waitUntil(t, "an attempt is refused", func() bool { return len(c.lines(t, "call")) > 0 })

		s := unstartedServer(t, answerOK)
		must(t, s.Listener.Close())
		listener, err := net.Listen("tcp", address)
		must(t, err)
		s.Listener = listener
		s.Start()
		wait()
		s.wantCount(t, 1)
		wantEqual(t, "the body", s.last(t).Body, post.body)
	}
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		run(t, func(c client) outcome { return send(t.Context(), c, post) })
	})
	run(t, func(c client) outcome { return outcomeOf(c.Do(t.Context(), http.MethodPost, "/", oneShot(post.body))) })
}

// largeJSON is 64 KiB in which no two parts are alike.
var largeJSON = func() string {
	text := []byte("[0")
	for i := 1; len(text) < 64<<10; i++ {
		text = strconv.AppendInt(append(text, ','), int64(i), 10)
	}
	return string(text) + "]"
}()

// oneShot is a body that cannot be rewound.
func oneShot(text string) io.Reader { return io.MultiReader(strings.NewReader(text)) }

func TestARepeatedPutCarriesTheSameBytes(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, status := range []int{503, 401} {
			s := newServer(t, inTurn(answer(status, ""), answerOK))
			c := newClient(t, s.URL, retrying(), oauthAt(newServer(t, issueTokens("3600"))))
			send(t.Context(), c, request{method: http.MethodPut, body: largeJSON}).wantStatus(t, 200)
			s.wantCount(t, 2)
			for _, got := range s.requests() {
				wantEqual(t, "the body", got.Body, largeJSON)
			}
		}
	})
}

func TestAStreamThatCannotBeRewoundIsSentOnce(t *testing.T) {
	t.Parallel()
	for _, status := range []int{503, 401, 307} {
		s := newServer(t, answer(status, "why", "Location", "/again"))
		c := newClient(t, s.URL, retrying(), oauthAt(newServer(t, issueTokens("3600"))))
		made, err := http.NewRequestWithContext(t.Context(), http.MethodPut, s.URL, oneShot(largeJSON))
		must(t, err)
		for _, got := range []outcome{outcomeOf(c.Do(t.Context(), http.MethodPut, "/", oneShot(largeJSON))), outcomeOf(c.HTTPClient().Do(made))} {
			got.wantStatus(t, status)
			wantEqual(t, "the response", got.body, "why")
		}
		s.wantCount(t, 2)
		wantEqual(t, "the body", s.last(t).Body, largeJSON)
	}
}

func TestRetriesSideBySideKeepTheirOwnBodies(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		var seen sync.Map
		s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
			if _, again := seen.LoadOrStore(r.Header.Get("Id"), true); !again {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_, _ = io.Copy(w, r.Body)
		})
		c := newClient(t, s.URL, retrying())
		together(200, func(i int) {
			id := strconv.Itoa(i)
			got := send(t.Context(), c, request{method: http.MethodPut, body: id, header: http.Header{"Id": {id}}})
			got.wantStatus(t, 200)
			wantEqual(t, "the echo", got.body, id)
		})()
		s.wantCount(t, 400)
		for _, got := range s.requests() {
			wantEqual(t, "the body", got.Body, got.Header.Get("Id"))
		}
	})
}

func TestTheCallerGetsTheLastRealFailure(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for ender, tc := range map[string]struct {
			settings keys
			attempts int
		}{
			"retries": {retrying(), 4},
			"breaker": {retrying().with("CB_FAILURE_THRESHOLD", "2"), 2},
			"limiter": {retrying().with("RATE_LIMIT", "3"), 3},
		} {
			var turns []http.HandlerFunc
			for i := range 4 {
				turns = append(turns, answer(503, fmt.Sprintf(`{"try":%d}`, i+1), "Try", strconv.Itoa(i+1)))
			}
			s := newServer(t, inTurn(turns...))
			c := newClient(t, s.URL, tc.settings)
			got := send(t.Context(), c, request{})
			got.wantStatus(t, 503)
			s.wantCount(t, tc.attempts)
			wantEqual(t, ender+": header", got.header.Get("Try"), strconv.Itoa(tc.attempts))
			wantEqual(t, ender+": body", got.body, fmt.Sprintf(`{"try":%d}`, tc.attempts))
			wantEqual(t, ender+": retries counted", c.metric(t, "app_http_service_retries_total"), float64(tc.attempts-1))
		}
	})
}

func TestAStreamedFailureThatWasSetAsideIsStillWhole(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer(503, largeJSON+largeJSON))
	got := viaDo(t.Context(), newClient(t, s.URL, retrying().with("RATE_LIMIT", "1")), request{})
	got.wantStatus(t, 503)
	wantEqual(t, "the body", got.body, largeJSON+largeJSON)
}

func TestRetriedCallsKeepTheirConnection(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		var turns []http.HandlerFunc
		for range 100 {
			turns = append(turns, answer(503, largeJSON[:8<<10]), answerOK)
		}
		s := newServer(t, inTurn(turns...))
		c := newClient(t, s.URL, retrying().with("RETRY_BASE_MS", "0"))
		for range 100 {
			send(t.Context(), c, request{}).wantStatus(t, 200)
		}
		s.wantCount(t, 200)
		wantEqual(t, "connections", s.conns.Load(), 1)
	})
}

func TestAStalledAttemptTimesOutAndTheNextSucceeds(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		c := newClient(t, newServer(t, inTurn(stall, answerOK)).URL, retrying().with("TIMEOUT_MS", "500"))
		send(t.Context(), c, request{}).wantStatus(t, 200)
		wantEqual(t, "the first attempt's error", c.lines(t, "call")[0]["error"], "timed out after 500ms")
	})
}

func TestACutBodyIsRetriedByTheVerbs(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(answer(200, `{"ok"`, "Content-Length", "11"), answerOK))
	wantEqual(t, "the body", viaVerbs(t.Context(), newClient(t, s.URL, retrying()), request{}).body, `{"ok":true}`)
}

func TestRetryAfterIsHonouredOnlyIfItIsValid(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		date := time.Now().Add(2 * time.Second).Truncate(time.Second)
		cases := []struct {
			status   int
			value    string
			attempts int
			notUntil time.Time
		}{
			{503, "1", 2, time.Now().Add(time.Second)},
			{429, "1", 2, time.Now().Add(time.Second)},
			{503, date.UTC().Format(http.TimeFormat), 2, date},
			{429, "Mon, 02 Jan 2006 15:04:05 GMT", 2, time.Time{}},
			{503, "-60", 2, time.Time{}},
			{503, "soon", 2, time.Time{}},
			{429, "-60", 1, time.Time{}},
			{429, "", 1, time.Time{}},
			{503, "11", 1, time.Time{}},
			{503, "99999999999999999999999", 1, time.Time{}},
			{503, "99999999999999999999999 years", 2, time.Time{}},
		}
		together(len(cases), func(i int) {
			tc := cases[i]
			s := newServer(t, inTurn(answer(tc.status, "", "Retry-After", tc.value), answerOK))
			send(t.Context(), newClient(t, s.URL, retrying()), request{})
			if s.count() != tc.attempts || s.last(t).At.Before(tc.notUntil) {
				t.Errorf("%+v: %d attempts, the last at %v", tc, s.count(), s.last(t).At)
			}
		})()
	})
}

func TestAWaitPastTheCallersDeadlineIsNotBegun(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answer(503, "", "Retry-After", "9"))
		send(within(t, 8*time.Second), newClient(t, s.URL, retrying()), request{}).wantStatus(t, 503)
		s.wantCount(t, 1)
	})
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// cancelOnArrival sends a call, and cancels it once s has seen a new request.
func cancelOnArrival(t *testing.T, s *server, c client, send entryPoint) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	before := s.count()
	wait := together(1, func(int) { send(ctx, c, request{}).wantError(t, context.Canceled) })
	waitUntil(t, "the call arrives", func() bool { return s.count() > before })
	cancel()
	wait()
}

func TestCancellationEndsAnAttemptAndAWait(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, handler := range []http.HandlerFunc{stall, answer503} {
			s := newServer(t, handler)
			cancelOnArrival(t, s, newClient(t, s.URL, retrying().with("RETRY_BASE_MS", "9000")), send)
			s.wantCount(t, 1)
		}
	})
}

func TestAClientErrorIsNotRetried(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, status := range []int{400, 401, 403, 404, 408, 409} {
			s := newServer(t, answer(status, "", "Retry-After", "0"))
			send(t.Context(), newClient(t, s.URL, retrying()), request{}).wantStatus(t, status)
			s.wantCount(t, 1)
		}
	})
}

func TestACertificateErrorIsNotRetried(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newTLSServer(t, certtest.NewCA(t), false, answerOK)
		c := newClient(t, s.URL, retrying(), service.WithCAFile(certtest.NewCA(t).File))
		wantText(t, send(t.Context(), c, request{}).err, "certificate")
		wantEqual(t, "attempts", len(c.lines(t, "call")), 1)
	})
}

func TestACallCanTurnRetriesOffOrChangeItsTimeout(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(answer503, stall))
	c := newClient(t, s.URL, retrying())
	wantText(t, c.Get(t.Context(), "/", nil, service.NoRetry()), "status 503")
	s.wantCount(t, 1)
	err := c.Get(t.Context(), "/", nil, service.NoRetry(), service.Timeout(20*time.Millisecond))
	outcome{err: err}.wantError(t, service.ErrTimeout, context.DeadlineExceeded)
	wantText(t, err, "after 20ms")
}

func TestAnIdempotentWriteIsResentWhenItsPooledConnectionCloses(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, body := range []string{post.body, largeJSON} { // each takes its own transport
			for _, write := range []request{{method: "PUT", body: body}, {method: "POST", body: body, header: http.Header{"Idempotency-Key": {"7"}}}} {
				s := newServer(t, inTurn(answerOK, hangUp, answerOK))
				withFakeClock(t, func(t *testing.T) { // http.Transport drops a connection after a stall of 50 ms
					c := newClient(t, s.URL, nil)
					for range 2 {
						send(t.Context(), c, write).wantStatus(t, 200)
					}
				})
				s.wantCount(t, 3)
				wantEqual(t, "the body", s.last(t).Body, body)
				wantEqual(t, "the keys", fmt.Sprint(s.last(t).Header["Idempotency-Key"]), fmt.Sprint(write.header["Idempotency-Key"]))
			}
		}
	})
}

func TestNoRetryKeepsAWriteFromBeingResent(t *testing.T) {
	t.Parallel()
	for _, body := range []string{post.body, largeJSON} {
		s := newServer(t, inTurn(answerOK, hangUp))
		c := newClient(t, s.URL, nil)
		for _, fails := range []bool{false, true} {
			wantEqual(t, "the PUT fails", c.Put(t.Context(), "/", json.RawMessage(body), nil, service.NoRetry()) != nil, fails)
		}
		s.wantCount(t, 2)
	}
}
