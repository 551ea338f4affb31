// Package requestbody holds a request's body to its size and time limits.
package requestbody

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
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
// whoever was reading. SetLimits, Finish, CheckSize and TakeForm accept a nil Body.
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
	// final is the end or the cut that every later read meets too. net/http reports
	// a cut only once, and an error in place of the end once the response has begun.
	final error

	keepsForm bool
	form      []byte
}

// MaxParsedForm is the most that http.Request.ParseForm takes.
const MaxParsedForm = 10 << 20

// New returns r's body with no limits yet, or nil if r has none.
func New(w http.ResponseWriter, r *http.Request) *Body {
	if r.ContentLength == 0 || r.Body == nil {
		return nil
	}
	return &Body{source: r.Body, declared: r.ContentLength, response: w, keepsForm: isPlainForm(r.Header)}
}

func isPlainForm(header http.Header) bool {
	const form = "application/x-www-form-urlencoded"
	types := header["Content-Type"]
	return len(types) > 0 && len(types[0]) >= len(form) && strings.EqualFold(types[0][:len(form)], form) && header["Content-Encoding"] == nil
}

// TakeForm returns what has been read of a URL-encoded form, and keeps no more
// of it. It is longer than [MaxParsedForm] only if the form is, and may then lack
// its end. ParseForm drops each pair that it cannot parse, and says so only once.
func (b *Body) TakeForm() (form []byte) {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	form, b.form, b.keepsForm = b.form, nil, false
	return form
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
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sizeError()
}

// sizeError needs b.mu locked.
func (b *Body) sizeError() error {
	if b.maxSize == 0 || max(b.read, b.declared) <= b.maxSize {
		return nil
	}
	message := fmt.Sprintf("the body is larger than %d bytes", b.maxSize)
	return &Error{http.StatusRequestEntityTooLarge, message, &http.MaxBytesError{Limit: b.maxSize}}
}

func (b *Body) Read(p []byte) (int, error) {
	b.mu.Lock()
	err := cmp.Or(b.sizeError(), b.final)
	b.mu.Unlock()
	if err != nil {
		return 0, err
	}
	n, err := b.source.Read(p)
	return b.record(p[:n], err)
}

func (b *Body) record(data []byte, err error) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.read += int64(len(data))
	if b.keepsForm && len(b.form) <= MaxParsedForm {
		b.form = append(b.form, data...)
	}
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		b.ended, b.final = true, err
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = &Error{http.StatusRequestTimeout, "the body did not arrive in time", err}
	default:
		err = &Error{http.StatusBadRequest, "the body was cut off or badly framed", err}
		b.final = err
	}
	if tooLarge := b.sizeError(); tooLarge != nil {
		return 0, tooLarge
	}
	return len(data), err
}

// Close closes the source.
func (b *Body) Close() error { return b.source.Close() }
