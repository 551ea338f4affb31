package kv_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	chimiddleware "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/kvtest"
	"github.com/zero/zero/kv"
	"github.com/zero/zero/zerotest"
)

var withKey = zerotest.Header("Idempotency-Key", "7")

// A shop is an app whose route /orders is idempotent.
type shop struct {
	kvtest.Replica
	*server
	t    *testing.T
	runs atomic.Int64
}

// newShop's handler is told which run it is, from 1.
func newShop(t *testing.T, handler func(ctx *zero.Context, run int64) error, opts ...zero.RouteOption) *shop {
	s := &shop{server: newServer(t), t: t}
	s.Replica = s.replica(t, nil)
	group := s.With(kv.Idempotent(s.Store, kv.AllowAnonymous()))
	for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodGet} {
		group.Handle(method, "/orders*", func(ctx *zero.Context) error { return handler(ctx, s.runs.Add(1)) }, opts...)
	}
	s.Start()
	return s
}

func (s *shop) post(opts ...zerotest.CallOption) *zerotest.Result {
	return s.Call(http.MethodPost, "/orders", "tea", append(opts, withKey)...)
}

func (s *shop) want(got *zerotest.Result, status int, runs int64) {
	s.t.Helper()
	if got.Status != status || s.runs.Load() != runs {
		s.t.Errorf("got %d %.100s after %d runs, want %d after %d", got.Status, got.Body, s.runs.Load(), status, runs)
	}
}

func created(ctx *zero.Context, run int64) error { return ctx.Status(http.StatusCreated).JSON(run) }

func firstTakes(d time.Duration) func(*zero.Context, int64) error {
	return func(ctx *zero.Context, run int64) error {
		if run == 1 {
			select {
			case <-time.After(d):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return created(ctx, run)
	}
}

func TestOnlyTheSameRequestIsReplayedForADay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, created)
		s.want(s.post(), 201, 1)
		s.want(s.Call(http.MethodPatch, "/orders", "tea", withKey), 422, 1)
		s.want(s.Call(http.MethodPost, "/orders/1", "tea", withKey), 422, 1)
		s.want(s.Call(http.MethodPost, "/orders?a", "tea", withKey), 422, 1)
		s.want(s.Call(http.MethodPost, "/orders", nil, withKey), 422, 1)
		for _, bad := range []string{"", strings.Repeat("k", 256)} {
			s.want(s.Call(http.MethodPost, "/orders", "tea", zerotest.Header("Idempotency-Key", bad)), 400, 1)
		}
		time.Sleep(24*time.Hour - time.Second)
		s.want(s.post(), 201, 1)
		time.Sleep(time.Second)
		s.want(s.post(), 201, 2)
		s.want(s.Call(http.MethodPost, "/orders", "tea"), 201, 3)
		s.want(s.Call(http.MethodGet, "/orders", nil, withKey), 201, 4)
		wantMetric(t, s.Replica, `app_kv_idempotency_total{result="mismatch"} 4`)
	})
}

func TestAReplayHasTheHandlersHeadersButItsOwnIDAndEncoding(t *testing.T) {
	r := newServer(t).replica(t, nil)
	r.Use(chimiddleware.Compress(1))
	r.With(kv.Idempotent(r.Store)).Post("/", func(ctx *zero.Context) error {
		http.SetCookie(ctx.Response(), &http.Cookie{Name: "session", Value: "secret"})
		ctx.Response().Header()["Link"] = []string{"a", "b\xff"}
		return ctx.JSON(ctx.CorrelationID())
	}, kv.Idempotent(r.Store, kv.AllowAnonymous()))
	r.Start()
	first := r.Call(http.MethodPost, "/", nil, withKey, zerotest.Header("Accept-Encoding", "gzip"), zerotest.Header("X-Correlation-ID", "first"))
	unzipped, err := gzip.NewReader(strings.NewReader(first.Body))
	must(t, err)
	body, err := io.ReadAll(unzipped)
	must(t, err)
	if first.Header.Get("Set-Cookie") == "" || first.Header.Get("Idempotent-Replayed") != "" {
		t.Errorf("the first response has %v", first.Header)
	}
	replay := r.Call(http.MethodPost, "/", nil, withKey, zerotest.Header("X-Correlation-ID", "second"))
	for name, want := range (settings{"Link": "a b\xff", "Set-Cookie": "", "Content-Encoding": "", "X-Correlation-ID": "second", "Idempotent-Replayed": "true"}) {
		if got := strings.Join(replay.Header.Values(name), " "); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	if replay.Body != string(body) || !strings.Contains(replay.Body, "first") {
		t.Errorf("the replay is %q, want %q", replay.Body, body)
	}
}

func TestKeysBelongToTheirCaller(t *testing.T) {
	r, runs := newServer(t).replica(t, settings{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "ann-0123456789abcdef,bob-0123456789abcdef"}), 0
	handler := func(ctx *zero.Context) error { runs++; return ctx.JSON(runs) }
	r.Post("/auth", handler, kv.Idempotent(r.Store))
	r.Post("/own", handler, zero.Public(), kv.Idempotent(r.Store, kv.CallerID(func(r *http.Request) string { return r.Header.Get("X-Api-Key") })))
	r.Start()
	for _, call := range []struct {
		path, caller string
		want         int
	}{{"/auth", "ann", 1}, {"/auth", "bob", 2}, {"/auth", "ann", 1}, {"/own", "ann", 3}, {"/own", "bob", 4}, {"/own", "ann", 3}} {
		var got int
		r.Call(http.MethodPost, call.path, nil, withKey, zerotest.Header("X-Api-Key", call.caller+"-0123456789abcdef")).Data(&got)
		if got != call.want {
			t.Errorf("%v: got %d", call, got)
		}
	}
	if got := r.Call(http.MethodPost, "/own", nil, withKey); got.Status != http.StatusInternalServerError || runs != 4 {
		t.Errorf("a request with no caller got %d", got.Status)
	}
}

func TestARouteThatCouldNeverAcceptAKeyStopsStartUp(t *testing.T) {
	handler := func(*zero.Context) error { t.Error("the handler ran"); return nil }
	open := newServer(t).replica(t, nil)
	open.Post("/", handler, kv.Idempotent(open.Store))
	wantError(t, open.App.App.Start(t.Context()), "kv.AllowAnonymous")

	public := newServer(t).replica(t, settings{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "ann-0123456789abcdef"})
	public.Post("/", handler, kv.Idempotent(public.Store), zero.Public())
	wantError(t, public.App.App.Start(t.Context()), "POST /")

	inMemory := zerotest.NewApp(t, nil)
	store, err := kv.Open(inMemory.App, kv.Memory())
	must(t, err)
	inMemory.Post("/", handler, kv.Idempotent(store, kv.AllowAnonymous()))
	wantError(t, inMemory.App.Start(t.Context()), "kv.AllowMemory")

	unknown := newServer(t).replica(t, nil)
	unknown.Group("", chimiddleware.NoCache).Post("/", handler, kv.Idempotent(unknown.Store))
	unknown.Start()
	for _, app := range []*zerotest.App{open.App, inMemory, unknown.App} {
		if got := app.Call(http.MethodPost, "/", nil, withKey); got.Status != http.StatusInternalServerError {
			t.Errorf("got %d", got.Status)
		}
	}
}

func TestOnlyAFailureThatMayPassReleasesTheKey(t *testing.T) {
	fails := func(status int) zero.Handler { return func(*zero.Context) error { return zero.NewError(status, "") } }
	for name, test := range map[string]struct {
		first  zero.Handler
		status int // of the repeat
		runs   int64
	}{
		"nothing":     {func(*zero.Context) error { return nil }, 200, 1},
		"400":         {fails(400), 400, 1},
		"429":         {fails(429), 201, 2},
		"503":         {fails(503), 201, 2},
		"panic":       {func(*zero.Context) error { panic("boom") }, 201, 2},
		"cut halfway": {func(ctx *zero.Context) error { return errors.Join(ctx.JSON("half"), io.ErrUnexpectedEOF) }, 201, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, began := newShop(t, func(ctx *zero.Context, run int64) error {
					if run == 1 {
						return test.first(ctx)
					}
					return created(ctx, run)
				}), time.Now()
				if first := s.post(); first.Aborted != (name == "cut halfway") {
					t.Errorf("aborted: %v", first.Aborted)
				}
				s.want(s.post(), test.status, test.runs)
				if time.Since(began) > 0 {
					t.Error("the repeat had to wait")
				}
			})
		})
	}
}

func TestAPanicInLaterMiddlewareReleasesTheKey(t *testing.T) {
	var panicked atomic.Bool
	s := newShop(t, created, zero.Middleware(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !panicked.Swap(true) {
				panic("boom")
			}
			next.ServeHTTP(w, r)
		})
	}))
	s.want(s.post(), 500, 0)
	s.want(s.post(), 201, 1)
}

func TestARepeatWaitsForAHandlerThatOutlivesItsClientAndManyLeases(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, firstTakes(100*time.Second), zero.Timeout(0))
		disconnected, disconnect := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, disconnect)
		go s.post(func(r *http.Request) { *r = *r.WithContext(disconnected) })
		time.Sleep(50 * time.Second)
		s.want(s.Call(http.MethodPost, "/orders", "coffee", withKey), 422, 1)
		tooEarly := s.post()
		s.want(tooEarly, 503, 1)
		if tooEarly.Header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		s.want(s.post(), 201, 1)
	})
}

func TestAShutdownThatRunsOutCancelsTheHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, firstTakes(time.Hour), zero.Timeout(0))
		go s.post()
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantError(t, s.Close(ctx), "cancelled")
		if held, err := s.Storage.Get(t.Context(), s.lastKey.Load().(string)); len(held) > 0 || err != nil {
			t.Errorf("the key holds %q, %v", held, err)
		}
	})
}

func TestAnOutageRunsNoHandlerAndLosesNoResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t, firstTakes(time.Second))
		s.down.Store(true)
		s.want(s.post(), 503, 0)
		s.down.Store(false)
		time.AfterFunc(time.Second/2, func() { s.down.Store(true) })
		s.want(s.post(), 201, 1)
		time.Sleep(10 * time.Second)
		s.down.Store(false)
		s.want(s.post(), 201, 1)
	})
}

func TestAHandlerIsCancelledOnceAnotherCouldHaveItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newShop(t, firstTakes(time.Hour), zero.Timeout(0)), time.Now()
		time.AfterFunc(time.Second, func() { s.hung.Store(true) })
		time.AfterFunc(20*time.Second, func() { s.hung.Store(false) })
		s.want(s.post(), 500, 1)
		if took := time.Since(began); took > 25*time.Second {
			t.Errorf("it ran for %v", took)
		}
	})
}

func TestAClaimThatTheStoreLostIsTakenAgainUnlessAnotherHasIt(t *testing.T) {
	for _, taken := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t, firstTakes(10*time.Second))
			time.AfterFunc(time.Second, func() {
				must(t, s.Delete(t.Context(), s.lastKey.Load().(string)))
				if taken {
					s.post()
				}
			})
			status, runs := 201, int64(1)
			if taken {
				status, runs = 500, 2
			}
			s.want(s.post(), status, runs)
			s.want(s.post(), 201, runs)
		})
	}
}

func TestAResponsePastTheCapIsSentWholeAndNotRunAgain(t *testing.T) {
	for size, status := range map[int]int{1000: 200, 1100: 410} {
		s := newShop(t, func(ctx *zero.Context, _ int64) error {
			for i := range size {
				_, _ = ctx.Response().Write(make([]byte, 1024))
				if i == 500 {
					must(t, http.NewResponseController(ctx.Response()).Flush())
				}
			}
			return nil
		})
		first, repeat := s.post(), s.post()
		s.want(repeat, status, 1)
		if len(first.Body) != size*1024 || status == 200 && repeat.Body != first.Body {
			t.Errorf("%d KiB came as %d and %d bytes", size, len(first.Body), len(repeat.Body))
		}
	}
}

func TestALargeBodyReachesTheHandlerWholeOrNotAtAll(t *testing.T) {
	directory := t.TempDir()
	t.Setenv("TMPDIR", directory)
	large := strings.Repeat("0123456789", 150_000)
	s := newShop(t, func(ctx *zero.Context, run int64) error {
		if got, err := io.ReadAll(ctx.Request().Body); string(got) != large+"a" {
			t.Errorf("read %d bytes, %v", len(got), err)
		}
		return created(ctx, run)
	}, zero.MaxBodySize(2<<20))
	stream := func(rest io.Reader) *zerotest.Result {
		request := httptest.NewRequest(http.MethodPost, "/orders", io.MultiReader(strings.NewReader(large), rest))
		withKey(request)
		return s.Do(request)
	}
	s.want(stream(iotest.ErrReader(io.ErrUnexpectedEOF)), 400, 0)
	s.want(stream(strings.NewReader(large)), 413, 0)
	s.want(stream(strings.NewReader("a")), 201, 1)
	s.want(stream(strings.NewReader("a")), 201, 1)
	s.want(stream(strings.NewReader("b")), 422, 1)
	if left, err := os.ReadDir(directory); len(left) > 0 || err != nil {
		t.Errorf("left %v, %v", left, err)
	}
}

func TestAFormThatEarlierMiddlewareParsedIsStillCompared(t *testing.T) {
	r := newServer(t).replica(t, nil)
	r.Use(func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			must(t, r.ParseForm())
			next.ServeHTTP(w, r)
		})
	})
	r.Post("/", func(*zero.Context) error { return nil }, kv.Idempotent(r.Store, kv.AllowAnonymous()))
	r.Start()
	asForm := zerotest.Header("Content-Type", "application/x-www-form-urlencoded")
	r.Call(http.MethodPost, "/", "drink=tea", withKey, asForm)
	if got := r.Call(http.MethodPost, "/", "drink=coffee", withKey, asForm); got.Status != http.StatusUnprocessableEntity {
		t.Errorf("another form got %d", got.Status)
	}
}
