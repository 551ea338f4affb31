package service

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/wire"
)

const (
	contentTypeJSON = "application/json"
	contentTypeForm = "application/x-www-form-urlencoded"
)

// encode sets the call's body to the encoding of in.
func (c *call) encode(in any) error {
	contentType := contentTypeJSON
	switch in := in.(type) {
	case nil:
		return nil
	case CallOption, []CallOption, Option, envelope:
		return errors.New("an option or service.Data stands where the body belongs; the order is in, out, options")
	case []byte, io.Reader:
		return fmt.Errorf("a %T is not sent as JSON; use Do or service.Raw for a raw body, or json.RawMessage for ready JSON", in)
	case Body:
		if in.encode == nil {
			return errors.New("the service.Body cannot be sent; service.Raw sends a []byte, not a pointer")
		}
		return in.encode(c)
	case stdjson.RawMessage:
		c.Body = in
	case url.Values:
		c.Body, contentType = []byte(in.Encode()), contentTypeForm
	default:
		c.encoded = buffer.Get()
		encoded, err := json.Append(c.encoded.Bytes, in)
		if err != nil {
			return fmt.Errorf("encoding the body: %w", err)
		}
		c.encoded.Bytes, c.Body = encoded, encoded
	}
	if contentType == contentTypeForm {
		return c.labelBody(contentTypeForm, contentTypeForm)
	}
	// The word is also in application/merge-patch+json and application/x-amz-json-1.1.
	if err := c.labelBody(contentTypeJSON, "json"); err != nil && stdjson.Valid(c.Body) {
		return err // a RawMessage that is no JSON is the caller's own encoding
	}
	return nil
}

// labelBody gives the body its Content-Type. One that the caller gave must be
// true of it, which means that its media type has one of words.
func (c *call) labelBody(contentType string, words ...string) error {
	if c.setDefault("Content-Type", contentType) {
		return nil
	}
	given, _ := c.Get("Content-Type")
	mediaType, parameters, _ := mime.ParseMediaType(given) // empty if it does not parse
	charset := strings.ToLower(parameters["charset"])
	sameCharset := charset == "" || charset == "utf-8" || charset == "utf8" || contentType == contentTypeForm // a form is ASCII
	if sameCharset && slices.ContainsFunc(words, func(word string) bool { return strings.Contains(mediaType, word) }) {
		return nil
	}
	return fmt.Errorf("the Content-Type header contradicts the body, which is encoded as %s in UTF-8; use Do or service.Raw to send another encoding", contentType)
}

// A bodyStream is a request body that is not held in memory.
type bodyStream struct {
	unread   io.ReadCloser                 // nil once an attempt has taken it
	reopen   func() (io.ReadCloser, error) // nil if it can be read only once
	lastRead atomic.Pointer[time.Time]
}

// A timedReader notes in its stream when each Read ends.
type timedReader struct {
	io.ReadCloser
	stream *bodyStream
}

func (r timedReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.stream.lastRead.Store(new(time.Now()))
	return n, err
}

// adoptBody makes request's body the call's, and takes over closing it.
func (c *call) adoptBody(request *http.Request) error {
	if request.Body == nil || request.Body == http.NoBody {
		return nil
	}
	if request.GetBody == nil || request.ContentLength <= 0 || request.ContentLength > wire.MaxDirectBody || request.Trailer != nil {
		c.stream = &bodyStream{unread: request.Body, reopen: request.GetBody}
		c.Length, c.Trailer = request.ContentLength, request.Trailer
		return nil
	}
	body := request.Body // not GetBody's, which is stale if something has edited the request
	defer body.Close()
	c.Body = make([]byte, request.ContentLength)
	if _, err := io.ReadFull(body, c.Body); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrSource, err)
	}
	if extra, _ := io.CopyN(io.Discard, body, 1); extra > 0 {
		return errors.New("the body is longer than the request's ContentLength")
	}
	return nil
}

// describeBody returns a request, never to be sent, that holds body as
// adoptBody needs it: net/http knows which bodies have a length and can be rewound.
func describeBody(body io.Reader) *http.Request {
	request, _ := http.NewRequest(http.MethodPost, "", body) // only the method or the URL can be refused
	if request.GetBody != nil {
		request.Body, _ = request.GetBody() // a copy, which leaves the caller's as it was
	}
	return request
}

// takeLength moves a Content-Length that the caller gave from the header to request.
func (c *call) takeLength(request *http.Request) error {
	text, given := c.Get("Content-Length")
	if !given {
		return nil
	}
	c.remove("Content-Length")
	length, err := strconv.ParseInt(text, 10, 64)
	if err != nil || length < 0 {
		return errors.New("the Content-Length header is not a number of bytes")
	}
	request.ContentLength = length
	return nil
}

func closeBody(request *http.Request) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
}

// canResend reports whether the call's body can be sent, whole, once more.
func (c *call) canResend() bool {
	return c.stream == nil || c.stream.reopen != nil || c.stream.unread != nil
}

func (c *call) hasBody() bool { return c.stream != nil || len(c.Body) > 0 }

func (c *call) dropBody() {
	c.closeUnreadBody()
	c.stream, c.Body, c.Stream, c.Reopen = nil, nil, nil, nil
	for _, name := range [...]string{"Content-Encoding", "Content-Language", "Content-Length", "Content-Location", "Content-Type"} {
		c.remove(name)
	}
}

// releaseBody runs when a verb's call is over.
func (c *call) releaseBody() {
	c.closeUnreadBody()
	c.encoded.Release()
}

func (c *call) closeUnreadBody() {
	if c.stream != nil && c.stream.unread != nil {
		_ = c.stream.unread.Close()
		c.stream.unread = nil
	}
}

// sendVia makes one round trip with the call's body from its start.
func (c *call) sendVia(transport *wire.Transport) (*http.Response, error) {
	stream := c.stream
	if stream == nil {
		return transport.Send(&c.Request)
	}
	body := stream.unread
	if body == nil {
		var err error
		if body, err = stream.reopen(); err != nil {
			return nil, fmt.Errorf("%w: %w", wire.ErrSource, err)
		}
	}
	c.Stream, c.Reopen, stream.unread = timedReader{body, stream}, stream.reopen, nil
	resp, err := transport.Send(&c.Request)
	if errors.Is(err, wire.ErrUnsent) {
		stream.unread = body
	}
	return resp, err
}
