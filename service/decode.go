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

// decode turns the response to one of the five verbs into out or an error.
func (c *call) decode(r response, out any) error {
	if r.StatusCode/100 != 2 {
		return c.statusError(r)
	}
	if out == nil || r.StatusCode == http.StatusNoContent {
		return nil
	}
	var err error
	body := jsonbody.Trim(r.content.Bytes)
	if wrapped, ok := out.(envelope); ok {
		err = decodeData(body, wrapped.out)
	} else if jsonbody.MissesMember(body, "data", out) {
		err = errors.New(`it has a "data" member, and out has a field for none of its members; wrap out in service.Data`)
	} else {
		err = jsonbody.Decode(body, out)
	}
	if err != nil {
		contentType, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		if charset := params["charset"]; charset != "" && !utf8.Valid(body) { // JSON is UTF-8 whatever its label: RFC 8259, section 11
			contentType += "; charset=" + charset
		}
		return c.fail(fmt.Errorf("decoding the %d response of content type %.100q: %w", r.StatusCode, contentType, err))
	}
	return nil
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
