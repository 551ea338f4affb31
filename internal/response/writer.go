// Package response wraps an http.ResponseWriter so that a handler's goroutines
// can share it, and so that a client which stops reading cannot hold it.
package response

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/server"
)

// BufferSize is what net/http holds back before it writes to the socket, and
// the most that it works out a Content-Length for.
const BufferSize = 2048

var (
	// ErrStarted refuses a second response.
	ErrStarted = errors.New("zero: the request has already been answered")
	// ErrClosed refuses a write after Close.
	ErrClosed = errors.New("zero: the handler has already returned")
	// ErrWrite wraps each error of the connection.
	ErrWrite = errors.New("writing to the client")
)

// A Writer knows whether its response has started, refuses writes once closed,
// and limits the time of each write. It is safe for concurrent use.
type Writer struct {
	next         http.ResponseWriter
	writeTimeout time.Duration
	shortTimeout atomic.Int64 // replaces writeTimeout, if set

	mu       sync.Mutex
	status   int // 0 until the response starts
	implied  int // the status if a write starts it, or 0 for 200
	written  int64
	closed   bool
	hijacked bool
}

// Init makes w write to next. A writeTimeout of 0 leaves deadlines to next.
func (w *Writer) Init(next http.ResponseWriter, writeTimeout time.Duration) {
	w.next, w.writeTimeout = next, writeTimeout
}

// SetImpliedStatus gives the status of a response that starts without WriteHeader.
func (w *Writer) SetImpliedStatus(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.implied = status
}

// Respond runs write as the one response, or returns why it cannot. Status is
// implied while write runs.
func (w *Writer) Respond(status int, write func(http.ResponseWriter)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.checkUnstarted(); err != nil {
		return err
	}
	outer := w.implied
	defer func() { w.implied = outer }()
	w.implied = status
	write(locked{w})
	return nil
}

// Started reports whether the status has been written.
func (w *Writer) Started() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status != 0
}

// checkUnstarted needs w.mu locked.
func (w *Writer) checkUnstarted() error {
	switch {
	case w.closed:
		return ErrClosed
	case w.status != 0:
		return ErrStarted
	}
	return nil
}

// Close waits for a write that is under way, and returns the status sent, or 0.
func (w *Writer) Close() (status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return w.status
}

// FlushTruncated sends what is buffered of a failed response, if the client
// will be able to detect that its end is missing.
func (w *Writer) FlushTruncated(r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed && w.written > 0 && r.ProtoAtLeast(1, 1) && r.Method != http.MethodHead && w.next.Header().Get("Content-Length") == "" {
		_ = w.flush()
	}
}

// Header implements http.ResponseWriter.
func (w *Writer) Header() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed && !w.hijacked { // httputil.ReverseProxy builds its 101 here after it hijacks
		return http.Header{}
	}
	return w.next.Header()
}

// WriteHeader implements http.ResponseWriter.
func (w *Writer) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.checkUnstarted() == nil {
		locked{w}.WriteHeader(status)
	}
}

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0, ErrClosed
	}
	return locked{w}.Write(p)
}

// ReadFrom implements io.ReaderFrom.
func (w *Writer) ReadFrom(source io.Reader) (int64, error) {
	if limited, ok := source.(*io.LimitedReader); ok {
		// A small file goes out sooner with its headers than after them.
		if _, isFile := limited.R.(syscall.Conn); isFile && limited.N > BufferSize {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.closed {
				return 0, ErrClosed
			}
			return locked{w}.ReadFrom(limited)
		}
	}
	// Any other source may keep us waiting, which must not count against the client.
	return buffer.Copy(struct{ io.Writer }{w}, source)
}

// Flush implements http.Flusher.
func (w *Writer) Flush() { _ = w.FlushError() }

// FlushError is for http.ResponseController.
func (w *Writer) FlushError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return ErrClosed
	}
	return w.flush()
}

func (w *Writer) flush() error {
	if w.status == 0 { // middleware such as chi's Compress would set its headers too late
		locked{w}.WriteHeader(cmp.Or(w.implied, http.StatusOK))
	}
	return w.withDeadline(http.NewResponseController(w.next).Flush)
}

// Hijack implements http.Hijacker.
func (w *Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, nil, ErrClosed
	}
	conn, buffered, err := http.NewResponseController(w.next).Hijack()
	if err == nil {
		w.status, w.closed, w.hijacked = cmp.Or(w.status, http.StatusSwitchingProtocols), true, true
	}
	return conn, buffered, err
}

// Unwrap is for http.ResponseController.
func (w *Writer) Unwrap() http.ResponseWriter { return w.next }

// withDeadline limits one write. The deadline is lifted after it, since in
// HTTP/2 it would also end a stream that is merely quiet.
func (w *Writer) withDeadline(write func() error) error {
	if w.writeTimeout > 0 {
		control := http.NewResponseController(w.next)
		if control.SetWriteDeadline(time.Now().Add(w.writeTimeout)) == nil {
			defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // the next write would fail too
		}
		if short := w.shortTimeout.Load(); short > 0 { // read last, in case the line above undid it
			w.ShortenWriteTimeout(time.Duration(short))
		}
	}
	if err := write(); err != nil {
		return fmt.Errorf("%w: %w", ErrWrite, err)
	}
	return nil
}

// ShortenWriteTimeout limits each write, even one that is under way, to timeout.
func (w *Writer) ShortenWriteTimeout(timeout time.Duration) {
	w.shortTimeout.Store(int64(timeout))
	_ = http.NewResponseController(w.next).SetWriteDeadline(time.Now().Add(timeout))
}

// locked is a Writer whose lock its user holds.
type locked struct{ w *Writer }

func (l locked) Header() http.Header { return l.w.next.Header() }

func (l locked) WriteHeader(status int) {
	l.w.next.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		l.w.status = status
	}
}

// start leaves a 200 to the next writer, which may want to see the first bytes.
func (l locked) start() {
	if l.w.status == 0 && l.w.implied != 0 && l.w.implied != http.StatusOK {
		l.WriteHeader(l.w.implied)
	}
	l.w.status = cmp.Or(l.w.status, http.StatusOK)
}

func (l locked) Write(p []byte) (written int, err error) {
	w := l.w
	l.start()
	w.written += int64(len(p))
	if w.written <= BufferSize {
		return w.next.Write(p)
	}
	for chunk := range slices.Chunk(p, server.WriteChunk) {
		if err = w.withDeadline(func() error {
			n, err := w.next.Write(chunk)
			written += n
			return err
		}); err != nil {
			break
		}
	}
	return written, err
}

// ReadFrom lets net/http send a file without copying it.
func (l locked) ReadFrom(source io.Reader) (copied int64, err error) {
	w := l.w
	l.start()
	whole, ok := source.(*io.LimitedReader)
	if !ok {
		whole = &io.LimitedReader{R: source, N: math.MaxInt64}
	}
	for n := int64(server.WriteChunk); n == server.WriteChunk && whole.N > 0 && err == nil; {
		// One LimitedReader within another would hide the file from sendfile.
		err = w.withDeadline(func() (err error) {
			n, err = io.Copy(w.next, io.LimitReader(whole.R, min(whole.N, server.WriteChunk)))
			return err
		})
		whole.N, copied, w.written = whole.N-n, copied+n, w.written+n
	}
	return copied, err
}
