// Package middleware protects a server: authentication, roles, CORS, a rate
// limit and load shedding. An App turns each on for all its routes from
// configuration. The constructors here give the same protection to one group
// of routes, or to any http.Handler.
//
// A refusal has the body {"error":"message"}. A constructor refuses, with a
// *ConfigError, any argument that would leave a door open.
package middleware

import (
	"fmt"
	"net/http"
)

// Func is stock net/http middleware.
type Func = func(http.Handler) http.Handler

// A ConfigError says why a constructor refused an argument. It never quotes
// the value, which may be a secret.
type ConfigError struct {
	Field   string // the parameter, or the field of the config struct
	Problem string // continues the sentence that Field begins
}

func (e *ConfigError) Error() string { return "middleware: " + e.Field + " " + e.Problem }

func invalid(field, format string, args ...any) error {
	return &ConfigError{Field: field, Problem: fmt.Sprintf(format, args...)}
}
