// Package panics turns a panic in users' code into an error.
package panics

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/redact"
)

// An Error is a recovered panic. It wraps nothing, so that no rule for the
// error that was thrown applies to it.
type Error struct {
	text  string
	stack []byte
}

func (e *Error) Error() string { return "panic: " + e.text }

// Log writes the panic with its stack.
func (e *Error) Log(to *zap.Logger) { to.Error(e.Error(), zap.ByteString("stack", e.stack)) }

// Catch returns run's error, or an *Error if it panics. A panic with
// http.ErrAbortHandler is returned as that error.
func Catch(run func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = value
			if !errors.Is(value, http.ErrAbortHandler) {
				err = &Error{redact.Error(value), debug.Stack()}
			}
		default:
			err = &Error{fmt.Sprint(value), debug.Stack()}
		}
	}()
	return run()
}

// CatchAndLog is Catch, and logs a panic with its stack.
func CatchAndLog(log *zap.Logger, run func() error) error {
	err := Catch(run)
	if p, ok := errors.AsType[*Error](err); ok {
		p.Log(log)
	}
	return err
}
