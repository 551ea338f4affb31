package zero_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
)

func echoesBody(ctx *zero.Context) error {
	body, err := io.ReadAll(ctx.Request().Body)
	if err != nil {
		return err
	}
	return ctx.Bytes("text/plain", body)
}

// A slowReader gives its text a byte at a time.
type slowReader struct {
	text  string
	pause time.Duration
}

func (r *slowReader) Read(p []byte) (int, error) {
	if r.text == "" {
		return 0, io.EOF
	}
	time.Sleep(r.pause)
	p[0], r.text = r.text[0], r.text[1:]
	return 1, nil
}

func TestAHugeBodyIsRefusedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) { app.Post("/", says("the handler ran")) })
	for _, expect := range []string{"", "Expect: 100-continue\r\n"} {
		client := app.dial("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 104857600\r\n" + expect + "\r\n")
		client.answer().is(413, `{"error":"the body is larger than 8388608 bytes"}`)
		client.awaitHangUp()
	}
}

func TestTheBodyLimitIsExactAndARouteCanChangeIt(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, serve serveFunc) {
		app := serve(env{"ZERO_HTTP_MAX_BODY_SIZE": "10"}, func(app *zero.App) {
			app.Post("/default", echoesBody)
			app.Post("/larger", echoesBody, zero.MaxBodySize(20))
			app.Post("/lifted", echoesBody, zero.MaxBodySize(0))
		})
		for target, limit := range map[string]int{"/default": 10, "/larger": 20} {
			fits := strings.Repeat("x", limit)
			app.post(target, "text/plain", fits).is(200, fits)
			app.post(target, "text/plain", fits+"x").has(413)
			app.do(app.request("POST "+target, &slowReader{text: fits})).is(200, fits)
			app.do(app.request("POST "+target, &slowReader{text: fits + "x"})).has(413)
		}
		app.post("/lifted", "text/plain", strings.Repeat("x", 9<<20)).has(200)
	})
}

func TestABodySentAByteAtATimeIsCutOffUnlessItsRouteAllowsIt(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, serve serveFunc) {
		app := serve(nil, func(app *zero.App) {
			app.Post("/limited", echoesBody, zero.Timeout(100*time.Millisecond))
			app.Post("/unlimited", echoesBody, zero.Timeout(0))
		})
		app.do(app.request("POST /unlimited", &slowReader{"slowly", 40 * time.Millisecond})).is(200, "slowly")
		got := app.do(app.request("POST /limited", &slowReader{strings.Repeat("x", 1000), 30 * time.Millisecond}))
		if got.err == nil { // the client may meet the closed connection first
			got.is(408, `{"error":"the body did not arrive in time"}`)
		}
		app.logged(" 408 ", "POST /limited")
	})
}

func TestSlowHeadersUnreadBodiesAndIdleConnectionsAreCutOff(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, env{"ZERO_REQUEST_TIMEOUT_MS": "500", "ZERO_KEEPALIVE_TIMEOUT_MS": "100"}, func(app *zero.App) {
			app.Post("/", says("ok"), zero.Timeout(0))
		})
		defer wantWithin(t, time.Now(), time.Second)
		silent, slow := app.dial(""), app.dial("GET / HTTP/1.1\r\nX-Slow: ")
		stalled := app.dial("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nx")
		idle := app.dial("POST / HTTP/1.1\r\nHost: a\r\n\r\n")
		idle.answer().is(200, "ok")
		if _, err := io.Copy(slow, &slowReader{strings.Repeat("x", 1000), 20 * time.Millisecond}); err == nil || os.IsTimeout(err) {
			t.Errorf("a header sent a byte at a time ended with %v", err)
		}
		for _, client := range []*rawClient{silent, stalled, idle} {
			client.awaitHangUp()
		}
	})
}

func TestHugeHeadersAreRefused(t *testing.T) {
	t.Parallel()
	serve(t, nil, nil).dial("GET / HTTP/1.1\r\nHost: a\r\nX: " + strings.Repeat("x", 70<<10) + "\r\n\r\n").answer().has(431)
}

func TestARouteWithoutATimeoutOutlivesTheApps(t *testing.T) {
	overBothProtocolsInFakeTime(t, func(_ *testing.T, serve serveFunc) {
		long := strings.Repeat("x", 10<<10)
		app := serve(env{"ZERO_REQUEST_TIMEOUT_MS": "1000"}, func(app *zero.App) {
			app.Post("/", func(ctx *zero.Context) error {
				body, _ := io.ReadAll(ctx.Request().Body)
				_, _ = ctx.Response().Write(body)
				time.Sleep(1200 * time.Millisecond)
				_, _ = io.WriteString(ctx.Response(), long)
				return ctx.Err()
			}, zero.Timeout(0))
		})
		app.post("/", "text/plain", long).is(200, long+long)
	})
}

func TestAClientThatStopsReadingIsDroppedAndIsNoFaultOfTheServer(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, serve serveFunc) {
		dir := dirOf(t, "big.bin", "")
		must(t, os.Truncate(dir+"/big.bin", 1<<30))
		// sendfile needs a real socket. The timeout also limits the request's head, so it must outlast a stall.
		app := serve(env{"ZERO_REQUEST_TIMEOUT_MS": "5000", "STATIC_DIR": dir}, func(app *zero.App) {
			app.Get("/endless", func(ctx *zero.Context) (err error) {
				for chunk := make([]byte, 1<<20); err == nil; {
					_, err = ctx.Response().Write(chunk)
				}
				return err
			}, zero.Timeout(0))
		})
		app.open("GET /endless")
		app.open("GET /big.bin")
		app.logged(" 499 ", "GET /endless")
		app.logged(" 499 ", "GET /big.bin")

		abandoned := app.request("GET /big.bin", nil, "X-Correlation-ID", "abandoned")
		response, err := app.client.Do(abandoned)
		must(t, err)
		response.Body.Close()
		app.logged("abandoned", " 499 ")
	})
}

// Only a real socket shows when the kernel wakes the writer. The client reads for
// longer than the timeout, at less than a megabyte in that time.
func TestASlowButSteadyClientGetsItsWholeDownload(t *testing.T) {
	t.Parallel()
	const timeout, size, reads, readSize = 8 * time.Second, 6 << 20, 36, 32 << 10
	app := serve(t, env{"ZERO_REQUEST_TIMEOUT_MS": fmt.Sprint(timeout.Milliseconds())}, func(app *zero.App) {
		app.Get("/", func(ctx *zero.Context) error { return ctx.Bytes("application/octet-stream", make([]byte, size)) })
	})
	body, due := app.open("GET /").Body, time.Now()
	for range reads {
		_, err := io.CopyN(io.Discard, body, readSize)
		must(t, err)
		due = due.Add(timeout / 30) // so that it catches up after a stall
		time.Sleep(time.Until(due))
	}
	_, err := io.CopyN(io.Discard, body, size-reads*readSize)
	must(t, err)
}
