package zero

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

var errBodyCut = NewError(http.StatusBadRequest, "the body was cut off or badly framed")

// A requestBody holds a body to its size and time limits. Its errors are
// [Error] values, so they get the right status whoever was reading.
type requestBody struct {
	source     io.ReadCloser
	declared   int64
	connection http.ResponseWriter

	mu       sync.Mutex // not held through a Read
	maxSize  int64
	deadline time.Time
	read     int64
	// over means that the deadline is no longer ours: net/http goes on reading
	// to notice the client leave, and a timeout there would cancel the request.
	over bool
}

func (b *requestBody) limit(maxSize int64, deadline time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.maxSize = maxSize
	if !b.over && !deadline.Equal(b.deadline) {
		b.deadline = deadline
		_ = http.NewResponseController(b.connection).SetReadDeadline(deadline) // a test's recorder has none
	}
}

// finish bounds net/http's wait for the rest of a body that had no deadline.
func (b *requestBody) finish(patience time.Duration) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.over && b.deadline.IsZero() {
		_ = http.NewResponseController(b.connection).SetReadDeadline(time.Now().Add(patience))
	}
	b.over = true
}

func (b *requestBody) checkDeclaredSize() error {
	if b == nil {
		return nil
	}
	_, err := b.advance(0, nil)
	return err
}

func (b *requestBody) Read(p []byte) (int, error) {
	if err := b.checkDeclaredSize(); err != nil {
		return 0, err
	}
	return b.advance(b.source.Read(p))
}

func (b *requestBody) advance(n int, err error) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.read += int64(n)
	b.over = b.over || errors.Is(err, io.EOF)
	switch {
	case b.maxSize > 0 && max(b.read, b.declared) > b.maxSize:
		message := fmt.Sprintf("the body is larger than %d bytes", b.maxSize)
		return 0, NewError(http.StatusRequestEntityTooLarge, message).WithCause(&http.MaxBytesError{Limit: b.maxSize})
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, NewError(http.StatusRequestTimeout, "the body did not arrive in time").WithCause(err)
	}
	return n, errBodyCut.WithCause(err)
}

func (b *requestBody) Close() error { return b.source.Close() }
