// Package httperror writes error responses, for the packages that do not know
// the App which they serve.
package httperror

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// WriterKey is the context key of a Writer.
type WriterKey struct{}

// A Writer gives errors the shape that an App has chosen.
type Writer interface {
	WriteError(w http.ResponseWriter, r *http.Request, status int, message string)
}

// Write answers with status and message, through the Writer of r's context if it
// has one. An empty message stands for the status's own name.
func Write(w http.ResponseWriter, r *http.Request, status int, message string) {
	if writer, ok := r.Context().Value(WriterKey{}).(Writer); ok {
		writer.WriteError(w, r, status, message)
		return
	}
	PrepareHeader(w)
	WriteJSON[struct{}](w, status, cmp.Or(message, strings.ToLower(http.StatusText(status))), nil)
}

// PrepareHeader makes the header fit an error response of any shape.
func PrepareHeader(w http.ResponseWriter) {
	header := w.Header()
	header.Del("Content-Length")
	header.Del("Content-Type")
	header.Set("X-Content-Type-Options", "nosniff")
}

// WriteJSON writes the default shape: {"error":message}, and any fields.
func WriteJSON[F any](w http.ResponseWriter, status int, message string, fields []F) {
	body, _ := json.Marshal(struct { // strings always encode
		Error  string `json:"error"`
		Fields []F    `json:"fields,omitempty"`
	}{message, fields})
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// ContentHeaders holds the headers that describe a response's content. A handler
// that fails must not leave its own on the error, nor take off those of
// middleware, such as the Content-Encoding of a writer that compresses.
type ContentHeaders [len(contentHeaders)][]string

var contentHeaders = [...]string{"Cache-Control", "Content-Disposition", "Content-Encoding", "Etag", "Expires", "Last-Modified"}

// Save returns those of header as they stand.
func Save(header http.Header) (saved ContentHeaders) {
	for i, name := range contentHeaders {
		saved[i] = header[name]
	}
	return saved
}

// Restore puts those of header back as they were saved.
func (saved *ContentHeaders) Restore(header http.Header) {
	for i, name := range contentHeaders {
		if saved[i] == nil {
			delete(header, name)
		} else {
			header[name] = saved[i]
		}
	}
}

// SetRetryAfter tells the client to wait, rounding up to whole seconds.
func SetRetryAfter(w http.ResponseWriter, wait time.Duration) {
	seconds := max(1, (wait+time.Second-1)/time.Second)
	w.Header().Set("Retry-After", strconv.FormatInt(int64(seconds), 10))
}
