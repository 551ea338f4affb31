package service

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/oauth2"

	"github.com/zero/zero/config"
)

// offlineTokens holds a token of the given lifetime, and fetches with issue.
func offlineTokens(tb testing.TB, lifetime time.Duration, issue roundTripper) *tokenCache {
	host := &Host{Config: config.FromMap(nil)}
	s, err := readSettings("api", "http://127.0.0.1:1", []Option{WithOAuth("http://127.0.0.1:1", "id", "secret"), WithTimeout(time.Hour)}, host)
	if err != nil {
		tb.Fatal(err)
	}
	tokens := newTokenCache(s, new(network), newTelemetry("api", host))
	tb.Cleanup(tokens.fetches.Close)
	tokens.endpoint.client.Transport = issue
	held, err := newToken(&oauth2.Token{AccessToken: "held", Expiry: time.Now().Add(lifetime)})
	if err != nil {
		tb.Fatal(err)
	}
	tokens.current.Store(held)
	return tokens
}

func TestACachedTokenTakesNoLock(t *testing.T) {
	t.Parallel()
	tokens := offlineTokens(t, time.Hour, nil)
	attempt := chain(attemptResults[0].play, tokens.replay, tokens.attach)
	tokens.mu.Lock()
	defer tokens.mu.Unlock()
	sent := make(chan string, 1)
	go func() {
		c := offlineCall(t.Context(), http.MethodGet)
		_, _ = attempt(c)
		header, _ := c.Get("Authorization")
		sent <- header
	}()
	select {
	case header := <-sent:
		if header != "Bearer held" {
			t.Errorf("sent %q", header)
		}
	case <-time.After(15 * time.Second):
		t.Error("the call waits for the cache's lock")
	}
}

func TestWhenATokenIsRefreshedAndHowLongCallersWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		began, fetches := time.Now(), new(atomic.Int64)
		tokens := offlineTokens(t, time.Hour, func(request *http.Request) (*http.Response, error) {
			fetches.Add(1)
			<-request.Context().Done()
			return nil, request.Context().Err()
		})
		for _, step := range []struct {
			at      time.Duration
			fetches int64
		}{
			{59*time.Minute - 1, 0},
			{59 * time.Minute, 1}, // ahead of expiry
			{61 * time.Minute, 1}, // expired, and the fetch has already had its time
			{2 * time.Hour, 2},    // the fetch before this one failed
		} {
			time.Sleep(step.at - time.Since(began))
			got, err := tokens.get(offlineCall(t.Context(), http.MethodGet))
			synctest.Wait()
			if err != nil || got.header != "Bearer held" || time.Since(began) != step.at || fetches.Load() != step.fetches {
				t.Fatalf("%+v: got %v at %v after %d fetches", step, err, time.Since(began), fetches.Load())
			}
		}

		idle := offlineTokens(t, time.Second, tokens.endpoint.client.Transport.RoundTrip)
		time.Sleep(time.Minute)
		began = time.Now()
		if _, err := idle.get(offlineCall(t.Context(), http.MethodGet)); err != nil || time.Since(began) != 500*time.Millisecond {
			t.Errorf("a caller with an expired token got %v after %v", err, time.Since(began))
		}
	})
}

func tokenResponse(status int, contentType, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(strings.NewReader(body))}
}

func TestABriefOutageAheadOfExpiryDoesNotOpenTheTokenBreaker(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fetches := 0
		tokens := offlineTokens(t, time.Hour, func(*http.Request) (*http.Response, error) {
			fetches++
			return tokenResponse(503, "", ""), nil
		})
		time.Sleep(59 * time.Minute)
		for range 150 {
			if _, err := tokens.get(offlineCall(t.Context(), http.MethodGet)); err != nil {
				t.Fatal(err)
			}
			time.Sleep(10 * time.Millisecond)
		}
		synctest.Wait()
		if fetches != 2 {
			t.Errorf("%d fetches in 1.5 s, want 2", fetches)
		}
	})
}

func TestThePauseDoublesWhileNewTokensAreRefusedToo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var pauses []int
		last := time.Now()
		tokens := offlineTokens(t, time.Hour, func(*http.Request) (*http.Response, error) {
			pauses, last = append(pauses, int(time.Since(last).Seconds())), time.Now()
			return tokenResponse(200, "application/json", `{"access_token":"new"}`), nil
		})
		send := func(target string, status int) {
			c := offlineCall(t.Context(), http.MethodGet)
			c.Target = target
			_, _ = chain(attemptResult{status: status}.play, tokens.replay, tokens.attach)(c)
		}
		for range 1112 {
			send("/private", 401)
			send("/public", 200) // says nothing about the token
			time.Sleep(time.Second)
		}
		send("/private", 200)
		for range 4 {
			send("/private", 401)
			time.Sleep(time.Second)
		}
		if want := []int{0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 1, 1, 2}; !slices.Equal(pauses, want) {
			t.Errorf("%d fetches after pauses of %v s, want %v", len(pauses), pauses[:min(len(pauses), 20)], want)
		}
	})
}

func BenchmarkCachedToken(b *testing.B) {
	tokens := offlineTokens(b, time.Hour, nil)
	b.ReportAllocs()
	b.RunParallel(func(pb *testing.PB) {
		for c := offlineCall(b.Context(), http.MethodGet); pb.Next(); {
			if _, err := tokens.get(c); err != nil {
				b.Error(err)
			}
		}
	})
}
