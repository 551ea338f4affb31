package zero

import (
	"context"
	"errors"

	"github.com/zero/zero/internal/panics"
)

var errGoexit = errors.New("it ended its goroutine with runtime.Goexit, as t.Fatal does")

// goRun gives run a goroutine of its own, so that there is a result even if it
// calls runtime.Goexit, which nothing can recover from. Run must not panic.
func goRun(run func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		err := errGoexit
		defer func() { result <- err }()
		err = run()
	}()
	return result
}

// goStep is goRun for a hook or a component's method. A panic is logged and becomes an error.
func (a *App) goStep(ctx context.Context, step func(context.Context) error) <-chan error {
	return goRun(func() error { return panics.CatchAndLog(a.Logger, func() error { return step(ctx) }) })
}
