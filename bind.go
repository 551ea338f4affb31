package zero

import (
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/zero/zero/internal/binding"
	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/form"
	"github.com/zero/zero/internal/jsonbody"
	"github.com/zero/zero/internal/protobody"
)

// Bind decodes the request's body into v, a pointer. Return its error as it is:
// the client gets 400 with the field at fault, 413 or 415, or the [Error] that
// one of v's unmarshalers returned.
//
// It takes JSON, which is also assumed if there is no Content-Type, forms and
// multipart forms. A form fills a struct: a field is named by its form tag,
// else its json tag, else its own name. An upload goes into a field of type
// *multipart.FileHeader or a slice of those, and lasts until the handler returns.
//
// If v is a protobuf message, the body is application/x-protobuf or protobuf's
// own mapping to JSON.
func (c *Context) Bind(v any) error {
	if !jsonbody.IsPointer(v) {
		return fmt.Errorf("zero: Bind needs a pointer that is not nil, and got a %T", v)
	}
	c.mu.Lock()
	unusable := c.bound || c.returned
	c.bound = true
	c.mu.Unlock()
	if unusable {
		return errors.New("zero: Bind can be called once, before the handler returns")
	}

	if err := c.decodeBody(v); err != nil {
		return bindError(err)
	}
	return nil
}

func (c *Context) decodeBody(v any) error {
	mediaType, err := bodyType(c.request.Header)
	message, isMessage := v.(proto.Message)
	switch {
	case err != nil:
		return err
	case isMessage && protobody.IsMediaType(mediaType):
		return c.withBody(func(body []byte) error { return protobody.Decode(body, message) })
	case isMessage && jsonbody.IsMediaType(mediaType) && protobody.IsGenerated(message):
		return c.withBody(func(body []byte) error { return protobody.DecodeJSON(body, message) })
	case jsonbody.IsMediaType(mediaType):
		return c.withBody(func(body []byte) error { return binding.JSON(body, v) })
	case mediaType == "application/x-www-form-urlencoded":
		return c.bindForm(v)
	case mediaType == "multipart/form-data":
		return c.bindMultipart(v)
	}
	return NewError(http.StatusUnsupportedMediaType, "the Content-Type must be application/json, a form or a multipart form")
}

// bindError gives a decoder's error its status. It drops a fault's cause, which
// may quote the value and would reach the log.
func bindError(err error) error {
	own, isOwn := errors.AsType[*Error](err)
	fault, isFault := errors.AsType[*fields.Error](err)
	switch {
	case isOwn:
		return own
	case isFault:
		return NewError(http.StatusBadRequest, fault.Error())
	case errors.Is(err, jsonbody.ErrTooLarge):
		return NewError(http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, multipart.ErrMessageTooLarge):
		return NewError(http.StatusRequestEntityTooLarge, "the form has too many parts, or too much text")
	case errors.Is(err, form.ErrNoStruct):
		return NewError(http.StatusUnsupportedMediaType, "this route takes application/json, not a form")
	}
	return err
}

func bodyType(header http.Header) (string, error) {
	if encoding := header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
		return "", NewError(http.StatusUnsupportedMediaType, "the body must have no Content-Encoding")
	}
	contentType := header.Get("Content-Type")
	if contentType == "" || contentType == "application/json" {
		return "application/json", nil
	}
	mediaType, params, err := mime.ParseMediaType(contentType)
	if err != nil {
		return "", NewError(http.StatusUnsupportedMediaType, "the Content-Type is malformed")
	}
	switch strings.ToLower(params["charset"]) {
	case "", "utf-8", "utf8", "us-ascii":
		return mediaType, nil
	}
	return "", NewError(http.StatusUnsupportedMediaType, "the body's charset must be UTF-8")
}
