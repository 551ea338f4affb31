package service_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zero/zero/service"
)

func cachingClient(t testing.TB, s *server, options ...service.Option) client {
	return newClient(t, s.URL, keys{"CACHE_MAX_BYTES": "1000000"}, options...)
}

func fresh(body string) http.HandlerFunc { return answer(200, body, "Cache-Control", "max-age=3600") }

func (c client) text(ctx context.Context, t testing.TB, path string, options ...service.CallOption) string {
	t.Helper()
	var body []byte
	if err := c.Get(ctx, path, service.Raw(&body), options...); err != nil {
		t.Error(err)
	}
	return string(body)
}

// A waitingContext says when its call is about to wait on it.
type waitingContext struct {
	context.Context
	onWait func()
}

func (c waitingContext) Done() <-chan struct{} {
	c.onWait()
	return c.Context.Done()
}

// join starts n calls of get, one at a time, each once the one before is waiting.
func join(t *testing.T, n int, get func(context.Context)) (wait func()) {
	var waits []func()
	for range n {
		waiting := make(chan struct{})
		ctx := waitingContext{t.Context(), sync.OnceFunc(func() { close(waiting) })}
		waits = append(waits, together(1, func(int) { get(ctx) }))
		<-waiting
	}
	return func() {
		for _, wait := range waits {
			wait()
		}
	}
}

func TestAHitSharesNothingThatACallerCanChange(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer(200, "abc", "Cache-Control", "private, max-age=3600", "X-Kept", "1", "Set-Cookie", "session=1"))
	c := cachingClient(t, s, service.WithAPIKey("k"))
	for i := range 3 {
		var body []byte
		var response service.Response
		must(t, c.Get(t.Context(), "/", service.Raw(&body), service.Capture(&response)))
		wantEqual(t, "the response", fmt.Sprintln(response.StatusCode, string(body), response.Header["X-Kept"]), "200 abc [1]\n")
		wantEqual(t, "it has the cookie", response.Header.Get("Set-Cookie") != "", i == 0)
		wantEqual(t, "it has an Age", response.Header.Get("Age") != "", i > 0)
		body[0], response.Header["X-Kept"][0] = 'x', "x"
	}
	s.wantCount(t, 1)
	wantEqual(t, "hits", c.metric(t, "app_http_service_cache_total", "result=hit"), 2)

	viaDo(t.Context(), c, request{}).wantStatus(t, 200)
	for _, header := range [][2]string{{"Cache-Control", "no-cache"}, {"cache-control", "no-store"}, {"Range", "bytes=0-"}, {"If-None-Match", `"x"`}} {
		c.text(t.Context(), t, "/", service.Header(header[0], header[1]))
	}
	s.wantCount(t, 6)
	wantText(t, c.Get(t.Context(), "/other", nil, service.Header("Cache-Control", "only-if-cached")), "504")
	s.wantCount(t, 6)
}

func TestOneUsersResponseNeverReachesAnother(t *testing.T) {
	t.Parallel()
	type userKey struct{}
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) { fresh(r.Header.Get("Authorization"))(w, r) })
	forwarding, plain := cachingClient(t, s, service.WithForwardedAuth()), cachingClient(t, s)
	signing := cachingClient(t, s, service.WithSigner(func(r *http.Request) error {
		r.Header.Set("Authorization", r.Context().Value(userKey{}).(string))
		return nil
	}))
	for _, user := range []string{"ada", "bob", "ada", "bob"} {
		wantEqual(t, "forwarded", forwarding.text(asUser(t, user), t, "/"), user)
		wantEqual(t, "in a header", plain.text(t.Context(), t, "/", service.Header("Authorization", user)), user)
		wantEqual(t, "signed", signing.text(context.WithValue(t.Context(), userKey{}, user), t, "/"), user)
	}
	s.wantCount(t, 2+2+4)
	wantEqual(t, "with no user", errors.Is(forwarding.Get(t.Context(), "/", nil), service.ErrNoAuthorization), true)

	signing = cachingClient(t, s, service.WithSigner(signWith("k")))
	signing.text(t.Context(), t, "/")
	signing.text(t.Context(), t, "/")
	s.wantCount(t, 9)
}

func TestAStaleEntryIsRevalidated(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(
		answer(200, "one", "ETag", `"1"`), answer(304, "", "ETag", `"1"`),
		answer(304, "", "ETag", `"2"`), answer(200, "two", "ETag", `"2"`), // the 304 is not about the entry
		answer(304, "", "Cache-Control", "max-age=3600")))
	c := cachingClient(t, s)
	for _, want := range []string{"one", "one", "two", "two", "two"} {
		wantEqual(t, "the body", c.text(t.Context(), t, "/"), want)
	}
	var conditions []string
	for _, r := range s.requests() {
		conditions = append(conditions, r.Header.Get("If-None-Match"))
	}
	wantEqual(t, "the conditions", strings.Join(conditions, ","), `,"1","1",,"2"`)
}

func TestStaleIfErrorCoversOutagesOnly(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(answer(200, "old", "Cache-Control", "max-age=0, stale-if-error=3600", "Connection", "close"), hangUp, answer503, answer(403, ""), answer503))
	c := cachingClient(t, s)
	for range 3 {
		wantEqual(t, "the body", c.text(t.Context(), t, "/"), "old")
	}
	wantText(t, c.Get(t.Context(), "/", service.Raw(new([]byte))), "403")
	wantText(t, c.Get(t.Context(), "/", service.Raw(new([]byte))), "503")
}

func TestAWriteDropsEveryUsersEntry(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answer(200, "1", "Cache-Control", "max-age=3600", "Location", "/made"))
		c := cachingClient(t, s)
		for _, want := range []int{4 + 1, 5 + 3 + 1} {
			c.text(t.Context(), t, "/items", service.Header("X-User", "ada"))
			for _, path := range []string{"/items", "/made", "/untouched"} {
				c.text(t.Context(), t, path)
			}
			send(t.Context(), c, request{method: http.MethodPost, path: "/items"}).wantStatus(t, 200)
			s.wantCount(t, want)
		}
	})
}

func TestAFetchThatAWriteOvertakesIsNotStored(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	s := newServer(t, inTurn(after(gate, fresh("old")), answerOK, fresh("new")))
	c := cachingClient(t, s)
	wait := together(1, func(int) { c.text(t.Context(), t, "/") })
	waitUntil(t, "the fetch arrives", func() bool { return s.count() == 1 })
	must(t, c.Delete(t.Context(), "/", nil))
	wantEqual(t, "during the old fetch", c.text(t.Context(), t, "/"), "new")
	close(gate)
	wait()
	wantEqual(t, "after it", c.text(t.Context(), t, "/"), "new")
}

func TestASlowFetchDoesNotUndoALaterOne(t *testing.T) {
	t.Parallel()
	for _, later := range []http.HandlerFunc{fresh("new"), answer(200, "new", "Cache-Control", "no-store")} {
		gate := make(chan struct{})
		s := newServer(t, inTurn(after(gate, fresh("old")), later))
		c := cachingClient(t, s)
		wait := together(1, func(int) { c.text(t.Context(), t, "/") })
		waitUntil(t, "the fetch arrives", func() bool { return s.count() == 1 })
		wantEqual(t, "during the slow fetch", c.text(t.Context(), t, "/", service.Header("Cache-Control", "no-cache")), "new")
		close(gate)
		wait()
		wantEqual(t, "after it", c.text(t.Context(), t, "/"), "new")
	}
}

func TestConcurrentMissesShareOnlyWhatMayBeReused(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		handler          http.HandlerFunc
		status, requests int
	}{{fresh("1"), 200, 1}, {answer503, 503, 1}, {hangUp, 0, 1}, {answer(200, "1", "Cache-Control", "no-store"), 200, 6}} {
		gate := make(chan struct{})
		s := newServer(t, after(gate, tc.handler))
		c := cachingClient(t, s)
		get := func(ctx context.Context) { wantEqual(t, "the status", viaVerbs(ctx, c, request{}).status, tc.status) }
		first := together(1, func(int) { get(t.Context()) })
		waitUntil(t, "the fetch arrives", func() bool { return s.count() == 1 })
		rest := join(t, 5, get)
		close(gate)
		first()
		rest()
		s.wantCount(t, tc.requests)
	}
}

func TestOneCallersCancellationFailsNoOther(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(stall, fresh("1")))
	c := cachingClient(t, s)
	ctx, cancel := context.WithCancel(t.Context())
	first := together(1, func(int) { viaVerbs(ctx, c, request{}).wantError(t, context.Canceled) })
	waitUntil(t, "the fetch arrives", func() bool { return s.count() == 1 })
	rest := join(t, 5, func(ctx context.Context) { viaVerbs(ctx, c, request{}).wantStatus(t, 200) })
	viaVerbs(within(t, time.Millisecond), c, request{}).wantError(t, context.DeadlineExceeded)
	cancel()
	first()
	rest()
	s.wantCount(t, 2)
}

func TestCallersWhoKeepLeavingDoNotHoldUpAnother(t *testing.T) {
	t.Parallel()
	s := newServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Correlation-ID") != "patient" {
			stall(w, r)
		}
		fresh("1")(w, r)
	})
	c := cachingClient(t, s)
	const plenty = 10
	fetchers, leave := 0, func() {}
	replaceFetcher := func() {
		leave()
		if fetchers++; fetchers == plenty {
			return
		}
		ctx, cancel := context.WithCancel(t.Context())
		wait := together(1, func(int) { viaVerbs(ctx, c, request{}).wantError(t, context.Canceled) })
		leave = func() { cancel(); wait() }
		waitUntil(t, "the fetch arrives", func() bool { return s.count() == fetchers })
	}
	replaceFetcher()
	patient := waitingContext{service.WithCorrelationID(t.Context(), "patient"), func() {
		if fetchers < plenty && c.metric(t, "app_http_service_cache_total", "result=miss") == float64(fetchers) { // it is not fetching yet
			replaceFetcher()
		}
	}}
	viaVerbs(patient, c, request{}).wantStatus(t, 200)
	leave()
	wantEqual(t, "the fetches that it waited for", fetchers-1, 2)
}

func BenchmarkCache(b *testing.B) {
	s := httptest.NewServer(fresh(`{"name":"Ada"}`))
	b.Cleanup(s.Close)
	ctx := service.WithCorrelationID(b.Context(), "bench")
	for size, name := range []string{"call", "hit"} {
		c := quietClient(b, s.URL, service.WithCacheMaxBytes(size<<20))
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := c.Get(ctx, "/users/1", new(user)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
