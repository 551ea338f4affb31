package pubsub

import (
	"errors"

	"github.com/zero/zero/internal/outage"
	"github.com/zero/zero/service"
)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that no retry can fix, so the message is
// dead-lettered at once. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

func isPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

type unavailableError struct{ error }

func (e unavailableError) Unwrap() error   { return e.error }
func (unavailableError) Unavailable() bool { return true }

// Unavailable marks an error that means a dependency is down, so the subscription
// slows down and the message keeps its retries. Errors of zero's service clients
// and data stores need no mark. It returns nil for nil.
func Unavailable(err error) error {
	if err == nil {
		return nil
	}
	return unavailableError{err}
}

func isUnavailable(err error) bool { return outage.Is(err) || service.IsUnavailable(err) }
