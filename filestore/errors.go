package filestore

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/zero/zero"
	"github.com/zero/zero/filestore/internal/driver"
)

// A missing file is [io/fs.ErrNotExist], which a handler answers with 404. A store
// that is down gives 503. No error contains a file's name.
var (
	// ErrInvalidName gives 400. The error that wraps it says which rule the name breaks.
	ErrInvalidName = errors.New("invalid file name")
	// ErrConflict refuses a put of "a" while "a/b" exists, or the reverse. It gives 409.
	ErrConflict = driver.ErrConflict
	// ErrChanged ends the reading of a version that the store no longer has. It gives 409.
	ErrChanged = driver.ErrChanged
	// ErrTooLarge refuses a file that needs more parts than S3 allows. It gives 413.
	ErrTooLarge = driver.ErrTooLarge
)

func wrap(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("filestore: %s: %w", operation, err)
}

func mapError(err error) *zero.Error {
	if invalid, ok := errors.AsType[nameError](err); ok {
		return zero.NewError(http.StatusBadRequest, invalid.Error())
	}
	switch {
	case errors.Is(err, driver.ErrNotExist):
		return zero.NewError(http.StatusNotFound, "")
	case errors.Is(err, ErrConflict):
		return zero.NewError(http.StatusConflict, ErrConflict.Error())
	case errors.Is(err, ErrChanged):
		return zero.NewError(http.StatusConflict, ErrChanged.Error())
	case errors.Is(err, ErrTooLarge):
		return zero.NewError(http.StatusRequestEntityTooLarge, ErrTooLarge.Error())
	case driver.IsUnavailable(err):
		return zero.NewError(http.StatusServiceUnavailable, "")
	}
	return nil
}
