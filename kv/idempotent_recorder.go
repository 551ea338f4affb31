package kv

import (
	"maps"
	"net/http"
	"slices"

	"github.com/zero/zero/internal/correlation"
)

// maxResponseSize is the most that is kept of a response's headers and body.
const maxResponseSize = 1 << 20

// unsavedHeaders belong to one request or connection, and not to the response.
var unsavedHeaders = []string{"Set-Cookie", correlation.Header, "Date", "Connection", "Keep-Alive", "Transfer-Encoding", "Trailer"}

// A recorder holds a response back until it has been saved, unless the handler
// flushes it or it outgrows the cap. It hides the client's leaving from the handler.
//
// It has its own headers, so that what outer middleware does to the response,
// such as compressing it, is not saved, and is done afresh to each replay.
type recorder struct {
	client http.ResponseWriter
	header http.Header

	status    int
	atStart   http.Header // header, when the status was written
	saved     http.Header // what the handler had changed by then
	body      []byte
	remaining int  // of maxResponseSize; negative once it is passed
	sending   bool // the client has the headers, and the body so far
}

func newRecorder(client http.ResponseWriter) *recorder {
	return &recorder{client: client, header: client.Header().Clone(), saved: http.Header{}, remaining: maxResponseSize}
}

func (r *recorder) Header() http.Header { return r.header }

// WriteHeader drops informational responses, which a replay could not repeat.
func (r *recorder) WriteHeader(status int) {
	if r.status != 0 || status < http.StatusOK {
		return
	}
	r.status, r.atStart = status, r.header.Clone()
	outer := r.client.Header()
	for name, values := range r.atStart {
		if slices.Equal(values, outer[name]) || slices.Contains(unsavedHeaders, http.CanonicalHeaderKey(name)) {
			continue
		}
		r.saved[name] = values
		for _, value := range values {
			r.remaining -= len(name) + len(value)
		}
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if len(p) > r.remaining {
		r.send()
		r.body, r.remaining = nil, -1
	} else {
		r.body = append(r.body, p...)
		r.remaining -= len(p)
	}
	if r.sending {
		_, _ = r.client.Write(p)
	}
	return len(p), nil
}

// Flush implements http.Flusher.
func (r *recorder) Flush() {
	r.WriteHeader(http.StatusOK)
	r.send()
	_ = http.NewResponseController(r.client).Flush()
}

// send passes on what has been held back.
func (r *recorder) send() {
	if r.sending {
		return
	}
	r.sending = true
	header := r.client.Header()
	clear(header)
	maps.Copy(header, r.atStart)
	r.client.WriteHeader(r.status)
	_, _ = r.client.Write(r.body)
}

// finish sends the rest of the response.
func (r *recorder) finish() {
	r.send()
	for name, values := range r.header {
		if !slices.Equal(values, r.atStart[name]) { // set after the status, as trailers are
			r.client.Header()[name] = values
		}
	}
}

func (r *recorder) record() record {
	if r.remaining < 0 {
		return record{state: stateTooLarge, status: r.status}
	}
	return record{state: stateDone, status: r.status, header: r.saved, body: r.body}
}
