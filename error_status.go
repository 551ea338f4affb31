package zero

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"os"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/query"
	"github.com/zero/zero/internal/requestbody"
	"github.com/zero/zero/internal/response"
	"github.com/zero/zero/internal/wire"
	"github.com/zero/zero/service"
)

// statusClientClosed is nginx's status for a request whose client left.
const statusClientClosed = 499

// MapError adds a rule for the errors that handlers return. The rule gives the
// response to an error that it knows, and nil for any other. The rule added last
// is asked first, and zero's own come after them all. No rule is asked about a
// [NewError] or a panic. Add rules before the app serves.
func (a *App) MapError(rule func(error) *Error) {
	if rule == nil {
		panic("zero: an error rule is nil")
	}
	a.errorRules = append(a.errorRules, rule)
}

// A failure is how a request went wrong.
type failure struct {
	err        error
	response   *Error
	retryAfter time.Duration
	aborted    bool
}

func (s *requestState) classify(err error) *failure {
	f := &failure{err: err}
	// The rules are users' code, and so are the methods of err.
	if fault := panics.Catch(func() error { f.response = s.app.mapError(err); return nil }); fault != nil {
		f.err, f.response = errors.Join(err, fault), NewError(http.StatusInternalServerError, "")
	}
	if f.response == nil && errors.Is(err, fields.ErrNotUTF8) && !isUTF8(s.request.URL) {
		f.response = NewError(http.StatusBadRequest, "the URL has text that is not valid UTF-8")
	}
	if f.response == nil {
		f.response, f.retryAfter = defaultResponse(s, err)
	}
	return f
}

// isUTF8 tells whether text that could not be encoded may be the client's own.
func isUTF8(u *url.URL) bool {
	for _, value := range query.Pairs(u.RawQuery) {
		if !utf8.ValidString(value) {
			return false
		}
	}
	return utf8.ValidString(u.Path)
}

func (a *App) mapError(err error) *Error {
	if own, ok := errors.AsType[*Error](err); ok {
		return own
	}
	if body, ok := errors.AsType[*requestbody.Error](err); ok {
		return NewError(body.Status, body.Message)
	}
	if _, ok := errors.AsType[*panics.Error](err); ok {
		return nil
	}
	for _, rule := range slices.Backward(a.errorRules) {
		if mapped := rule(err); mapped != nil {
			return mapped
		}
	}
	return nil
}

// defaultResponse holds zero's own rules.
func defaultResponse(request context.Context, err error) (_ *Error, retryAfter time.Duration) {
	callErr, isCallErr := errors.AsType[*service.Error](err)
	statusErr, isStatusErr := errors.AsType[*service.StatusError](err)
	wait := time.Second
	if isCallErr {
		wait = max(wait, callErr.RetryAfter)
	} else if isStatusErr {
		wait = max(wait, statusErr.RetryAfter)
	}

	status := http.StatusInternalServerError
	switch {
	case errors.Is(err, service.ErrBadPath):
		status = http.StatusBadRequest
	case errors.Is(err, service.ErrNoAuthorization):
		status = http.StatusUnauthorized
	case errors.Is(err, wire.ErrNoSuchRoute):
		status = http.StatusBadGateway
	case errors.Is(err, service.ErrEntityNotFound):
		status = http.StatusNotFound
	case errors.Is(err, service.ErrRateLimited), isStatusErr && statusErr.StatusCode == http.StatusTooManyRequests:
		status, retryAfter = http.StatusTooManyRequests, wait
	case errors.Is(err, service.ErrCircuitOpen), errors.Is(err, service.ErrOverloaded):
		status, retryAfter = http.StatusServiceUnavailable, wait
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, service.ErrTimeout):
		status = http.StatusGatewayTimeout
	case isStatusErr && rejectsOneRequest(statusErr.StatusCode):
		status = http.StatusFailedDependency
	case isStatusErr, isCallErr && !errors.Is(err, context.Canceled), errors.Is(err, service.ErrToken):
		status = http.StatusBadGateway
	case errors.Is(context.Cause(request), errShuttingDown):
		status = http.StatusServiceUnavailable
	case errors.Is(request.Err(), context.Canceled) && causedByDisconnect(err),
		errors.Is(err, response.ErrWrite) && brokeConnection(err): // a failed sendfile cancels nothing
		return NewError(statusClientClosed, "client closed request"), 0
	}
	return NewError(status, ""), retryAfter
}

// rejectsOneRequest tells a service's refusal of one user's request, such as a
// declined card, from trouble between the two services. It gets a 4xx so as to
// open no caller's breaker.
func rejectsOneRequest(status int) bool {
	return status/100 == 4 && status != http.StatusUnauthorized && status != http.StatusForbidden && status != http.StatusRequestTimeout
}

// causedByDisconnect keeps a real fault a 500 even if its client did not wait for it.
func causedByDisconnect(err error) bool {
	return errors.Is(err, context.Canceled) || errors.Is(err, response.ErrWrite) || errors.Is(err, http.ErrAbortHandler)
}

func brokeConnection(err error) bool {
	return errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrDeadlineExceeded)
}
