package zero

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/panics"
)

const (
	defaultMessageSize = 1 << 20
	// farewellTime is how long a live connection's peer may hold up its closing.
	farewellTime = 500 * time.Millisecond
)

// WebSocket adds a route that upgrades to a WebSocket. A browser may connect
// from the same origin, or from one that CORS_ALLOWED_ORIGINS names. The route
// has no timeout, and [MaxBodySize] limits each message, to 1 MiB by default.
//
// The connection is closed when handler returns: with 1000, or 1011 after an
// error, or the message of a [NewError] and 1008. At shutdown it is closed with
// 1001 and ctx is cancelled. A handler that only writes should call conn.CloseRead.
func (r *Router) WebSocket(pattern string, handler func(ctx *Context, conn *websocket.Conn) error, opts ...RouteOption) {
	opts = append([]RouteOption{Timeout(0), MaxBodySize(defaultMessageSize)}, opts...)
	r.Handle(http.MethodGet, pattern, func(ctx *Context) error { return serveWebSocket(ctx, handler) }, opts...)
}

func serveWebSocket(ctx *Context, handler func(*Context, *websocket.Conn) error) error {
	a, w := ctx.state.app, &handshakeWriter{ResponseWriter: ctx.response}
	allows := a.protection.allowsOrigin
	conn, err := websocket.Accept(w, ctx.request, &websocket.AcceptOptions{InsecureSkipVerify: allows != nil && allows(ctx.request.Header.Get("Origin"))})
	if err != nil { // whose text quotes the request's headers
		if w.refusal == http.StatusForbidden {
			return NewError(w.refusal, "this origin may not open a WebSocket")
		}
		return NewError(w.refusal, "this route needs a WebSocket handshake")
	}
	conn.SetReadLimit(cmp.Or(ctx.state.match.via.MaxBodySize, -1))
	hangUp := func(code websocket.StatusCode, reason string) {
		defer time.AfterFunc(farewellTime, func() { _ = w.socket.Close() }).Stop()
		_ = conn.Close(code, reason) // the peer may have gone first
	}

	stopWatching := a.lifecycle.onDrain(func() {
		hangUp(websocket.StatusGoingAway, "the server is shutting down")
		ctx.cancel() // only now: it would cut the connection without a word
	})
	err = panics.CatchAndLog(ctx.Logger(), func() error { return handler(ctx, conn) })
	if goneAway := stopWatching(); goneAway {
		return nil
	}

	own, isOwn := errors.AsType[*Error](err)
	switch {
	case isOwn:
		const maxReason = 123
		ctx.state.failure.Store(&failure{err: err, response: &Error{status: http.StatusSwitchingProtocols}}) // for the request's line
		hangUp(websocket.StatusPolicyViolation, strings.ToValidUTF8(own.message[:min(len(own.message), maxReason)], ""))
	case err == nil || w.socket.explains(err):
		hangUp(websocket.StatusNormalClosure, "")
	default:
		ctx.Logger().Error("a WebSocket handler failed", zap.Error(err))
		hangUp(websocket.StatusInternalError, "")
	}
	return nil
}

// A watchedSocket knows whether it has failed or been closed.
type watchedSocket struct {
	net.Conn
	gone atomic.Bool
}

// explains reports whether err is only the connection's end. While that still
// stands, the same errors have come from elsewhere, such as a database.
func (s *watchedSocket) explains(err error) bool {
	return errors.Is(err, websocket.ErrMessageTooBig) || s.gone.Load() && (websocket.CloseStatus(err) != -1 ||
		errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Canceled) || brokeConnection(err))
}

func (s *watchedSocket) Read(p []byte) (int, error)  { return s.note(s.Conn.Read(p)) }
func (s *watchedSocket) Write(p []byte) (int, error) { return s.note(s.Conn.Write(p)) }

func (s *watchedSocket) Close() error {
	s.gone.Store(true)
	return s.Conn.Close()
}

func (s *watchedSocket) note(n int, err error) (int, error) {
	if err != nil {
		s.gone.Store(true)
	}
	return n, err
}

// A handshakeWriter holds back the library's plain-text refusals, and keeps the socket.
type handshakeWriter struct {
	http.ResponseWriter
	refusal int
	socket  watchedSocket
}

func (w *handshakeWriter) WriteHeader(status int) {
	if status == http.StatusSwitchingProtocols {
		w.ResponseWriter.WriteHeader(status)
	} else {
		w.refusal = status
	}
}

func (w *handshakeWriter) Write(p []byte) (int, error) { return len(p), nil }

func (w *handshakeWriter) Hijack() (_ net.Conn, buffered *bufio.ReadWriter, err error) {
	if w.socket.Conn, buffered, err = http.NewResponseController(w.ResponseWriter).Hijack(); err != nil {
		return nil, nil, err
	}
	buffered.Writer.Reset(&w.socket) // hijacking flushed it
	return &w.socket, buffered, nil
}
