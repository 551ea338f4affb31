package server

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/lazycontext"
)

const (
	// maxPendingBytes is the longest body that gets a Content-Length without
	// declaring one, as in net/http.
	maxPendingBytes = 2 << 10
	// maxUnsentBytes is how much waits for a flush.
	maxUnsentBytes = 4 << 10
	// maxCopyBytes is the most that is copied to go out with what came before it.
	// It is one TLS record.
	maxCopyBytes = 16 << 10
	// minSendfileBytes is where sendfile saves more than the head's own packet costs.
	minSendfileBytes = 32 << 10
)

var errHandlerReturned = errors.New("http: response used after the handler returned")

// A response is the fast path's http.ResponseWriter. It follows net/http's.
type response struct {
	conn    *conn
	ctx     lazycontext.Context // the request's
	header  responseHeader
	body    requestBody
	*output // nil once the handler has returned or hijacked the connection

	head
	written    int64
	err        error // of the first write that failed
	isHEAD     bool
	closeAfter bool
	fullDuplex bool
	hijacked   bool
}

// output is pooled, so that an idle connection holds none.
type output struct {
	unsent  []byte // ready for the connection
	pending []byte // of the body, and not yet framed
}

var outputs = sync.Pool{New: func() any { return new(output) }}

func newResponse(c *conn, r *http.Request, body []byte) *response {
	w := &response{conn: c, output: outputs.Get().(*output), isHEAD: r.Method == http.MethodHead, closeAfter: r.Close}
	if len(body) > 0 {
		w.body.unread = body
		r.Body = &w.body
	}
	return w
}

func (w *response) Header() http.Header { return w.header.asMap() }

// PeekHeader is Header, but nil while the response has only default headers.
func (w *response) PeekHeader() http.Header { return w.header.fields }

// SetDefaultHeader sets a header, by its canonical name, unless that is set.
func (w *response) SetDefaultHeader(name string, values []string) { w.header.setDefault(name, values) }

// begin starts the response if the handler has not, or says why it cannot be written.
func (w *response) begin() error {
	switch {
	case w.hijacked:
		return http.ErrHijacked
	case w.output == nil:
		return errHandlerReturned
	case w.status == 0:
		w.WriteHeader(http.StatusOK)
	}
	return nil
}

func (w *response) Write(p []byte) (int, error) {
	if err := w.begin(); err != nil || len(p) == 0 {
		return 0, err
	}
	if !bodyAllowed(w.status) {
		return 0, http.ErrBodyNotAllowed
	}
	w.written += int64(len(p))
	if w.length >= 0 && w.written > w.length {
		return 0, http.ErrContentLength
	}
	if len(w.pending)+len(p) <= maxPendingBytes {
		w.pending = append(w.pending, p...)
	} else {
		w.frame(p)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

// frame ends the head, and puts the pending bytes and then p after it, as one chunk.
func (w *response) frame(p []byte) {
	if !w.headEnded {
		moved := min(len(p), sniffBytes)
		w.pending, p = append(w.pending, p[:moved]...), p[moved:]
		w.endHead(false)
	}
	pending := w.pending
	w.pending = w.pending[:0]
	size := len(pending) + len(p)
	if size == 0 || w.isHEAD {
		return
	}
	if w.chunked {
		w.unsent = append(strconv.AppendInt(w.unsent, int64(size), 16), crlf...)
	}
	w.unsent = append(w.unsent, pending...)
	if len(w.unsent)+len(p) <= maxCopyBytes {
		w.unsent = append(w.unsent, p...)
	} else {
		w.send(p)
	}
	if w.chunked {
		w.unsent = append(w.unsent, crlf...)
	}
	if len(w.unsent) > maxUnsentBytes {
		w.send(nil)
	}
}

// send writes the unsent bytes and then p.
func (w *response) send(p []byte) {
	c, unsent := w.conn, w.unsent
	w.unsent = w.unsent[:0]
	switch {
	case w.err != nil || len(unsent)+len(p) == 0:
	case len(p) > 0 && c.tls == nil:
		w.fail(c.socket.writeBoth(unsent, p))
	default:
		_, err := c.stream.Write(unsent)
		if err == nil && len(p) > 0 {
			_, err = c.stream.Write(p)
		}
		w.fail(err)
	}
}

func (w *response) fail(err error) {
	if err != nil {
		w.err = err
		w.conn.cancel()
	}
}

// ReadFrom uses sendfile for a large file that fits the declared length.
func (w *response) ReadFrom(source io.Reader) (int64, error) {
	limited, _ := source.(*io.LimitedReader)
	size := w.length - w.written
	if w.status == 0 || w.isHEAD || w.chunked || w.needsType || !bodyAllowed(w.status) || w.conn.tls != nil ||
		limited == nil || limited.N < minSendfileBytes || limited.N > size || !isRegularFile(limited.R) {
		return buffer.Copy(struct{ io.Writer }{w}, source)
	}
	if err := w.FlushError(); err != nil {
		return 0, err
	}
	n, err := w.conn.socket.ReadFrom(limited)
	w.written += n
	w.fail(err)
	return n, err
}

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) FlushError() error {
	if err := w.begin(); err != nil {
		return err
	}
	w.frame(nil)
	w.send(nil)
	return w.err
}

// finish sends the rest, and reports whether the connection can carry another request.
func (w *response) finish() bool {
	_ = w.begin() // cannot fail here
	if !w.headEnded {
		w.endHead(true)
	}
	w.frame(nil)
	if w.chunked {
		w.appendTrailers()
	}
	w.send(nil)
	_ = w.conn.stream.SetWriteDeadline(time.Time{})
	short := w.length >= 0 && w.written != w.length && !w.isHEAD && bodyAllowed(w.status)
	return w.err == nil && !w.closeAfter && !w.untilClose && !short
}

// release cuts the response off from the connection, so that a goroutine that
// outlives the handler cannot touch another request's bytes.
func (w *response) release() {
	if w.output == nil {
		return
	}
	if w.headEnded {
		w.send(nil) // what a panic left
	}
	w.conn.stopWatching()
	_ = w.body.Close()
	if cap(w.unsent) <= 2*maxCopyBytes {
		w.unsent, w.pending = w.unsent[:0], w.pending[:0]
		outputs.Put(w.output)
	}
	w.output = nil
}

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if w.output == nil {
		return nil, nil, w.begin()
	}
	if w.status != 0 {
		w.Flush()
	}
	c := w.conn
	unread := w.body.closeAndTake()
	w.release()
	w.hijacked, c.hijacked = true, true
	c.socket.removeTimeout()
	c.server.conns.remove(c.stream)

	// Callers expect whatever has been read to be in the reader's buffer.
	unread = slices.Concat(unread, c.input.bytes)
	reader := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread), hijackedReader{c}), max(inputSize, len(unread)))
	_, _ = reader.Peek(len(unread))
	return c.stream, bufio.NewReadWriter(reader, bufio.NewWriter(c.stream)), nil
}

// A hijackedReader cancels the request when a read fails, as net/http's does.
type hijackedReader struct{ conn *conn }

func (r hijackedReader) Read(p []byte) (int, error) {
	n, err := r.conn.stream.Read(p)
	if err != nil {
		r.conn.cancel()
	}
	return n, err
}

func (w *response) SetWriteDeadline(deadline time.Time) error {
	return w.conn.stream.SetWriteDeadline(deadline)
}

func (w *response) SetReadDeadline(deadline time.Time) error {
	switch {
	case w.hijacked:
		return w.conn.stream.SetReadDeadline(deadline)
	case w.body.hasUnread(): // it has all arrived, and net/http lifts the deadline at its end
		return nil
	}
	return w.conn.watcher.setDeadline(deadline)
}

func (w *response) EnableFullDuplex() error {
	w.fullDuplex = true
	return nil
}
