package zero

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/zero/zero/internal/requestbody"
	"github.com/zero/zero/internal/response"
	"github.com/zero/zero/service"
)

// statusClientClosed is nginx's status for a request whose client left.
const statusClientClosed = 499

// An Error is a failure that a handler chooses to show its client.
type Error struct {
	status  int
	message string
	cause   error
}

// NewError returns an error that is answered, however it is wrapped, with
// status and {"error":message}. A status outside 400 to 599 becomes 500.
func NewError(status int, message string) *Error {
	if status < 400 || status > 599 {
		status = http.StatusInternalServerError
	}
	return &Error{status: status, message: cmp.Or(message, strings.ToLower(http.StatusText(status)))}
}

// WithCause returns a copy of e that wraps cause, which is logged and never sent.
func (e *Error) WithCause(cause error) *Error { return &Error{e.status, e.message, cause} }

func (e *Error) Error() string {
	if e.cause == nil {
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

// A failure is how a request went wrong.
type failure struct {
	err        error
	status     int
	message    string // for the client; empty for the status's own name
	retryAfter time.Duration
	aborted    bool
}

// classify is the map from errors to statuses.
func classify(request context.Context, err error) failure {
	var own *Error
	var body *requestbody.Error
	var call *service.Error
	var reply *service.StatusError
	isCall, isReply := errors.As(err, &call), errors.As(err, &reply)
	wait := time.Second
	if isCall {
		wait = max(wait, call.RetryAfter)
	} else if isReply {
		wait = max(wait, reply.RetryAfter)
	}

	switch {
	case errors.As(err, &own):
		return failure{status: own.status, message: own.message}
	case errors.As(err, &body):
		return failure{status: body.Status, message: body.Message}
	case errors.Is(err, service.ErrBadPath):
		return failure{status: http.StatusBadRequest}
	case errors.Is(err, service.ErrEntityNotFound):
		return failure{status: http.StatusNotFound}
	case errors.Is(err, service.ErrRateLimited), isReply && reply.StatusCode == http.StatusTooManyRequests:
		return failure{status: http.StatusTooManyRequests, retryAfter: wait}
	case errors.Is(err, service.ErrCircuitOpen), errors.Is(err, service.ErrOverloaded):
		return failure{status: http.StatusServiceUnavailable, retryAfter: wait}
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, service.ErrTimeout):
		return failure{status: http.StatusGatewayTimeout}
	case isReply && blamesTheRequest(reply.StatusCode):
		return failure{status: http.StatusFailedDependency}
	case isReply, isCall && !errors.Is(err, context.Canceled), errors.Is(err, service.ErrToken):
		return failure{status: http.StatusBadGateway}
	case errors.Is(context.Cause(request), errShuttingDown):
		return failure{status: http.StatusServiceUnavailable}
	case errors.Is(request.Err(), context.Canceled) && followsFromLeaving(err),
		errors.Is(err, response.ErrWrite) && brokeConnection(err): // a failed sendfile cancels nothing
		return failure{status: statusClientClosed, message: "client closed request"}
	}
	return failure{status: http.StatusInternalServerError}
}

// blamesTheRequest tells a downstream's verdict on one user's request, such as
// a declined card, from trouble between the two services. It gets a 4xx so as
// to trip no caller's breaker.
func blamesTheRequest(status int) bool {
	return status/100 == 4 && status != http.StatusUnauthorized && status != http.StatusForbidden && status != http.StatusRequestTimeout
}

// followsFromLeaving keeps a real fault a 500 even if its client did not wait for it.
func followsFromLeaving(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, response.ErrWrite) || errors.Is(err, http.ErrAbortHandler)
}

func brokeConnection(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded)
}
