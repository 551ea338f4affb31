package zero

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// An Error is a failure that a handler chooses to show its client. It never
// changes, so it can be a package's sentinel.
type Error struct {
	status  int
	message string
	fields  []FieldError
	cause   error
	// public keeps the cause out of the text, in the copy that an ErrorWriter gets.
	public bool
}

// A FieldError is a fault in one field of a request.
type FieldError struct {
	Field   string `json:"field"` // as the client wrote it, such as lines[1].qty
	Message string `json:"message"`
}

// NewError returns an error that is answered, however it is wrapped, with
// status and {"error":message}. A status outside 400 to 599 becomes 500, and an
// empty message becomes the status's name.
func NewError(status int, message string) *Error {
	if status < 400 || status > 599 {
		status = http.StatusInternalServerError
	}
	return &Error{status: status, message: cmp.Or(message, strings.ToLower(http.StatusText(status)))}
}

// WithCause returns a copy of e that wraps cause, which is logged and never sent.
func (e *Error) WithCause(cause error) *Error {
	return &Error{status: e.status, message: e.message, fields: e.fields, cause: cause}
}

// WithFields returns a copy of e with more fields, which are sent as "fields"
// and never logged.
func (e *Error) WithFields(fields ...FieldError) *Error {
	return &Error{status: e.status, message: e.message, fields: slices.Concat(e.fields, fields), cause: e.cause}
}

// Status returns the HTTP status.
func (e *Error) Status() int { return e.status }

// Message returns the text for the client.
func (e *Error) Message() string { return e.message }

// Fields returns a copy of the fields, or nil.
func (e *Error) Fields() []FieldError { return slices.Clone(e.fields) }

func (e *Error) Error() string {
	if e.cause == nil || e.public {
		return e.message
	}
	return e.message + ": " + e.cause.Error()
}

// Unwrap returns the cause, or nil.
func (e *Error) Unwrap() error { return e.cause }

// Is matches an Error of the same status and message, so that a sentinel
// matches its copies.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && other.status == e.status && other.message == e.message
}
