package zero

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/protobody"
	"github.com/zero/zero/internal/response"
	"github.com/zero/zero/static"
)

// Status sets the status of the response that follows, even one written to
// [Context.Response], or of an empty one if none does. The default is 200.
func (c *Context) Status(code int) *Context {
	c.mu.Lock()
	c.status = code
	returned := c.returned
	c.mu.Unlock()
	if !validStatus(code) {
		code = http.StatusInternalServerError
	}
	if !returned {
		c.response.SetImpliedStatus(code)
	}
	return c
}

// setDefaultStatus comes before the handler.
func (c *Context) setDefaultStatus(code int) {
	c.defaultStatus = code
	c.response.SetImpliedStatus(code)
}

func validStatus(code int) bool { return 200 <= code && code <= 599 }

// JSON answers {"data":v}. Like every response, it fails if another came before
// it or the handler has returned.
func (c *Context) JSON(v any) error { return c.sendJSON(`{"data":`, v, "}") }

// RawJSON answers v with no envelope.
func (c *Context) RawJSON(v any) error { return c.sendJSON("", v, "") }

func (c *Context) sendJSON(before string, v any, after string) error {
	body := buffer.Get()
	defer body.Release()
	encoded, err := json.Append(append(body.Bytes, before...), v)
	if err != nil {
		return c.noteFailed(fmt.Errorf("encoding the response as JSON: %w", err))
	}
	body.Bytes = append(encoded, after...) //nolint:gocritic // encoded is body.Bytes, grown
	return c.Bytes("application/json", body.Bytes)
}

// XML answers v as an XML document.
func (c *Context) XML(v any) error {
	body, err := xml.Marshal(v)
	if err != nil {
		return c.noteFailed(fmt.Errorf("encoding the response as XML: %w", err))
	}
	return c.Bytes("application/xml; charset=utf-8", append([]byte(xml.Header), body...))
}

// Protobuf answers with message in protobuf's binary format, as application/x-protobuf.
func (c *Context) Protobuf(message proto.Message) error {
	body := buffer.Get()
	defer body.Release()
	encoded, err := proto.MarshalOptions{}.MarshalAppend(body.Bytes, message)
	if err != nil {
		return c.noteFailed(fmt.Errorf("encoding the response as protobuf: %w", err))
	}
	body.Bytes = encoded
	return c.Bytes(protobody.MediaType, body.Bytes)
}

// Text answers with plain text.
func (c *Context) Text(text string) error { return c.Bytes("text/plain; charset=utf-8", []byte(text)) }

// Bytes answers with body. A Content-Type header that is already set wins over contentType.
func (c *Context) Bytes(contentType string, body []byte) error {
	return c.respond(cmp.Or(c.defaultStatus, http.StatusOK), func(w http.ResponseWriter, status int) (err error) {
		if status == http.StatusNoContent || status == http.StatusNotModified {
			w.WriteHeader(status)
			return nil
		}
		c.contentType[0] = contentType
		response.SetDefaultHeader(w, "Content-Type", c.contentType[:])
		if len(body) > response.BufferSize {
			w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
		}
		w.WriteHeader(status)
		_, err = w.Write(body)
		return err
	})
}

// Redirect sends the client to url, with 302 unless [Context.Status] has set another.
func (c *Context) Redirect(url string) error {
	return c.respond(http.StatusFound, func(w http.ResponseWriter, status int) error {
		http.Redirect(w, c.request, url, status)
		return nil
	})
}

// File answers with a file of fsys, honouring ranges and conditions. The name
// may come straight from the request: one that is missing, leaves fsys
// or has a part that starts with a dot is a 404.
func (c *Context) File(fsys fs.FS, name string) error {
	return c.respond(http.StatusOK, func(w http.ResponseWriter, _ int) error {
		return notFoundIfMissing(static.ServeFile(w, c.request, fsys, name))
	})
}

func notFoundIfMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return NewError(http.StatusNotFound, "")
	}
	return err
}

// respond runs write as the request's one response.
func (c *Context) respond(defaultStatus int, write func(w http.ResponseWriter, status int) error) error {
	c.mu.Lock()
	status, returned := cmp.Or(c.status, defaultStatus), c.returned
	c.mu.Unlock()
	if returned {
		return response.ErrClosed
	}
	if !validStatus(status) {
		return c.noteFailed(fmt.Errorf("zero: %d is not a status that a response can have", status))
	}
	var err error
	if refusal := c.response.Respond(defaultStatus, func(w http.ResponseWriter) { err = write(w, status) }); refusal != nil {
		return refusal
	}
	if err != nil {
		return c.noteFailed(err)
	}
	return nil
}

// noteFailed keeps a failed response from becoming an empty 200 if its error is dropped.
func (c *Context) noteFailed(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.responseErr = err
	return err
}

// completeResponse answers for a handler that returned nil, if it has not.
func (c *Context) completeResponse() error {
	c.mu.Lock()
	status, err := cmp.Or(c.status, c.defaultStatus), c.responseErr
	c.mu.Unlock()
	if status == 0 && err == nil || c.response.Started() {
		return nil
	}
	if err != nil {
		return err
	}
	return c.respond(status, func(w http.ResponseWriter, status int) error {
		w.WriteHeader(status)
		return nil
	})
}
