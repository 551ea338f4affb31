// Package driver is the contract between package filestore and its backends.
package driver

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/backend"
)

// A Backend is a kind of store that a program can list.
type Backend struct {
	choice backend.Choice
	open   func(*zero.App) (Driver, error)
}

// NewBackend returns a Backend. Open reads the settings, and must not wait for I/O.
func NewBackend(choice backend.Choice, open func(*zero.App) (Driver, error)) Backend {
	return Backend{choice, open}
}

// Choice returns what picks b.
func (b Backend) Choice() backend.Choice { return b.choice }

// Open returns a Driver that has not been started.
func (b Backend) Open(app *zero.App) (Driver, error) { return b.open(app) }

// A Driver stores files. It is given only valid names, and only between Start
// and Stop. Its errors never contain a file's name.
type Driver interface {
	zero.Component
	CheckHealth(ctx context.Context) error

	Put(ctx context.Context, name string, body io.Reader) error
	// Open may start to fetch the whole content if readAll is set.
	Open(ctx context.Context, name string, readAll bool) (io.ReadSeekCloser, Info, error)
	// List yields the names that start with prefix and are greater than after, in
	// byte order. It may yield invalid names, and may end silently once ctx is done.
	List(ctx context.Context, prefix, after string) iter.Seq2[Info, error]
	// Delete is called for a file that was just seen to exist.
	Delete(ctx context.Context, name string) error
}

// A Prefetcher is an open file whose content takes another request to get.
type Prefetcher interface {
	// Prefetch requests the next length bytes.
	Prefetch(length int64) error
}

// Info describes one version of a file.
type Info struct {
	Name    string
	Size    int64
	ModTime time.Time
	ETag    string
}

// The errors that have a status of their own.
var (
	ErrNotExist = notExistError{}
	ErrConflict = errors.New("a file and a directory cannot have the same name")
	ErrChanged  = errors.New("the file was replaced or deleted while it was being read")
	ErrTooLarge = errors.New("the file is too large for the store")
)

// A notExistError can be told from an fs.ErrNotExist of the program's own.
type notExistError struct{}

func (notExistError) Error() string { return "no such file" }
func (notExistError) Unwrap() error { return fs.ErrNotExist }

// An UnavailableError means that the store is down. It keeps only the text of its
// cause, which must not match fs.ErrNotExist or the caller's own deadline.
type UnavailableError struct{ Cause string }

func (e *UnavailableError) Error() string { return "the store is unavailable: " + e.Cause }

// Unavailable is how other packages recognize the error.
func (*UnavailableError) Unavailable() bool { return true }

// IsUnavailable reports whether err wraps an UnavailableError.
func IsUnavailable(err error) bool {
	_, ok := errors.AsType[*UnavailableError](err)
	return ok
}
