package zero_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

type socketHandler = func(*zero.Context, *websocket.Conn) error

// throughAProxy connects a peer to handler. ended gives how long the handler ran.
func throughAProxy(t *testing.T, name string, handler socketHandler, peer func(t *testing.T, conn *websocket.Conn, ended <-chan time.Duration)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			listener := newMemoryListener()
			app, ended := zerotest.NewApp(t, nil, zero.WithListener(listener)), make(chan time.Duration, 1)
			app.WebSocket("/", func(ctx *zero.Context, conn *websocket.Conn) error {
				defer func(start time.Time) { ended <- time.Since(start) }(time.Now())
				return handler(ctx, conn)
			})
			ctx, stop := context.WithTimeout(t.Context(), 2*time.Hour)
			stopped := make(chan error)
			go func() { stopped <- app.RunContext(ctx) }()
			client, err := listener.dial(time.Minute)
			must(t, err)
			defer func() {
				_ = client.Close()
				stop()
				if err := <-stopped; err != nil || strings.Contains(app.Logs(), "handler failed") {
					t.Errorf("the app stopped with %v: %s", err, app.Logs())
				}
			}()
			transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return client, nil }}
			conn, _, err := websocket.Dial(ctx, "ws://app.test/", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
			must(t, err)
			defer func() { _ = conn.CloseNow() }()
			conn.SetReadLimit(-1)
			peer(t, conn, ended)
		})
	})
}

func writesEvery(pause time.Duration, size int) socketHandler {
	return func(ctx *zero.Context, conn *websocket.Conn) (err error) {
		for message := make([]byte, size); err == nil; {
			err = conn.Write(ctx, websocket.MessageBinary, message)
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
		return err
	}
}

func TestALiveWebSocketPeerIsKept(t *testing.T) {
	busyThenEchoes := func(ctx *zero.Context, conn *websocket.Conn) error {
		time.Sleep(time.Hour)
		return echoesMessages(ctx, conn)
	}
	for name, size := range map[string]int{"a busy handler": 200, "a busy handler with much to read": 500_000} {
		throughAProxy(t, name, busyThenEchoes, func(t *testing.T, conn *websocket.Conn, _ <-chan time.Duration) {
			wantEcho(t, conn, strings.Repeat("x", size))
		})
	}
	throughAProxy(t, "a quiet connection", echoesMessages, func(t *testing.T, conn *websocket.Conn, _ <-chan time.Duration) {
		time.AfterFunc(time.Hour, func() { _ = conn.Write(t.Context(), websocket.MessageText, nil) })
		_, _, err := conn.Read(t.Context())
		must(t, err)
	})
	throughAProxy(t, "a peer that only writes", echoesMessages, func(t *testing.T, conn *websocket.Conn, ended <-chan time.Duration) {
		for range 20 {
			time.Sleep(30 * time.Second)
			must(t, conn.Write(t.Context(), websocket.MessageText, nil))
		}
		if len(ended) > 0 {
			t.Errorf("dropped after %s", <-ended)
		}
	})
	for name, size := range map[string]int{"a handler that only writes": 1, "a peer that reads slowly": 3 << 20} {
		throughAProxy(t, name, writesEvery(10*time.Minute, size), func(t *testing.T, conn *websocket.Conn, _ <-chan time.Duration) {
			for range 3 {
				_, message, err := conn.Reader(t.Context())
				for ; err == nil; time.Sleep(time.Second) {
					_, err = io.CopyN(io.Discard, message, 10<<10)
				}
				if err != io.EOF { //nolint:errorlint // a wrapped EOF is the connection's end, not the message's
					t.Fatal(err)
				}
			}
		})
	}
}

func TestADeadWebSocketPeerIsDropped(t *testing.T) {
	for name, handler := range map[string]socketHandler{
		"reads":  echoesMessages,
		"waits":  func(ctx *zero.Context, _ *websocket.Conn) error { <-ctx.Done(); return ctx.Err() },
		"writes": writesEvery(time.Second, 1),
	} {
		throughAProxy(t, name, handler, func(t *testing.T, conn *websocket.Conn, ended <-chan time.Duration) {
			must(t, conn.Write(t.Context(), websocket.MessageText, []byte("last words")))
			if took := <-ended; took <= time.Minute || took > 100*time.Second {
				t.Errorf("the handler ended after %s", took)
			}
		})
	}
}

func TestAWriteToAWebSocketPeerThatStoppedReadingEnds(t *testing.T) {
	throughAProxy(t, "floods", writesEvery(0, 1<<20), func(t *testing.T, _ *websocket.Conn, ended <-chan time.Duration) {
		if took := <-ended; took != 30*time.Second {
			t.Errorf("the write ended after %s", took)
		}
	})
}
