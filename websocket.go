package zero

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/wsconn"
)

const (
	defaultMessageSize = 1 << 20
	// closeTimeout is how long a peer may delay the closing of a WebSocket or an event stream.
	closeTimeout = 500 * time.Millisecond
)

// WebSocket adds a route that upgrades to a WebSocket. A browser may connect
// from the same origin, or from one that CORS_ALLOWED_ORIGINS names. The route
// has no timeout, and [MaxBodySize] limits each message, to 1 MiB by default.
//
// The connection is closed when handler returns: with 1000, or 1011 after an
// error, or the message of a [NewError] and 1008. At shutdown it is closed with
// 1001 and ctx is cancelled. A handler that only writes should call conn.CloseRead.
//
// Pings keep a quiet connection open. A peer that stops answering them, or
// stops reading, is dropped, and ctx is cancelled.
func (r *Router) WebSocket(pattern string, handler func(ctx *Context, conn *websocket.Conn) error, opts ...RouteOption) {
	group := *r // a group's size limit overrides the default, but its timeout is for requests
	group.options = slices.Concat([]RouteOption{MaxBodySize(defaultMessageSize)}, r.options, []RouteOption{Timeout(0)})
	group.Get(pattern, func(ctx *Context) error { return serveWebSocket(ctx, handler) }, opts...)
}

// Subprotocols names the subprotocols that a WebSocket route speaks, the
// preferred one first. conn.Subprotocol returns the first that the client
// offered too, or "" if there is none.
func Subprotocols(names ...string) RouteOption {
	names = slices.Clone(names)
	return func(r *Route) { r.Metadata[subprotocolsKey{}] = names }
}

type subprotocolsKey struct{}

func serveWebSocket(ctx *Context, handler func(*Context, *websocket.Conn) error) error {
	a, rt := ctx.state.app, ctx.state.match.via
	subprotocols, _ := rt.Metadata[subprotocolsKey{}].([]string)
	allowsOrigin := a.protection.allowsOrigin
	conn, socket, status := wsconn.Accept(ctx.response, ctx.request, wsconn.Options{
		AcceptOptions: websocket.AcceptOptions{
			Subprotocols:       subprotocols,
			InsecureSkipVerify: allowsOrigin != nil && allowsOrigin(ctx.request.Header.Get("Origin")),
		},
		WriteTimeout: a.settings.writeTimeout,
		OnDrop:       ctx.lazy.Cancel,
	})
	if status == http.StatusForbidden {
		return NewError(status, "this origin may not open a WebSocket")
	}
	if conn == nil {
		return NewError(status, "this route needs a WebSocket handshake")
	}
	conn.SetReadLimit(cmp.Or(rt.MaxBodySize, -1))
	closeWith := func(code websocket.StatusCode, reason string) {
		defer time.AfterFunc(closeTimeout, func() { _ = socket.Close() }).Stop()
		_ = conn.Close(code, reason) // the peer may have closed first
	}

	stopWatching := a.lifecycle.onDrain(func() {
		closeWith(websocket.StatusGoingAway, "the server is shutting down")
		ctx.lazy.Cancel() // any earlier, it would close the connection with no close frame
	})
	err := panics.CatchAndLog(ctx.Logger(), func() error { return handler(ctx, conn) })
	if closedByShutdown := stopWatching(); closedByShutdown {
		return nil
	}

	public, isPublic := errors.AsType[*Error](err)
	switch {
	case isPublic:
		const maxReason = 123
		ctx.state.failure.Store(&failure{err: err, response: &Error{status: http.StatusSwitchingProtocols}}) // for the request's log line
		closeWith(websocket.StatusPolicyViolation, strings.ToValidUTF8(public.message[:min(len(public.message), maxReason)], ""))
	case err == nil || isWebSocketEnd(err, socket):
		closeWith(websocket.StatusNormalClosure, "")
	default:
		ctx.Logger().Error("a WebSocket handler failed", zap.Error(err))
		closeWith(websocket.StatusInternalError, "")
	}
	return nil
}

// isWebSocketEnd reports whether err says only that the connection has ended.
// While it is open, the same errors come from elsewhere, such as a database.
func isWebSocketEnd(err error, socket *wsconn.Socket) bool {
	return errors.Is(err, websocket.ErrMessageTooBig) || socket.Ended() && (websocket.CloseStatus(err) != -1 ||
		errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, io.ErrClosedPipe) ||
		errors.Is(err, context.Canceled) || brokeConnection(err))
}
