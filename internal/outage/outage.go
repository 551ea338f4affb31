// Package outage recognizes the errors that mean a dependency is down.
package outage

import "slices"

// Is reports whether err, or an error that it wraps, has the method Unavailable
// and returns true from it. One that returns false answers for all that it wraps,
// but not for the errors that it is joined with.
func Is(err error) bool {
	switch err := err.(type) { //nolint:errorlint // visits every branch, where errors.As stops at the first
	case interface{ Unavailable() bool }:
		return err.Unavailable()
	case interface{ Unwrap() error }:
		return Is(err.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(err.Unwrap(), Is)
	}
	return false
}
