// Package response wraps an http.ResponseWriter so that a handler's goroutines
// can share it.
package response

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"

	"github.com/zero/zero/internal/buffer"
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

// A Writer knows whether its response has started, and refuses writes once
// closed. It is safe for concurrent use.
type Writer struct {
	next http.ResponseWriter

	mu       sync.Mutex
	status   int // 0 until the response starts
	implied  int // the status if a write starts it, or 0 for 200
	written  int64
	closed   bool
	hijacked bool
}

// Init makes w write to next.
func (w *Writer) Init(next http.ResponseWriter) { w.next = next }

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
	if !isFile(source) { // it may keep us waiting, so the lock is held only for each write
		return buffer.Copy(struct{ io.Writer }{w}, source)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0, ErrClosed
	}
	return locked{w}.ReadFrom(source)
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
	return wrap(http.NewResponseController(w.next).Flush())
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

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrWrite, err)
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

func (l locked) Write(p []byte) (int, error) {
	l.start()
	l.w.written += int64(len(p))
	n, err := l.w.next.Write(p)
	return n, wrap(err)
}

// ReadFrom lets the server send a file without copying it.
func (l locked) ReadFrom(source io.Reader) (int64, error) {
	if !isFile(source) {
		return buffer.Copy(struct{ io.Writer }{l}, source)
	}
	l.start()
	n, err := io.Copy(l.w.next, source)
	l.w.written += n
	return n, wrap(err)
}

// isFile is false of a small file, which goes out sooner with its headers than after them.
func isFile(source io.Reader) bool {
	limited, ok := source.(*io.LimitedReader)
	if !ok || limited.N <= BufferSize {
		return false
	}
	_, ok = limited.R.(syscall.Conn)
	return ok
}
