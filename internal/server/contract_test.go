package server_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/server"
)

func post(body string) string {
	return fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

func getWith(field string) string { return "GET / HTTP/1.1\r\nHost: a\r\n" + field + "\r\n\r\n" }

func TestOnlyPlainRequestsTakeTheFastPath(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		r := s.start(t, answerPath)
		for request, fast := range map[string]bool{
			get:                                               true,
			post(strings.Repeat("x", 64<<10)):                 true,
			post(strings.Repeat("x", 64<<10+1)):               false,
			upload:                                            false,
			getWith("Connection: Keep-Alive"):                 true,
			getWith("Connection: close"):                      true,
			getWith("Connection: TE"):                         false,
			getWith("Upgrade: websocket"):                     false,
			getWith("Expect: 100-continue"):                   false,
			getWith("Cookie: " + strings.Repeat("x", 60<<10)): true,
			getWith(strings.Repeat("A: b\r\n", 300) + "A: b"): false,
			"GET / HTTP/1.0\r\n\r\n":                          false,
			"GET http://a/ HTTP/1.1\r\nHost: a\r\n\r\n":       false,
		} {
			r.dial().send(request).expectBody(pathName(fast && s.fast))
		}
	})
}

func TestNetHTTPGivesEveryRefusal(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		r := s.start(t, func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/first" {
				t.Errorf("served %+v", r)
			}
		})
		for request, want := range map[string]int{
			"nonsense\r\n":                                    400,
			"GET / HTTP/1.1\r\n\r\n":                          400,
			"GET / HTTP/1.1\r\nHost: a b\r\n\r\n":             400,
			"GET / HTTP/3.0\r\nHost: a\r\n\r\n":               505,
			getWith("Host: b"):                                400,
			getWith("Content-Length : 1"):                     400,
			getWith("A: \x00"):                                400,
			getWith("Transfer-Encoding: gzip"):                501,
			getWith("Expect: more"):                           417,
			getWith("Content-Length: 1\r\nContent-Length: 2"): 400,
			getWith("A: " + strings.Repeat("x", 80<<10)):      431,
		} {
			c := r.dial()
			_, _ = io.WriteString(c, "GET /first HTTP/1.1\r\nHost: a\r\n\r\n"+request) // the server may close before the end of a huge head
			c.expectBody("")
			if got := c.response(); got.StatusCode != want || !got.Close {
				t.Errorf("%.50q got %s, want %d", request, got.Status, want)
			}
		}
	})
}

func TestPipelinedRequestsAreAnsweredInOrderAcrossAHandOver(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		c := s.start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%s", must(io.ReadAll(r.Body))) }).dial()
		large := strings.Repeat("y", 9000)
		c.send(post("1") + "\r\n" + post(large) + get + upload + post("5"))
		for _, want := range []string{"1", large, "", "x", "5"} {
			c.expectBody(want)
		}
	})
}

func TestARequestKnowsItsConnectionAndServer(t *testing.T) {
	type key struct{}
	onBothPaths(t, func(t *testing.T, s setup) {
		s.adjust = func(config *server.Config) { config.BaseContext = context.WithValue(t.Context(), key{}, "base") }
		c := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			ctx := r.Context()
			fmt.Fprintln(w, r.RemoteAddr, ctx.Value(http.LocalAddrContextKey), ctx.Value(key{}),
				ctx.Value(http.ServerContextKey).(*http.Server).IdleTimeout, r.TLS != nil, r.TLS != nil && r.TLS.ServerName == "a")
		}).dial()
		for _, request := range []string{get, upload} {
			c.send(request).expectBody(fmt.Sprintln(c.LocalAddr(), c.RemoteAddr(), "base", idleTimeout, s.tls, s.tls))
		}
	})
}

func TestTheContextEndsWhenTheClientLeaves(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		events := make(chan error)
		r := s.start(t, func(_ http.ResponseWriter, r *http.Request) {
			must(io.ReadAll(r.Body))
			events <- r.Context().Err()
			for r.Context().Err() == nil { // it never asks for Done
				time.Sleep(time.Millisecond)
			}
			events <- r.Context().Err()
		})
		for _, request := range []string{get, post("x")} {
			c := r.dial().send(request)
			check(<-events)
			check(c.Close())
			if err := <-events; !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestTheContextEndsWithItsParentOrItsReadDeadline(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		base, cancel := context.WithTimeoutCause(t.Context(), time.Hour, errors.New("stopped"))
		defer cancel()
		s.adjust = func(config *server.Config) { config.BaseContext = base }
		start := time.Now()
		r := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Limit") != "" {
				check(http.NewResponseController(w).SetReadDeadline(start.Add(time.Second)))
			}
			must(io.ReadAll(r.Body))
			<-r.Context().Done()
			fmt.Fprint(w, time.Since(start), " ", context.Cause(r.Context()))
		})
		withBody := r.dial().send("POST / HTTP/1.1\r\nHost: a\r\nLimit: 1\r\nContent-Length: 1\r\n\r\nx")
		r.dial().send(getWith("Limit: 1")).expectBody("1s context canceled")
		withBody.expectBody("1h0m0s stopped") // its deadline was for the body alone
	})
}

func TestARequestThatArrivesDuringASlowOneLosesNothing(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		c := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(2 * idleTimeout)
			fmt.Fprint(w, r.Method, r.Context().Err())
		}).dial()
		c.send(get)
		time.Sleep(time.Second)
		go c.send(post("x"))
		c.expectBody("GET<nil>")
		c.expectBody("POST<nil>")
		c.send(get).expectBody("GET<nil>")
	})
}

func TestWhatOutlivesAHandlerCannotTouchTheNextRequest(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		requests := make(chan *http.Request, 2)
		c := s.start(t, func(_ http.ResponseWriter, r *http.Request) { requests <- r }).dial()
		c.send(post("first")).expectBody("")
		c.send(post("the second")).expectBody("")
		first := <-requests
		body, err := io.ReadAll(first.Body)
		if len(body) > 0 || !errors.Is(err, http.ErrBodyReadAfterClose) || first.Header.Get("Content-Length") != "5" || first.Context().Err() == nil {
			t.Errorf("read %q, %v from %+v", body, err, first)
		}
	})
}

func TestReadTimeouts(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		r := s.start(t, answerPath)
		expectClosed := func(name string, c *client, want time.Duration) {
			if _, got := c.untilClosed(); got != want {
				t.Errorf("%s: closed after %v, want %v", name, got, want)
			}
		}
		expectClosed("silent", r.dial(), headerTimeout)
		raw := must(r.dialRaw())
		defer raw.Close()
		start := time.Now()
		if _, _ = io.ReadAll(raw); time.Since(start) != headerTimeout {
			t.Errorf("with no handshake: closed after %v", time.Since(start))
		}

		c := r.dial()
		for range 5 {
			c.send(get).expectBody(pathName(s.fast))
			time.Sleep(idleTimeout - time.Second)
		}
		expectClosed("idle", c, time.Second)

		// The second piece of the last is too large for the fast path.
		for _, piece := range []string{"A: b\r\n", "A: " + strings.Repeat("b", 65<<10) + "\r\n"} {
			c = r.dial()
			c.send(get).expectBody(pathName(s.fast))
			time.Sleep(idleTimeout / 2)
			c.send("GET / HTTP/1.1\r\n")
			time.Sleep(headerTimeout - time.Second)
			expectClosed("a slow head", c.send(piece), time.Second)
		}
	})
}

func TestAHandlerStartsBeforeALateBodyAndCanLimitIt(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		r := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			check(http.NewResponseController(w).SetReadDeadline(time.Now().Add(time.Hour)))
			body, err := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s %t %s", body, errors.Is(err, os.ErrDeadlineExceeded), pathOf(w))
		})
		start := strings.TrimSuffix(post("ab"), "b")
		for pause, path := range map[time.Duration]string{time.Millisecond: pathName(s.fast), time.Minute: "standard"} {
			c := r.dial().send(start)
			time.Sleep(pause)
			c.send("b").expectBody("ab false " + path)
		}
		r.dial().send(start).expectBody("a true standard")
	})
}

func TestHeadersAreSanitisedAndFixedAtWriteHeader(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		c := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
			header := w.Header()
			header.Set("A", " b\r\nInjected: c\n")
			header["Bad\r\nName"] = []string{"d"}
			w.WriteHeader(http.StatusCreated)
			header["A"][0] = "late"
			fmt.Fprint(w, "<html>")
		}).dial()
		for range 2 {
			time.Sleep(time.Second)
			want := fmt.Sprint(http.Header{
				"A": {"b  Injected: c"}, "Content-Length": {"6"}, "Content-Type": {"text/html; charset=utf-8"},
				"Date": {time.Now().UTC().Format(http.TimeFormat)},
			})
			if got := fmt.Sprint(c.send(get).expectBody("<html>").Header); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	})
}

func TestHintsFlushesAndTrailers(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		proceed := make(chan struct{})
		c := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Trailer", "Sum")
			w.WriteHeader(http.StatusEarlyHints)
			<-proceed
			fmt.Fprint(w, "a")
			w.(http.Flusher).Flush()
			<-proceed
			w.Header().Set("Sum", "1")
			w.Header().Set(http.TrailerPrefix+"Late", "2")
		}).dial().send(get)
		if got := c.response().StatusCode; got != http.StatusEarlyHints {
			t.Errorf("got %d first", got)
		}
		proceed <- struct{}{}
		response := c.response()
		must(io.ReadFull(response.Body, make([]byte, 1)))
		proceed <- struct{}{}
		must(io.ReadAll(response.Body))
		if got := fmt.Sprint(response.Trailer); got != "map[Late:[2] Sum:[1]]" {
			t.Errorf("got trailers %s", got)
		}
	})
}

func TestLargeBodiesAndFilesArriveWhole(t *testing.T) {
	content := make([]byte, 2*server.WriteChunk+12345)
	must(rand.NewChaCha8([32]byte{}).Read(content))
	file := filepath.Join(t.TempDir(), "file.bin")
	check(os.WriteFile(file, content, 0o600))
	handler := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			must(w.Write(content))
		} else {
			http.ServeFile(w, r, file)
		}
	}
	t.Run("HTTP1", func(t *testing.T) {
		onBothPaths(t, func(t *testing.T, s setup) {
			c := s.start(t, handler).dial()
			c.send(get).expectBody(string(content))
			c.send(getWith("Range: bytes=5-300000")).expectBody(string(content[5:300001]))
			c.send(getWith("Range: bytes=5-9")).expectBody(string(content[5:10]))
			c.send(post("")).expectBody(string(content))
		})
	})
	t.Run("HTTP2", func(t *testing.T) { // net/http waits only 2 s for the first SETTINGS frame
		onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
			s.adjust = withH2C
			client, url := s.start(t, handler).httpClient(true)
			if got := must(io.ReadAll(must(client.Get(url)).Body)); string(got) != string(content) {
				t.Errorf("got %d other bytes", len(got))
			}
		})
	})
}

func TestHijackKeepsWhatWasRead(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		r := s.start(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, err := w.(http.Hijacker).Hijack()
			check(err)
			defer conn.Close()
			_, err = w.Write([]byte("x"))
			fmt.Fprintf(conn, "%s %t", must(buffered.Peek(buffered.Reader.Buffered())), errors.Is(err, http.ErrHijacked))
		})
		if got, _ := r.dial().send(post("body") + " more").untilClosed(); got != "body more true" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAPanicClosesTheConnection(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		var logged strings.Builder
		s.adjust = func(config *server.Config) { config.ErrorLog = log.New(&logged, "", 0) }
		r := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, "part")
			if r.Method == http.MethodGet {
				w.(http.Flusher).Flush()
				panic(http.ErrAbortHandler)
			}
			panic("broken")
		})
		if got, _ := r.dial().send(get).untilClosed(); !strings.HasSuffix(got, "\r\n4\r\npart\r\n") || logged.Len() > 0 {
			t.Errorf("an abort sent %q and logged %q", got, &logged)
		}
		if got, _ := r.dial().send(post("")).untilClosed(); got != "" || !strings.Contains(logged.String(), "broken") {
			t.Errorf("a panic sent %q and logged %q", got, &logged)
		}
		r.waitForConns(0)
	})
}

func TestShutdownFinishesRequestsAndClosesTheRest(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		r := s.start(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				time.Sleep(time.Minute)
			}
			fmt.Fprint(w, r.Context().Err())
		})
		unused, idle, late, halfway := r.dial(), r.dial(), r.dial(), r.dial().send("GET / HTTP/1.1\r\n")
		idle.send(get).expectBody("<nil>")
		busy := []*client{r.dial().send(post("")), r.dial().send(upload)}
		var stopped time.Time
		go func() {
			r.Shutdown(t.Context())
			stopped = time.Now()
		}()
		time.Sleep(100 * time.Millisecond)
		late.send(get).expectBody("<nil>")
		for _, c := range []*client{unused, idle, late, halfway} {
			if got, took := c.untilClosed(); got != "" || took > time.Second {
				t.Errorf("got %q after %v", got, took)
			}
		}
		for _, c := range busy {
			if !c.expectBody("<nil>").Close {
				t.Error("the last response keeps the connection")
			}
			c.untilClosed()
		}
		answered := time.Now()
		time.Sleep(time.Second)
		synctest.Wait()
		if stopped.Before(answered) || r.OpenConns() != 0 {
			t.Errorf("stopped at %v, with %d connections open", stopped, r.OpenConns())
		}
	})
}

func TestNoConnectionIsLeftWhenAHandOverMeetsTheEnd(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		for _, stop := range []func(*running){(*running).Close, func(r *running) { r.Shutdown(t.Context()) }} {
			r := s.start(t, answerPath)
			for range 10 {
				c := r.dial()
				go func() {
					time.Sleep(200 * time.Millisecond) // the end of the grace
					_, _ = io.WriteString(c, upload)
					c.untilClosed()
				}()
			}
			stop(r)
			time.Sleep(time.Second)
			if r.OpenConns() != 0 {
				t.Errorf("%d connections are open", r.OpenConns())
			}
		}
	})
}

func TestAHandedOverClientIsAskedToReconnectWithoutTLS(t *testing.T) {
	onBothPaths(t, func(t *testing.T, s setup) {
		r := s.start(t, answerPath)
		// An http.Client would also reconnect whenever its writer ran 50 ms late.
		c := r.dial()
		c.send(upload).expectBody("standard")
		var last []byte
		for range 70 {
			response := c.send(get).response()
			last = must(io.ReadAll(response.Body))
			if response.Close {
				c = r.dial()
			}
		}
		if want := pathName(s.fast && !s.tls); string(last) != want {
			t.Errorf("ended on the %s path, want %s", last, want)
		}

		c = r.dial()
		for range 70 { // it would gain nothing
			c.send(upload).expectBody("standard")
		}
	})
}

func TestHTTP2NeedsTLSOrH2C(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		for _, h2c := range []bool{false, true} {
			s.adjust = func(config *server.Config) { config.H2C = h2c }
			r := s.start(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, r.TLS != nil) })
			client, url := r.httpClient(true)
			response, err := client.Get(url)
			if (err == nil) != (h2c || s.tls) {
				t.Fatalf("with H2C %t: %v", h2c, err)
			}
			if err == nil {
				if got := string(must(io.ReadAll(response.Body))); got != fmt.Sprint("HTTP/2.0", s.tls) {
					t.Errorf("got %s", got)
				}
			}
			r.dial().send(get).expectBody(fmt.Sprint("HTTP/1.1", s.tls))
			r.Close()
			r.waitForConns(0)
		}
	})
}

func TestPlainHTTPOnATLSPortIsToldSo(t *testing.T) {
	r := setup{fast: true, tls: true}.start(t, answerPath)
	r.clientTLS = nil
	if got, _ := r.dial().send(get).untilClosed(); !strings.Contains(got, "HTTP request to an HTTPS server") {
		t.Errorf("got %q", got)
	}
}

func TestAListenerMayDoTLSItself(t *testing.T) {
	var config server.Config
	clientTLS := setup{fast: true, tls: true, adjust: func(c *server.Config) { config = *c }}.start(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Proto, r.TLS.ServerName)
	}).clientTLS
	serverTLS := config.TLS.Clone()
	serverTLS.NextProtos, config.TLS = []string{"h2", "http/1.1"}, nil
	listener := must(tls.Listen("tcp", "127.0.0.1:0", serverTLS))
	r := &running{server.New(listener, config), t, clientTLS, func() (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }}
	go r.Serve() //nolint:errcheck // it ends with Close
	defer r.Close()

	c := r.dial()
	c.send(get).expectBody("HTTP/1.1a")
	c.send(upload).expectBody("HTTP/1.1a")
	client, url := r.httpClient(true)
	if got := string(must(io.ReadAll(must(client.Get(url)).Body))); got != "HTTP/2.0a" {
		t.Errorf("got %s", got)
	}
}

func TestAClientThatLeavesIsNoticedOnAConnectionInSteadyUse(t *testing.T) {
	onBothPathsInFakeTime(t, func(t *testing.T, s setup) {
		ended := make(chan time.Time, 1)
		r := s.start(t, func(_ http.ResponseWriter, r *http.Request) {
			if pause, err := time.ParseDuration(r.URL.RawQuery); err == nil {
				time.Sleep(pause)
				return
			}
			<-r.Context().Done()
			ended <- time.Now()
		})
		for pause := time.Duration(0); pause < 120*time.Millisecond; pause += 7 * time.Millisecond {
			c := r.dial()
			for range 3 {
				c.send("GET /?" + pause.String() + " HTTP/1.1\r\nHost: a\r\n\r\n").expectBody("")
			}
			check(c.send(get).Close())
			left := time.Now()
			if late := (<-ended).Sub(left); late > 50*time.Millisecond {
				t.Errorf("after requests of %s, it was noticed %s late", pause, late)
			}
		}
	})
}
