package wire

import (
	"cmp"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

// wrapBody hands the connection to the response's body, which returns it to the pool.
func (t *Transport) wrapBody(c *conn, r *Request, response *http.Response) {
	switch length := response.ContentLength; {
	case response.Body == http.NoBody:
		t.pool.put(c, !response.Close)
	case r.Streamed && length > 0 && length <= int64(c.reader.Buffered()):
		// Copying what is already here costs less than a timer and a watch on the context.
		whole := make([]byte, length)
		_, _ = io.ReadFull(response.Body, whole)
		response.Body = &bufferedBody{rest: whole}
		t.pool.put(c, !response.Close)
	default:
		if r.Streamed {
			c.setReadTimeout(r.Timeout)
		}
		response.Body = &directBody{pool: &t.pool, conn: c, source: response.Body, reusable: !response.Close}
	}
}

// A bufferedBody is a whole body that no longer needs its connection.
type bufferedBody struct {
	rest   []byte
	closed atomic.Bool
}

func (b *bufferedBody) Read(p []byte) (int, error) {
	if b.closed.Load() {
		return 0, errBodyClosed
	}
	n := copy(p, b.rest)
	if b.rest = b.rest[n:]; len(b.rest) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (b *bufferedBody) Close() error {
	b.closed.Store(true)
	return nil
}

type directBody struct {
	pool     *pool
	conn     *conn
	source   io.Reader
	reusable bool

	mu  sync.Mutex // held through a Read
	err error
	// settled decides, between a Read and a Close beside it, who disposes of conn.
	settled atomic.Bool
}

func (b *directBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.source.Read(p)
	if err != nil {
		complete := err == io.EOF //nolint:errorlint // only a bare io.EOF is the body's end
		if !complete {
			err = translateError(b.conn.ctx, cmp.Or(b.conn.readErr, err))
		}
		b.finish(err, complete)
	}
	return n, err
}

func (b *directBody) Close() error {
	if !b.mu.TryLock() {
		if b.settled.CompareAndSwap(false, true) {
			_ = b.conn.Close() // wakes the Read
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	if b.err == nil {
		// If the rest has already arrived, reading it saves the connection.
		b.conn.polling = true
		_, err := io.CopyN(io.Discard, b.source, maxDrain)
		b.conn.polling = false
		b.finish(errBodyClosed, err == io.EOF) //nolint:errorlint // only a bare io.EOF is the body's end
	}
	return nil
}

func (b *directBody) finish(err error, complete bool) {
	b.err = err
	b.pool.put(b.conn, b.settled.CompareAndSwap(false, true) && complete && b.reusable)
}
