// Package errorreply writes the one shape that every error has on the wire:
// {"error":"message"}.
package errorreply

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Write answers with status and message. An empty message stands for the
// status's own name.
func Write(w http.ResponseWriter, status int, message string) {
	if message == "" {
		message = strings.ToLower(http.StatusText(status))
	}
	header := w.Header()
	// These would describe the reply that was planned, not this one.
	for _, name := range [...]string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Length", "Etag", "Expires", "Last-Modified"} {
		delete(header, name)
	}
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	text, _ := json.Marshal(message) // a string always encodes
	_, _ = w.Write([]byte(`{"error":` + string(text) + `}`))
}

// SetRetryAfter tells the client to wait, rounding up to whole seconds.
func SetRetryAfter(w http.ResponseWriter, wait time.Duration) {
	seconds := max(1, (wait+time.Second-1)/time.Second)
	w.Header().Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
}
