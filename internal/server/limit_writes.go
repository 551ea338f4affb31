package server

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

// LimitWrites gives up on a client that takes longer than timeout to read a
// WriteChunk of a response, unless the handler has set its own write deadline.
// It is for HTTP/2, where a stream can stall on a healthy connection, and for
// other servers. It adds nothing where a Server already has that limit.
func LimitWrites(next http.Handler, timeout time.Duration) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hasWriteLimit(w, r) {
			next.ServeHTTP(w, r)
			return
		}
		limited := &limitedWriter{ResponseWriter: w, control: *http.NewResponseController(w), timeout: timeout}
		defer limited.setTimeout(true) // for what is still buffered
		next.ServeHTTP(limited, r)
	})
}

func hasWriteLimit(w http.ResponseWriter, r *http.Request) bool {
	switch w.(type) {
	case *response, *limitedWriter:
		return true
	}
	return r.ProtoMajor == 1 && r.Context().Value(connKey{}) != nil
}

type limitedWriter struct {
	http.ResponseWriter
	control http.ResponseController
	timeout time.Duration
	written int64

	mu       sync.Mutex
	explicit bool // the handler has set a deadline, or hijacked the connection
	timing   bool // a write is under way
}

// setTimeout starts or stops the timeout. Between writes there must be no
// deadline, since in HTTP/2 it would also end a stream that is merely quiet.
func (w *limitedWriter) setTimeout(on bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timing = on
	if !w.explicit {
		_ = w.control.SetWriteDeadline(w.ownDeadline()) // a test's recorder has none
	}
}

func (w *limitedWriter) ownDeadline() time.Time {
	if !w.timing {
		return time.Time{}
	}
	return time.Now().Add(w.timeout)
}

func (w *limitedWriter) SetWriteDeadline(deadline time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.explicit = !deadline.IsZero()
	if !w.explicit {
		deadline = w.ownDeadline()
	}
	return w.control.SetWriteDeadline(deadline)
}

func (w *limitedWriter) WriteHeader(status int) {
	if status < http.StatusOK { // it is sent at once
		w.setTimeout(true)
		defer w.setTimeout(false)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *limitedWriter) Write(p []byte) (written int, err error) {
	w.written += int64(len(p))
	if w.written <= maxPendingBytes || len(p) == 0 {
		return w.ResponseWriter.Write(p)
	}
	defer w.setTimeout(false)
	for chunk := range slices.Chunk(p, WriteChunk) {
		w.setTimeout(true)
		n, err := w.ResponseWriter.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (w *limitedWriter) ReadFrom(source io.Reader) (int64, error) {
	return copyInChunks(w, source, func(chunk io.Reader) (int64, error) {
		w.setTimeout(true)
		defer w.setTimeout(false)
		n, err := io.Copy(w.ResponseWriter, chunk)
		w.written += n
		return n, err
	})
}

func (w *limitedWriter) Flush() { _ = w.FlushError() }

func (w *limitedWriter) FlushError() error {
	w.setTimeout(true)
	defer w.setTimeout(false)
	return w.control.Flush()
}

func (w *limitedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	conn, buffered, err := w.control.Hijack()
	w.explicit = w.explicit || err == nil
	return conn, buffered, err
}

func (w *limitedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
