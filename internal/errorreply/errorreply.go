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
	header.Del("Content-Length")
	header.Set("Content-Type", "application/json")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	text, _ := json.Marshal(message) // a string always encodes
	_, _ = w.Write([]byte(`{"error":` + string(text) + `}`))
}

// Planned holds the headers that describe a reply's content. A handler that
// fails must not leave its own on the error, nor take off those of middleware,
// such as the Content-Encoding of a writer that compresses.
type Planned [len(planned)][]string

var planned = [...]string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Etag", "Expires", "Last-Modified"}

// Note returns those of header as they stand.
func Note(header http.Header) (p Planned) {
	for i, name := range planned {
		p[i] = header[name]
	}
	return p
}

// Restore puts those of header back as they were noted.
func (p *Planned) Restore(header http.Header) {
	for i, name := range planned {
		if header[name] = p[i]; p[i] == nil {
			delete(header, name)
		}
	}
}

// SetRetryAfter tells the client to wait, rounding up to whole seconds.
func SetRetryAfter(w http.ResponseWriter, wait time.Duration) {
	seconds := max(1, (wait+time.Second-1)/time.Second)
	w.Header().Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
}
