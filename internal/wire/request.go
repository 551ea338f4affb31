package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// MaxDirectBody is the largest body that is written before the response is
// watched for. It fits in the sockets' buffers, so a server that answers early
// without reading cannot stall the write.
const MaxDirectBody = 32 << 10

// A Field is one header line. Use [NewField] for a name that may not be in canonical form.
type Field struct {
	Name, Value string
}

// transportHeaders are those that this package or http.Transport knows only in canonical form.
var transportHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Length", "Expect", "Host", "Idempotency-Key", "Range",
	"Trailer", "Transfer-Encoding", "Upgrade", "User-Agent", "X-Idempotency-Key",
}

// NewField keeps the spelling of name, unless the header directs the transport.
func NewField(name, value string) Field {
	field := Field{name, value}
	if i := slices.IndexFunc(transportHeaders, field.Is); i >= 0 {
		field.Name = transportHeaders[i]
	}
	return field
}

// IsTransportHeader reports whether the header of that name directs the transport.
func IsTransportHeader(name string) bool {
	return slices.ContainsFunc(transportHeaders, Field{Name: name}.Is)
}

// Is reports whether f has the name, in any letter case.
func (f Field) Is(name string) bool {
	return len(f.Name) == len(name) && strings.EqualFold(f.Name, name)
}

// A Request is read, never changed, by Send, which keeps only its Stream.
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
	// BodyOnly says that, of a 2xx response, the caller wants just the status, the
	// length, the body and the Content-Type, and will not change the header.
	BodyOnly bool
	// Watched asks that the end of Context be noticed at once, not within watchDelay.
	Watched bool
	// NoRetry keeps an idempotent write from being sent again.
	NoRetry bool
}

// Get returns the first value of the header name.
func (r *Request) Get(name string) (value string, ok bool) {
	for i := range r.Header {
		if r.Header[i].Is(name) {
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
	if r.Safe() || r.Method == http.MethodPut || r.Method == http.MethodDelete {
		return true
	}
	key, _ := r.Get("Idempotency-Key")
	return strings.TrimSpace(key) != ""
}

// resendable reports whether the request is sent again if a pooled connection closes under it.
func (r *Request) resendable() bool { return r.Safe() || !r.NoRetry && r.Idempotent() }

// Safe reports whether the request asks the server to change nothing.
func (r *Request) Safe() bool {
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
		if r.Header[i] == (Field{Name: "User-Agent"}) { // as in net/http, an empty one means none
			continue
		}
		text = append(append(text, "\r\n"...), r.Header[i].Name...)
		text = append(append(text, ": "...), r.Header[i].Value...)
	}
	if len(r.Body) > 0 || r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch {
		text = strconv.AppendInt(append(text, "\r\nContent-Length: "...), int64(len(r.Body)), 10)
	}
	return append(append(text, "\r\n\r\n"...), r.Body...)
}
