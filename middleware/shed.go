package middleware

import (
	"net/http"
	"time"

	"github.com/zero/zero/internal/httperror"
)

// Shed answers 503 at once while maxConcurrent requests are in progress, in
// all the handlers that it wraps together. A stream or a WebSocket holds its
// slot until its handler returns.
func Shed(maxConcurrent int) (Func, error) {
	if maxConcurrent < 1 {
		return nil, invalid("maxConcurrent", "must be 1 or more")
	}
	slots := make(chan struct{}, maxConcurrent)
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				next.ServeHTTP(w, r)
			default:
				httperror.SetRetryAfter(w, time.Second)
				httperror.Write(w, r, http.StatusServiceUnavailable, "the server is overloaded")
			}
		})
	}, nil
}
