package zero

import (
	"errors"
	"fmt"
	"io/fs"
	"mime/multipart"
	"net/http"
	"net/url"

	"github.com/zero/zero/internal/form"
	"github.com/zero/zero/internal/jsonbody"
)

// uploadMemory is how much of a request's uploads stays in memory; the rest goes to temporary files.
const uploadMemory = 1 << 20

func (c *Context) bindForm(v any) error {
	if parsed := c.Request().PostForm; len(parsed) > 0 { // by middleware, which spent the body
		return c.decodeForm(v, &multipart.Form{Value: parsed})
	}
	return c.withBody(func(body []byte) error {
		if looksLikeJSON(body) {
			return NewError(http.StatusUnsupportedMediaType, "the body looks like JSON, but its Content-Type says a form; send application/json")
		}
		values, err := url.ParseQuery(string(jsonbody.Trim(body)))
		if err != nil {
			return NewError(http.StatusBadRequest, "the form is malformed, or has too many fields")
		}
		return c.decodeForm(v, &multipart.Form{Value: values})
	})
}

func (c *Context) bindMultipart(v any) error {
	r := c.Request()
	err := r.ParseMultipartForm(uploadMemory)
	_, diskFailed := errors.AsType[*fs.PathError](err)
	switch {
	case r.MultipartForm != nil: // any error is the query's
		return c.decodeForm(v, r.MultipartForm)
	case diskFailed:
		return fmt.Errorf("storing an upload: %w", err)
	case errors.Is(err, multipart.ErrMessageTooLarge):
		return NewError(http.StatusRequestEntityTooLarge, "the form has too many parts, or too much text")
	}
	return bodyError(err, "the multipart form is malformed")
}

func (c *Context) decodeForm(v any, from *multipart.Form) error {
	switch err := c.state.app.forms.Decode(from, v); {
	case errors.Is(err, form.ErrNoStruct):
		return NewError(http.StatusUnsupportedMediaType, "this route takes application/json, not a form")
	case err != nil:
		return NewError(http.StatusBadRequest, err.Error())
	}
	return nil
}

// removeUploads does for a copy of a request what net/http does only for the original.
func removeUploads(r *http.Request) {
	if r != nil && r.MultipartForm != nil {
		_ = r.MultipartForm.RemoveAll() // a handler may have moved the files
	}
}
