package zero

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

const (
	// bufferedBytes is what net/http holds back before it writes to the socket,
	// and the most that it works out a Content-Length for.
	bufferedBytes = 2048
	// writeStep is how much a client must take within each spell of patience.
	writeStep = server.WriteChunk
)

var (
	errSecondReply = errors.New("zero: the request has already been answered")
	errLateReply   = errors.New("zero: the handler has already returned")
	errConnection  = errors.New("writing to the client")
)

// A response is an http.ResponseWriter that knows whether its reply has begun,
// refuses writes once closed, and gives up on a client that stops reading.
type response struct {
	writer   http.ResponseWriter
	patience time.Duration // 0 if an outer response keeps the deadlines
	hurried  atomic.Bool   // patience is cut to farewellTime

	mu       sync.Mutex
	status   int // 0 until the reply begins
	written  int64
	closed   bool
	hijacked bool
}

// answer runs write as the one reply, or returns why it cannot.
func (w *response) answer(write func(http.ResponseWriter)) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.refusal()
	if err == nil {
		write(lockedResponse{w})
	}
	return err
}

func (w *response) begun() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status != 0
}

// refusal is why a reply cannot begin, or nil. w.mu is locked.
func (w *response) refusal() error {
	switch {
	case w.closed:
		return errLateReply
	case w.status != 0:
		return errSecondReply
	}
	return nil
}

// close waits for a write that is under way, and returns the status sent.
func (w *response) close() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closed = true
	return w.status
}

// flushIfVisiblyCut sends what is buffered of a failed reply, if the client
// will be able to tell that its end is missing.
func (w *response) flushIfVisiblyCut(r *http.Request) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed && w.written > 0 && r.ProtoAtLeast(1, 1) && r.Method != http.MethodHead && w.writer.Header().Get("Content-Length") == "" {
		_ = w.flush()
	}
}

func (w *response) Header() http.Header {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed && !w.hijacked { // httputil.ReverseProxy builds its 101 here after it hijacks
		return http.Header{}
	}
	return w.writer.Header()
}

func (w *response) WriteHeader(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal() == nil {
		lockedResponse{w}.WriteHeader(status)
	}
}

func (w *response) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return 0, errLateReply
	}
	return lockedResponse{w}.Write(p)
}

func (w *response) ReadFrom(source io.Reader) (int64, error) {
	if limited, ok := source.(*io.LimitedReader); ok {
		// A small file goes out sooner with its headers than after them.
		if _, isFile := limited.R.(syscall.Conn); isFile && limited.N > bufferedBytes {
			w.mu.Lock()
			defer w.mu.Unlock()
			if w.closed {
				return 0, errLateReply
			}
			return lockedResponse{w}.ReadFrom(limited)
		}
	}
	// Any other source may keep us waiting, which must not count against the client.
	return buffer.Copy(struct{ io.Writer }{w}, source)
}

func (w *response) Flush() { _ = w.FlushError() }

func (w *response) FlushError() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errLateReply
	}
	return w.flush()
}

func (w *response) flush() error {
	if w.status == 0 { // middleware such as chi's Compress would set its headers too late
		lockedResponse{w}.WriteHeader(http.StatusOK)
	}
	return w.patiently(http.NewResponseController(w.writer).Flush)
}

func (w *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return nil, nil, errLateReply
	}
	conn, buffered, err := http.NewResponseController(w.writer).Hijack()
	if err == nil {
		w.status, w.closed, w.hijacked = cmp.Or(w.status, http.StatusSwitchingProtocols), true, true
	}
	return conn, buffered, err
}

// Unwrap is for http.ResponseController.
func (w *response) Unwrap() http.ResponseWriter { return w.writer }

// patiently limits one write. The deadline is lifted after it, since in HTTP/2
// it would also end a stream that is merely quiet.
func (w *response) patiently(write func() error) error {
	if w.patience > 0 {
		control := http.NewResponseController(w.writer)
		if control.SetWriteDeadline(time.Now().Add(w.patience)) == nil {
			defer control.SetWriteDeadline(time.Time{}) //nolint:errcheck // the next write would fail too
		}
		if w.hurried.Load() { // asked last, in case the line above undid a hurry
			w.hurry()
		}
	}
	if err := write(); err != nil {
		return fmt.Errorf("%w: %w", errConnection, err)
	}
	return nil
}

// hurry leaves each write, even one that is under way, little time. It needs no lock.
func (w *response) hurry() {
	w.hurried.Store(true)
	_ = http.NewResponseController(w.writer).SetWriteDeadline(time.Now().Add(farewellTime))
}

// A lockedResponse is a response whose lock its user holds.
type lockedResponse struct{ of *response }

func (l lockedResponse) Header() http.Header { return l.of.writer.Header() }

func (l lockedResponse) WriteHeader(status int) {
	l.of.writer.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		l.of.status = status
	}
}

func (l lockedResponse) Write(p []byte) (written int, err error) {
	w := l.of
	w.status = cmp.Or(w.status, http.StatusOK)
	if w.written += int64(len(p)); w.written <= bufferedBytes {
		return w.writer.Write(p)
	}
	for step := range slices.Chunk(p, writeStep) {
		if err = w.patiently(func() error {
			n, err := w.writer.Write(step)
			written += n
			return err
		}); err != nil {
			break
		}
	}
	return written, err
}

// ReadFrom lets net/http send a file without copying it.
func (l lockedResponse) ReadFrom(source io.Reader) (copied int64, err error) {
	w := l.of
	w.status = cmp.Or(w.status, http.StatusOK)
	whole, ok := source.(*io.LimitedReader)
	if !ok {
		whole = &io.LimitedReader{R: source, N: math.MaxInt64}
	}
	for n := int64(writeStep); n == writeStep && whole.N > 0 && err == nil; {
		// One LimitedReader within another would hide the file from sendfile.
		err = w.patiently(func() (err error) {
			n, err = io.Copy(w.writer, io.LimitReader(whole.R, min(whole.N, writeStep)))
			return err
		})
		whole.N, copied, w.written = whole.N-n, copied+n, w.written+n
	}
	return copied, err
}
