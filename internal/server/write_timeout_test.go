package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/server"
)

// lateness is the most that a write's deadline is rounded up by, with time to close.
const lateness = writeTimeout/32 + time.Second

func withH2C(config *server.Config) { config.H2C = true }

func TestAClientThatPipelinesAndNeverReadsIsDropped(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		s.adjust = func(config *server.Config) { config.WriteTimeout = 500 * time.Millisecond }
		served := make(chan struct{}, 600)
		r := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
			served <- struct{}{}
			fmt.Fprint(w, strings.Repeat("x", 2000))
		})
		c := r.dial()
		check(c.raw.(*net.TCPConn).SetReadBuffer(4 << 10))
		_, _ = io.WriteString(c, strings.Repeat(get, 600)) // it may be dropped before the last
		<-served
		r.waitForConns(0)
	})
}

func TestNoWriteWaitsLongerThanTheTimeout(t *testing.T) {
	for name, request := range map[string]string{
		"the last bytes": get,
		"100 Continue":   "POST / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\n",
		"a refusal":      "GET / HTTP/1.1\r\n\r\n",
		"early hints":    "GET /hints HTTP/1.1\r\nHost: a\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
				r := s.start(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path == "/hints" {
						w.WriteHeader(http.StatusEarlyHints)
					}
					_, _ = io.ReadAll(r.Body)
				})
				r.dial().send(request)
				time.Sleep(writeTimeout - time.Second)
				if r.OpenConns() != 1 {
					t.Fatal("dropped before the timeout")
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Second+lateness)
				defer cancel()
				r.Shutdown(ctx)
				if ctx.Err() != nil {
					t.Fatal("the client held up the shutdown")
				}
			})
		})
	}
}

func TestIdleClientsThatDoNotReadDoNotHoldUpAShutdown(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		r := s.start(t, answerPath)
		for range 10 {
			r.dial().send(get).expectBody(pathName(s.fast))
		}
		start := time.Now()
		r.Shutdown(t.Context())
		if took := time.Since(start); took > 6*time.Second { // crypto/tls waits 5 s for each
			t.Errorf("took %v", took)
		}
	})
}

func TestAnHTTP2StreamWhoseWindowStaysClosedIsReset(t *testing.T) {
	for name, sizes := range map[string][]int{"a large write": {1 << 20}, "the last bytes": {http2Window, 100}} {
		t.Run(name, func(t *testing.T) {
			onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
				s.adjust = withH2C
				client, url := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
					for _, size := range sizes {
						_, _ = w.Write(make([]byte, size))
					}
				}).httpClient(true)
				response := must(client.Get(url))
				defer response.Body.Close()
				time.Sleep(writeTimeout + time.Second)
				if n, err := io.Copy(io.Discard, response.Body); err == nil {
					t.Errorf("the stream was kept, and gave %d bytes", n)
				}
			})
		})
	}
}

func TestSlowReadersAndQuietStreamsAreKept(t *testing.T) {
	const chunks = 5
	for _, http2 := range []bool{false, true} {
		t.Run(fmt.Sprint("HTTP2=", http2), func(t *testing.T) {
			onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
				s.adjust = withH2C
				client, url := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
					_, _ = w.Write(make([]byte, chunks*server.WriteChunk))
					w.(http.Flusher).Flush()
					time.Sleep(time.Hour)
					fmt.Fprint(w, "end")
				}).httpClient(http2)
				response := must(client.Get(url))
				defer response.Body.Close()
				for range chunks * 4 {
					time.Sleep(writeTimeout / 6)
					must(io.CopyN(io.Discard, response.Body, server.WriteChunk/4))
				}
				if rest, err := io.ReadAll(response.Body); string(rest) != "end" || err != nil {
					t.Errorf("got %q, %v", rest, err)
				}
			})
		})
	}
}

func TestAHandlersWriteDeadlineReplacesTheTimeout(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for _, limit := range []time.Duration{time.Second, time.Hour} {
			t.Run(fmt.Sprint("HTTP2=", http2, " ", limit), func(t *testing.T) {
				onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
					s.adjust = withH2C
					failedAfter := make(chan time.Duration, 1)
					client, url := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
						start := time.Now()
						check(http.NewResponseController(w).SetWriteDeadline(start.Add(limit)))
						_, _ = w.Write(make([]byte, 1<<20))
						failedAfter <- time.Since(start)
					}).httpClient(http2)
					defer must(client.Get(url)).Body.Close()
					if got := <-failedAfter; got < limit || got > limit+5*time.Second {
						t.Errorf("the write ended after %v", got)
					}
				})
			})
		}
	}
}

func TestAWriteDeadlineEndsWithItsRequest(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		c := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/limited" {
				check(http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second)))
			}
		}).dial()
		c.send("GET /limited HTTP/1.1\r\nHost: a\r\n\r\n").expectBody("")
		time.Sleep(2 * time.Second)
		c.send(get).expectBody("")
	})
}

func TestAHijackedConnectionHasNoTimeouts(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		r := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hijack" {
				conn, _, err := http.NewResponseController(w).Hijack()
				check(err)
				defer conn.Close()
				_, _ = io.CopyN(conn, conn, 4)
			}
		})
		c := r.dial()
		c.send(get).expectBody("")
		c.send("GET /hijack HTTP/1.1\r\nHost: a\r\n\r\n")
		time.Sleep(time.Hour)
		c.send("ping")
		time.Sleep(time.Hour)
		if got, _ := c.untilClosed(); got != "ping" || r.OpenConns() != 0 {
			t.Errorf("got %q, with %d connections open", got, r.OpenConns())
		}
	})
}

func TestLimitWritesUnderAnotherServer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listener, failed := newPipeListener(), make(chan error, 1)
		other := &http.Server{Handler: server.LimitWrites(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/large" {
				_, err := io.Copy(w, io.LimitReader(strings.NewReader(strings.Repeat("x", 1<<20)), 1<<20))
				failed <- err
			}
		}), writeTimeout)}
		go other.Serve(listener) //nolint:errcheck // it ends with Close
		defer other.Close()
		small, large := listener.dial(), listener.dial()
		must(io.WriteString(small, get))
		must(io.WriteString(large, "GET /large HTTP/1.1\r\nHost: a\r\n\r\n"))
		time.Sleep(writeTimeout + time.Second)
		if err := <-failed; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the large write ended with %v", err)
		}
		if got := must(io.ReadAll(small)); len(got) > 0 {
			t.Errorf("the small response was kept: %q", got)
		}
	})
}
