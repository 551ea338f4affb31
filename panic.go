package zero

import (
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/redact"
)

type panicError struct {
	text  string
	stack []byte
}

func (p *panicError) Error() string { return "panic: " + p.text }

// catchPanic turns a panic into an error that wraps nothing, and so is a 500.
func catchPanic(run func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			if err = value; !errors.Is(value, http.ErrAbortHandler) {
				err = &panicError{redact.Error(value), debug.Stack()}
			}
		default:
			err = &panicError{fmt.Sprint(value), debug.Stack()}
		}
	}()
	return run()
}

func (p *panicError) log(to *zap.Logger) { to.Error(p.Error(), zap.ByteString("stack", p.stack)) }

func catchAndLog(log *zap.Logger, run func() error) error {
	err := catchPanic(run)
	if p, ok := errors.AsType[*panicError](err); ok {
		p.log(log)
	}
	return err
}
