package service

import (
	"bytes"
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/jsonbody"
)

type envelope struct{ out any }

// Data stands in the place of out to decode the "data" member of a reply, which
// is how another zero app's JSON method answers. A reply without that member is
// an error.
func Data(out any) any { return envelope{out} }

func checkOut(out any) error {
	switch given := out.(type) {
	case nil:
		return nil
	case CallOption, []CallOption, Option:
		return errors.New("an option stands where out belongs; pass nil for out to ignore the reply")
	case envelope:
		out = given.out
	}
	if !jsonbody.IsPointer(out) {
		return fmt.Errorf("out must be a pointer that is not nil, and is a %T", out)
	}
	if _, writes := out.(io.Writer); writes && jsonbody.PlainStruct(reflect.TypeOf(out).Elem()) {
		return fmt.Errorf("out is decoded as JSON, which would leave a %T empty; use Do for a raw reply", out)
	}
	return nil
}

// decode turns the reply to one of the five verbs into out or an error.
func (c *call) decode(r reply, out any) error {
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
	} else if missesEnvelope(body, out) {
		err = errors.New(`its only member is "data", which out has no field for; wrap out in service.Data`)
	} else {
		err = jsonbody.Decode(body, out)
	}
	if err != nil {
		contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
		return c.fail(fmt.Errorf("decoding the %d reply of content type %.100q: %w", r.StatusCode, contentType, err))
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

// missesEnvelope reports whether body is {"data":…} and out would drop all of it.
func missesEnvelope(body []byte, out any) bool {
	if first := bytes.TrimLeft(body, "{ \t\r\n"); !bytes.HasPrefix(first, []byte(`"data"`)) {
		return false
	}
	var members map[string]stdjson.RawMessage
	return !takesData(reflect.TypeOf(out)) && json.Unmarshal(body, &members) == nil && len(members) == 1
}

// takesData reports whether decoding an object into t keeps its "data" member.
func takesData(t reflect.Type, within ...reflect.Type) bool {
	t = jsonbody.Pointee(t)
	if reflect.PointerTo(t).Implements(reflect.TypeFor[stdjson.Unmarshaler]()) {
		return true
	}
	if t.Kind() != reflect.Struct || slices.Contains(within, t) {
		return t.Kind() == reflect.Map || t.Kind() == reflect.Interface
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		embedded := field.Anonymous && jsonbody.Pointee(field.Type).Kind() == reflect.Struct
		if embedded && name == "" {
			if takesData(field.Type, append(within, t)...) {
				return true
			}
		} else if (embedded || field.IsExported()) && strings.EqualFold(cmp.Or(name, field.Name), "data") {
			return true
		}
	}
	return false
}
