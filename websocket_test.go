package zero_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	stock "github.com/go-chi/chi/v5/middleware"

	"github.com/zero/zero"
)

func echoesMessages(ctx *zero.Context, conn *websocket.Conn) error {
	for {
		kind, message, err := conn.Read(ctx)
		if err == nil {
			err = conn.Write(ctx, kind, message)
		}
		if err != nil {
			return err
		}
	}
}

func (r *running) connect(target string) *websocket.Conn {
	r.t.Helper()
	conn, _, err := websocket.Dial(r.t.Context(), r.url+target, &websocket.DialOptions{HTTPClient: r.client})
	must(r.t, err)
	conn.SetReadLimit(-1)
	r.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func wantEcho(t *testing.T, conn *websocket.Conn, text string) {
	t.Helper()
	must(t, conn.Write(t.Context(), websocket.MessageText, []byte(text)))
	if _, got, err := conn.Read(t.Context()); err != nil || string(got) != text {
		t.Errorf("got %.50q (%v), want %.50q", got, err, text)
	}
}

func wantClose(t *testing.T, conn *websocket.Conn, code websocket.StatusCode, reason string) {
	t.Helper()
	_, _, err := conn.Read(t.Context())
	if got, _ := errors.AsType[websocket.CloseError](err); got.Code != code || !strings.Contains(got.Reason, reason) || strings.Contains(got.Reason, "private") {
		t.Errorf("got %v, want %d %q", err, code, reason)
	}
}

func TestAWebSocketOutlivesTheRequestTimeoutBehindMiddleware(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, env{"ZERO_REQUEST_TIMEOUT_MS": "1000"}, func(app *zero.App) {
			app.Use(stock.Compress(5))
			app.WebSocket("/", echoesMessages)
		})
		conn := app.connect("/")
		time.Sleep(1200 * time.Millisecond)
		wantEcho(t, conn, "still here")
		must(t, conn.Close(websocket.StatusNormalClosure, ""))
		app.counted(`app_http_response_count{method="GET",path="/",status="101"} 1`)
		if log := app.wholeLog(); strings.Contains(log, "ERROR") {
			t.Error("a peer that left is logged as an error")
		}
	})
}

func TestAWebSocketIsSameOriginUnlessCORSAllowsMore(t *testing.T) {
	t.Parallel()
	for allowed, friend := range map[string]int{"": 403, "https://friend.example": 101} {
		app := serve(t, env{"CORS_ALLOWED_ORIGINS": allowed}, func(app *zero.App) { app.WebSocket("/", echoesMessages) })
		for origin, want := range map[string]int{app.url: 101, "https://friend.example": friend, "https://other.example": 403, "null": 403} {
			conn, response, err := websocket.Dial(t.Context(), app.url, &websocket.DialOptions{HTTPClient: app.client, HTTPHeader: http.Header{"Origin": {origin}}})
			if err == nil {
				must(t, conn.CloseNow())
			}
			if response == nil || response.StatusCode != want {
				t.Errorf("with %q allowed, %s got %v, want %d", allowed, origin, err, want)
			}
		}
		app.ask("GET /").is(426, `{"error":"this route needs a WebSocket handshake"}`)
	}
}

func TestAWebSocketMessagePastTheLimitClosesWith1009(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.WebSocket("/default", echoesMessages)
		app.WebSocket("/small", echoesMessages, zero.MaxBodySize(10))
		group := app.With(zero.MaxBodySize(20))
		group.WebSocket("/group", echoesMessages)
		group.WebSocket("/own", echoesMessages, zero.MaxBodySize(30))
	})
	for target, limit := range map[string]int{"/default": 1 << 20, "/small": 10, "/group": 20, "/own": 30} {
		conn := app.connect(target)
		wantEcho(t, conn, strings.Repeat("x", limit))
		must(t, conn.Write(t.Context(), websocket.MessageText, make([]byte, limit+1)))
		wantClose(t, conn, websocket.StatusMessageTooBig, "")
	}
}

func TestAWebSocketClosesAsItsHandlerEnded(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, nil, func(app *zero.App) {
			app.WebSocket("/{end}", func(ctx *zero.Context, _ *websocket.Conn) error {
				if ctx.Param("end") == "panic" {
					panic("private panic")
				}
				return map[string]error{
					"refused": zero.NewError(403, "no room "+strings.Repeat("é", 100)).WithCause(errors.New("private cause")),
					"failed":  fmt.Errorf("private fault: %w", io.EOF),
				}[ctx.Param("end")]
			})
		})
		wantClose(t, app.connect("/done"), websocket.StatusNormalClosure, "")
		wantClose(t, app.connect("/refused"), websocket.StatusPolicyViolation, "no room")
		wantClose(t, app.connect("/failed"), websocket.StatusInternalError, "")
		wantClose(t, app.connect("/panic"), websocket.StatusInternalError, "")
		for _, detail := range []string{"private cause", "private fault", "private panic"} {
			app.logged(detail)
		}
	})
}

func TestWebSocketsCloseWith1001AndDoNotHoldUpTheDrain(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		app := serveInMemory(t, nil, func(app *zero.App) {
			app.WebSocket("/reads", echoesMessages)
			app.WebSocket("/waits", func(ctx *zero.Context, _ *websocket.Conn) error { return waitsForItsContext(ctx) })
			app.WebSocket("/floods", func(ctx *zero.Context, conn *websocket.Conn) (err error) {
				for message := make([]byte, 1<<20); err == nil; {
					err = conn.Write(ctx, websocket.MessageBinary, message)
				}
				return err
			})
		})
		reads, waits := app.connect("/reads"), app.connect("/waits")
		app.connect("/reads") // these two never answer
		app.connect("/floods")
		synctest.Wait() // until the flood has filled the buffers
		defer wantWithin(t, time.Now(), time.Second)
		app.beginStop()
		wantClose(t, reads, websocket.StatusGoingAway, "shutting down")
		wantClose(t, waits, websocket.StatusGoingAway, "shutting down")
		must(t, app.stop())
	})
}

func TestAWebSocketRoutePicksItsPreferredSubprotocol(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.WebSocket("/", func(ctx *zero.Context, conn *websocket.Conn) error {
			return conn.Write(ctx, websocket.MessageText, []byte(conn.Subprotocol()))
		}, zero.Subprotocols("chat.v2", "chat.v1"))
	})
	for offered, want := range map[string]string{"chat.v1 chat.v2": "chat.v2", "mqtt chat.v1": "chat.v1", "mqtt": "", "": ""} {
		conn, _, err := websocket.Dial(t.Context(), app.url, &websocket.DialOptions{HTTPClient: app.client, Subprotocols: strings.Fields(offered)})
		must(t, err)
		if _, seen, err := conn.Read(t.Context()); err != nil || string(seen) != want || conn.Subprotocol() != want {
			t.Errorf("offered %q: the client has %q and the handler %q (%v), want %q", offered, conn.Subprotocol(), seen, err, want)
		}
		_ = conn.CloseNow()
	}
}
