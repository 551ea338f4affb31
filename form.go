package zero

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"github.com/zero/zero/internal/binding"
	"github.com/zero/zero/internal/jsonbody"
	"github.com/zero/zero/internal/requestbody"
)

// uploadMemory is how much of a request's uploads stays in memory; the rest goes to temporary files.
const uploadMemory = 1 << 20

func (c *Context) bindForm(v any) error {
	consumed, parsed := c.state.body.TakeForm(), c.Request().PostForm
	if parsed != nil && len(consumed) > requestbody.MaxParsedForm {
		return NewError(http.StatusRequestEntityTooLarge, "the form is too large")
	}
	return c.withBody(func(body []byte) error {
		if len(body) == 0 && parsed != nil {
			// Middleware may have edited what ParseForm found, so that stands unless it lacks a pair.
			if _, err := url.ParseQuery(string(consumed)); err == nil {
				return binding.Form(&multipart.Form{Value: parsed}, v)
			}
			body = consumed
		}
		if looksLikeJSON(body) {
			return NewError(http.StatusUnsupportedMediaType, "the body looks like JSON, but its Content-Type says a form; send application/json")
		}
		// A semicolon is text in the URL Standard, and an error to net/url.
		values, err := url.ParseQuery(strings.ReplaceAll(string(jsonbody.Trim(body)), ";", "%3B"))
		if err != nil {
			return NewError(http.StatusBadRequest, "the form is malformed, or has too many fields")
		}
		return binding.Form(&multipart.Form{Value: values}, v)
	})
}

func (c *Context) bindMultipart(v any) error {
	c.Request() // so that the uploads belong to a copy that the handler's end cleans up
	r := c.requestToBind()
	hadForm := r.MultipartForm != nil
	err := r.ParseMultipartForm(uploadMemory)
	_, diskFailed := errors.AsType[*fs.PathError](err)
	switch {
	case hadForm && err != nil: // MultipartReader leaves an empty form as its mark
		return fmt.Errorf("zero: Bind cannot read the body: %w", err)
	case r.MultipartForm != nil: // any error is the query's
		return binding.Form(r.MultipartForm, v)
	case diskFailed:
		return fmt.Errorf("storing an upload: %w", err)
	case errors.Is(err, multipart.ErrMessageTooLarge):
		return err
	}
	return bodyError(err, "the multipart form is malformed")
}

// removeUploads does for a copy of a request what net/http does only for the original.
func removeUploads(r *http.Request) {
	if r != nil && r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll() // a handler may have moved the files
	}
}

// looksLikeJSON spots what curl -d sends when the Content-Type is forgotten.
func looksLikeJSON(body []byte) bool {
	body = jsonbody.Trim(body)
	return bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("["))
}
