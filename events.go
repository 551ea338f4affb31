package zero

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/response"
)

// keepAliveInterval is well within the minute after which proxies drop a quiet response.
const keepAliveInterval = 15 * time.Second

// An Event is one server-sent event.
type Event struct {
	Name string // empty for "message"
	ID   string // a browser that reconnects sends the last one as Last-Event-ID
	Data any    // a string is sent as it is, anything else as JSON
}

// An EventStream sends events to one client. It is safe for concurrent use.
type EventStream struct {
	ctx *Context
	mu  sync.Mutex // keeps an event and its flush together
}

// Events adds a GET route that streams server-sent events until handler
// returns. The stream is open when handler is called, so refuse a request in
// middleware. The route has no timeout; ctx is cancelled when the client leaves
// or the app begins to shut down.
func (r *Router) Events(pattern string, handler func(ctx *Context, stream *EventStream) error, opts ...RouteOption) {
	r.Get(pattern, func(ctx *Context) error { return serveEvents(ctx, handler) }, append([]RouteOption{Timeout(0)}, opts...)...)
}

func serveEvents(ctx *Context, handler func(*Context, *EventStream) error) error {
	header := ctx.response.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache")
	header.Set("X-Accel-Buffering", "no") // or nginx holds events back
	if err := ctx.response.FlushError(); err != nil || ctx.request.Method == http.MethodHead {
		return err
	}

	stream := &EventStream{ctx: ctx}
	var keepAlive sync.WaitGroup
	defer keepAlive.Wait()
	defer ctx.lazy.Cancel()
	keepAlive.Go(stream.keepAlive)
	// A client that has stopped reading must not hold up the drain.
	shortenWriteDeadline := func() {
		_ = http.NewResponseController(&ctx.state.response).SetWriteDeadline(time.Now().Add(closeTimeout))
	}
	stopWatching := ctx.state.app.lifecycle.onDrain(func() {
		ctx.lazy.Cancel()
		shortenWriteDeadline()
	})
	defer func() {
		if draining := stopWatching(); draining {
			shortenWriteDeadline() // anew, for the end of the response
		}
	}()

	err := handler(ctx, stream)
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, response.ErrWrite)) {
		return nil // that is how a stream ends
	}
	return err
}

func (s *EventStream) keepAlive() {
	for ticks := time.Tick(keepAliveInterval); ; {
		select {
		case <-ticks:
			_ = s.write(":\n\n") // a failed write cancels the request
		case <-s.ctx.Done():
			return
		}
	}
}

// Send writes event and flushes it. Line breaks in its data stay data, though
// a browser reads each as \n.
func (s *EventStream) Send(event Event) error {
	if strings.ContainsAny(event.Name+event.ID, "\r\n\x00") {
		return errors.New("zero: an event's name and ID cannot hold a line break or NUL")
	}
	data, isText := event.Data.(string)
	if !isText {
		encoded, err := json.Append(nil, event.Data)
		if err != nil {
			return fmt.Errorf("encoding an event as JSON: %w", err)
		}
		data = string(encoded)
	}
	var fields string
	if event.Name != "" {
		fields += "event: " + event.Name + "\n"
	}
	if event.ID != "" {
		fields += "id: " + event.ID + "\n"
	}
	data = strings.ReplaceAll(strings.ReplaceAll(data, "\r\n", "\n"), "\r", "\n")
	return s.write(fields + "data: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n")
}

func (s *EventStream) write(text string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if _, err := s.ctx.response.Write([]byte(text)); err != nil {
		return err
	}
	return s.ctx.response.FlushError()
}
