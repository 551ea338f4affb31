// Package middleware protects a server: authentication, roles, CORS, a rate
// limit and load shedding. An App turns each on for all its routes from
// configuration. The constructors here give the same protection to one group
// of routes, or to any http.Handler.
//
// A rejected request gets the body {"error":"message"}. A constructor returns a
// *ConfigError for any argument that is invalid or unsafe.
package middleware

import (
	"fmt"
	"net/http"

	"github.com/zero/zero/internal/httperror"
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

func unauthorized(w http.ResponseWriter, r *http.Request, challenge, message string) {
	w.Header().Set("WWW-Authenticate", challenge)
	httperror.Write(w, r, http.StatusUnauthorized, message)
}
