package service

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"unicode/utf8"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/jsonbody"
)

type envelope struct{ out any }

// Data stands in the place of out to decode the "data" member of a response, which
// is how another zero app's JSON method answers. A response without that member is
// an error.
func Data(out any) any { return envelope{out} }

func checkOut(out any) error {
	switch given := out.(type) {
	case nil:
		return nil
	case CallOption, []CallOption, Option:
		return errors.New("an option stands where out belongs; pass nil for out to ignore the response")
	case Body:
		if given.decode == nil {
			return errors.New("a service.Body in the place of out needs a pointer that is not nil")
		}
		return nil
	case envelope:
		out = given.out
	}
	if !jsonbody.IsPointer(out) {
		return fmt.Errorf("out must be a pointer that is not nil, and is a %T", out)
	}
	if _, writes := out.(io.Writer); writes && fields.IsPlainStruct(reflect.TypeOf(out).Elem()) {
		return fmt.Errorf("out is decoded as JSON, which would leave a %T empty; use Do for a raw response", out)
	}
	return nil
}

// accepted returns the Accept header for out.
func accepted(out any) string {
	if body, ok := out.(Body); ok {
		return body.accept
	}
	return contentTypeJSON
}

// decode turns the response to one of the five verbs into out or an error.
func (c *call) decode(r response, out any) error {
	if r.StatusCode/100 != 2 {
		return c.statusError(r)
	}
	if out == nil || r.StatusCode == http.StatusNoContent {
		return nil
	}
	if err := decodeBody(r.StatusCode, r.Header, r.content.Bytes, out); err != nil {
		return c.fail(err)
	}
	return nil
}

func decodeBody(status int, header http.Header, body []byte, out any) (err error) {
	switch wrapped := out.(type) {
	case Body:
		err = wrapped.decode(body, header.Get("Content-Type"))
	case envelope:
		err = decodeData(jsonbody.Trim(body), wrapped.out)
	default:
		err = decodeJSON(jsonbody.Trim(body), out)
	}
	if err == nil {
		return nil
	}
	contentType, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if charset := params["charset"]; charset != "" && !utf8.Valid(body) { // JSON is UTF-8 whatever its label: RFC 8259, section 11
		contentType += "; charset=" + charset
	}
	return fmt.Errorf("decoding the %d response of content type %.100q: %w", status, contentType, err)
}

func decodeJSON(body []byte, out any) error {
	if jsonbody.MissesMember(body, "data", out) {
		return errors.New(`it has a "data" member, and out has a field for none of its members; wrap out in service.Data`)
	}
	return jsonbody.Decode(body, out)
}

func decodeData(body []byte, out any) error {
	// If all that lies within {"data": and } is one value, a single pass is enough.
	if inner, ok := bytes.CutPrefix(body, []byte(`{"data":`)); ok && bytes.HasSuffix(inner, []byte("}")) {
		err := jsonbody.Decode(inner[:len(inner)-1], out)
		if _, malformed := errors.AsType[*stdjson.SyntaxError](err); !malformed {
			return err
		}
	}
	var members map[string]stdjson.RawMessage
	if err := jsonbody.Decode(body, &members); err != nil {
		return err
	}
	data, ok := members["data"]
	if !ok {
		return errors.New(`it has no "data" member for service.Data`)
	}
	return jsonbody.Decode(data, out)
}
