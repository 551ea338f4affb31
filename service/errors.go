package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/zero/zero/internal/header"
	"github.com/zero/zero/internal/wire"
)

// Match these with errors.Is.
var (
	// ErrEntityNotFound matches a [StatusError] of 404.
	ErrEntityNotFound = errors.New("entity not found")
	// ErrCircuitOpen means that the breaker refused the call.
	ErrCircuitOpen = errors.New("the circuit breaker is open")
	// ErrRateLimited means that the client's own rate limit refused the call.
	ErrRateLimited = errors.New("the rate limit is used up")
	// ErrOverloaded means that the concurrency limit refused the call.
	ErrOverloaded = errors.New("too many calls are in flight")
	// ErrToken means that no OAuth token could be fetched.
	ErrToken = errors.New("no OAuth token")
	// ErrTimeout means that an attempt outlasted the service's timeout. An
	// [Error] that matches it also matches context.DeadlineExceeded.
	ErrTimeout = wire.ErrTimeout
	// ErrResponseTooLarge means that a response was larger than MAX_RESPONSE_BYTES.
	ErrResponseTooLarge = errors.New("the response is too large")
	// ErrBadPath means that a path, or a [Param] in it, would have left
	// the base path, or that a Param was empty. Such values mostly come from a client.
	ErrBadPath = errors.New("a value is not allowed in the path")
	// ErrNoAuthorization means that AUTH_MODE is forward, and the context is not
	// that of a request with an Authorization header. Nothing was sent.
	ErrNoAuthorization = errors.New("there is no inbound Authorization header to forward")
	// ErrUnknownService means that no service of that name is registered.
	ErrUnknownService = errors.New("no such service is registered")
)

var errClosed = errors.New("the client is closed")

// An Error is a call that got no usable response. A usage error, such as
// a bad path, is a plain error instead.
type Error struct {
	Service string
	Method  string
	URL     string // with no query, password or base path
	Err     error
	// RetryAfter, for a refusal, is how long until a call may be let through.
	RetryAfter time.Duration

	outcome       outcome
	writeAccepted bool
}

func (e *Error) Error() string {
	return "service " + e.Service + ": " + e.Method + " " + e.URL + ": " + e.Err.Error()
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Is makes a timeout match context.DeadlineExceeded.
func (e *Error) Is(target error) bool { return target == context.DeadlineExceeded && e.Timeout() }

// Timeout reports whether an attempt's timeout or the caller's deadline ended the call.
func (e *Error) Timeout() bool {
	return errors.Is(e.Err, ErrTimeout) || errors.Is(e.Err, context.DeadlineExceeded)
}

// Unavailable reports whether no response came or a policy refused the call. See [IsUnavailable].
func (e *Error) Unavailable() bool {
	if signer, ok := errors.AsType[signerError](e.Err); ok {
		return !e.writeAccepted && IsUnavailable(signer.cause)
	}
	return !e.writeAccepted && (e.outcome == outcomeFailure || e.outcome == outcomeUncounted || isRefusal(e.Err))
}

func (c *call) fail(cause error) *Error {
	origin, path := c.redactedURL()
	return &Error{Service: c.client.name, Method: c.Method, URL: origin + path, Err: cause, writeAccepted: c.writeAccepted}
}

// failWaiting is for a context that ended while the call waited for a fetch that
// it shares. A deadline then means that no response came in time.
func (c *call) failWaiting(cause error) *Error {
	failure := c.fail(cause)
	if failure.Timeout() {
		failure.outcome = outcomeUncounted
	}
	return failure
}

// A StatusError is a response to one of the five verbs that is not 2xx. Its text
// leaves out the header and the body, which may hold secrets.
type StatusError struct {
	Service    string
	Method     string
	URL        string // with no query, password or base path
	StatusCode int
	Header     http.Header
	Body       []byte // the first 64 KiB
	// RetryAfter is what the header of that name asks for, or 0.
	RetryAfter time.Duration

	namesNoEntity bool // the call was a POST with no Param
	truncated     bool
	writeAccepted bool
}

func (e *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("service %s: %s %s: status %d %s", e.Service, e.Method, e.URL, e.StatusCode, http.StatusText(e.StatusCode)))
}

// Is makes a 404 match [ErrEntityNotFound].
func (e *StatusError) Is(target error) bool {
	return e.StatusCode == http.StatusNotFound && (target == ErrEntityNotFound || target == wire.ErrNoSuchRoute && e.namesNoEntity)
}

// Unavailable reports whether the status is 502, 503 or 504. See [IsUnavailable].
func (e *StatusError) Unavailable() bool {
	return !e.writeAccepted && isUnavailableStatus(e.StatusCode)
}

func isUnavailableStatus(status int) bool {
	return status == http.StatusBadGateway || status == http.StatusServiceUnavailable || status == http.StatusGatewayTimeout
}

// Decode decodes the response's body into out, as [Client.Get] does with a 2xx.
func (e *StatusError) Decode(out any) error {
	err := checkOut(out)
	switch {
	case err != nil || out == nil:
	case e.truncated:
		err = fmt.Errorf("the body of the %d response was cut off, or is longer than %d KiB", e.StatusCode, maxErrorBody>>10)
	default:
		err = decodeBody(e.StatusCode, e.Header, e.Body, out)
	}
	if err != nil {
		return &Error{Service: e.Service, Method: e.Method, URL: e.URL, Err: err}
	}
	return nil
}

// IsUnavailable reports whether a call failed because its service could not
// serve it just then: no whole response came, the status was 502, 503 or 504,
// or a policy refused the call. The caller's own cancellation does not count.
//
// A write that fails so may still have taken effect. One that is known to have,
// because the service answered it with a 303, does not count.
func IsUnavailable(err error) bool {
	if status, ok := errors.AsType[*StatusError](err); ok {
		return status.Unavailable()
	}
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Unavailable()
}

func (c *call) statusError(r response) *StatusError {
	origin, path := c.redactedURL()
	wait, _ := header.RetryAfter(r.Header)
	return &StatusError{
		Service: c.client.name, Method: c.Method, URL: origin + path,
		StatusCode: r.StatusCode, Header: r.callersHeader(), Body: bytes.Clone(r.content.Bytes), RetryAfter: wait,
		namesNoEntity: c.Method == http.MethodPost && !c.hasParam, writeAccepted: c.writeAccepted, truncated: r.truncated,
	}
}

// isRefusal reports whether a policy stopped an attempt before the network.
func isRefusal(err error) bool {
	return err != nil && (errors.Is(err, ErrCircuitOpen) || errors.Is(err, ErrRateLimited) || errors.Is(err, ErrOverloaded) || errors.Is(err, ErrToken))
}
