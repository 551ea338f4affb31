package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// MaxDirectBody is the largest body that is written before the response is
// watched for. It fits in the sockets' buffers, so a server that answers early
// without reading cannot stall the write.
const MaxDirectBody = 32 << 10

// A Field is one header line. Its Name is in canonical form.
type Field struct {
	Name, Value string
}

// A Request is read, never changed, by Send, which keeps only its bodies.
type Request struct {
	Context context.Context
	Method  string
	Origin  *url.URL // only its scheme and host count
	Target  string   // the escaped path and the query
	Header  []Field
	Body    []byte

	// Stream stands in for Body. Send closes it, unless the error is ErrUnsent.
	Stream  io.ReadCloser
	Reopen  func() (io.ReadCloser, error) // if set, it returns Stream anew
	Length  int64                         // of Stream; 0 or -1 if unknown
	Trailer http.Header

	// Timeout runs to the end of the response's body or, if Streamed, starts anew
	// whenever either body moves.
	Timeout  time.Duration
	Streamed bool
	// Watched asks that the end of Context be noticed at once, not within watchDelay.
	Watched bool
	// NoRetry keeps an idempotent write from being sent again.
	NoRetry bool
}

// Get returns the first value of the header name.
func (r *Request) Get(name string) (value string, ok bool) {
	for i := range r.Header {
		if r.Header[i].Name == name {
			return r.Header[i].Value, true
		}
	}
	return "", false
}

// Validate refuses whatever could break out of its place in the request. Send
// relies on it. The error quotes no value.
func (r *Request) Validate() error {
	if !httpguts.ValidHeaderFieldName(r.Method) {
		return errors.New("the method is not a valid HTTP token")
	}
	if !strings.HasPrefix(r.Target, "/") {
		return errors.New("the path does not begin with a slash")
	}
	for i := range len(r.Target) {
		if r.Target[i] <= ' ' || r.Target[i] == 0x7f {
			return errors.New("the URL holds a space or a control character")
		}
	}
	for _, field := range r.Header {
		if !httpguts.ValidHeaderFieldName(field.Name) {
			return errors.New("a header's name is not a valid HTTP token")
		}
		if !httpguts.ValidHeaderFieldValue(field.Value) {
			return fmt.Errorf("the value of header %s holds a control character", field.Name)
		}
	}
	return nil
}

func (r *Request) canSendDirect() bool {
	if r.Stream != nil || len(r.Body) > MaxDirectBody || r.Method == http.MethodConnect {
		return false
	}
	for i := range r.Header {
		switch r.Header[i].Name {
		case "Connection", "Content-Length", "Expect", "Host", "Trailer", "Transfer-Encoding", "Upgrade":
			return false
		}
	}
	return httptrace.ContextClientTrace(r.Context) == nil
}

// Idempotent reports whether the server can safely receive the request twice.
func (r *Request) Idempotent() bool {
	if r.safe() || r.Method == http.MethodPut || r.Method == http.MethodDelete {
		return true
	}
	key, _ := r.Get("Idempotency-Key")
	return strings.TrimSpace(key) != ""
}

// resendable reports whether the request is sent again if a pooled connection closes under it.
func (r *Request) resendable() bool { return r.safe() || !r.NoRetry && r.Idempotent() }

// safe reports whether the request asks the server to change nothing.
func (r *Request) safe() bool {
	switch r.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

// appendTo writes the request in HTTP/1.1.
func (r *Request) appendTo(text []byte) []byte {
	text = append(append(append(text, r.Method...), ' '), r.Target...)
	text = append(append(text, " HTTP/1.1\r\nHost: "...), r.Origin.Host...)
	for i := range r.Header {
		text = append(append(text, "\r\n"...), r.Header[i].Name...)
		text = append(append(text, ": "...), r.Header[i].Value...)
	}
	if len(r.Body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		text = strconv.AppendInt(append(text, "\r\nContent-Length: "...), int64(len(r.Body)), 10)
	}
	return append(append(text, "\r\n\r\n"...), r.Body...)
}
