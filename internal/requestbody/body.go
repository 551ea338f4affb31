// Package requestbody holds a request's body to its size and time limits.
package requestbody

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// An Error says why a body could not be read, and how to answer.
type Error struct {
	Status  int
	Message string // fit for the client
	cause   error
}

func (e *Error) Error() string { return e.Message + ": " + e.cause.Error() }

// Unwrap returns the error of the read.
func (e *Error) Unwrap() error { return e.cause }

// A Body fails with an [*Error], so that the client gets the right status
// whoever was reading. SetLimits, Finish and CheckSize accept a nil Body.
type Body struct {
	source   io.ReadCloser
	declared int64
	response http.ResponseWriter // to set read deadlines

	mu       sync.Mutex // not held through a Read
	maxSize  int64
	deadline time.Time
	read     int64
	// ended means that the deadline is no longer ours: net/http goes on reading
	// to notice the client leave, and a timeout there would cancel the request.
	ended bool
}

// New returns r's body with no limits yet, or nil if r has none.
func New(w http.ResponseWriter, r *http.Request) *Body {
	if r.ContentLength == 0 || r.Body == nil {
		return nil
	}
	return &Body{source: r.Body, declared: r.ContentLength, response: w}
}

// SetLimits replaces both limits. A zero value lifts one.
func (b *Body) SetLimits(maxSize int64, deadline time.Time) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.maxSize = maxSize
	if !b.ended && !deadline.Equal(b.deadline) {
		b.deadline = deadline
		_ = http.NewResponseController(b.response).SetReadDeadline(deadline) // a test's recorder has none
	}
}

// Finish bounds net/http's wait for the rest of a body that had no deadline.
func (b *Body) Finish(timeout time.Duration) {
	if b == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended && b.deadline.IsZero() {
		_ = http.NewResponseController(b.response).SetReadDeadline(time.Now().Add(timeout))
	}
	b.ended = true
}

// Started reports whether any of the body has been read.
func (b *Body) Started() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.read > 0
}

// CheckSize fails if the body is already known to be too large.
func (b *Body) CheckSize() error {
	if b == nil {
		return nil
	}
	_, err := b.count(0, nil)
	return err
}

func (b *Body) Read(p []byte) (int, error) {
	if err := b.CheckSize(); err != nil {
		return 0, err
	}
	return b.count(b.source.Read(p))
}

func (b *Body) count(n int, err error) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.read += int64(n)
	b.ended = b.ended || errors.Is(err, io.EOF)
	switch {
	case b.maxSize > 0 && max(b.read, b.declared) > b.maxSize:
		message := fmt.Sprintf("the body is larger than %d bytes", b.maxSize)
		return 0, &Error{http.StatusRequestEntityTooLarge, message, &http.MaxBytesError{Limit: b.maxSize}}
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, &Error{http.StatusRequestTimeout, "the body did not arrive in time", err}
	}
	return n, &Error{http.StatusBadRequest, "the body was cut off or badly framed", err}
}

// Close closes the source.
func (b *Body) Close() error { return b.source.Close() }
