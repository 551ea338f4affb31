// Package jsonbody decodes the JSON body of a request or a response. Its errors
// say what is wrong and where, without quoting any value, so they are fit for
// a log and for a client.
package jsonbody

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/json"
)

// Trim drops a byte order mark, and the white space around body.
func Trim(body []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
}

// IsMediaType reports whether a media type, in lower case and with no parameters, is JSON.
func IsMediaType(mediaType string) bool {
	return mediaType == "application/json" || strings.HasSuffix(mediaType, "+json")
}

// IsPointer reports whether out is something that can be decoded into.
func IsPointer(out any) bool {
	value := reflect.ValueOf(out)
	return value.Kind() == reflect.Pointer && !value.IsNil()
}

// Decode fills out, a pointer, from body. Beyond what encoding/json refuses,
// these are errors: an empty body, a null that out cannot hold, text that
// decoding would change, and a value past the memory limit ([ErrTooLarge]).
// Any error but the last is a *[fields.Error].
func Decode(body []byte, out any) error {
	budget := NewBudget(len(body))
	if !budget.surelyCovers(body, out) {
		return budget.Decode(body, out)
	}
	return decode(body, out)
}

func decode(body []byte, out any) error {
	body = Trim(body)
	if len(body) == 0 {
		return &fields.Error{Message: "is empty"}
	}
	if t := reflect.TypeOf(out).Elem(); string(body) == "null" && !holdsNull(t) {
		return &fields.Error{Message: "is null where " + fields.Describe(t) + " is needed"}
	}
	if !isValidText(body) {
		if found := findFault(body, out, checkText); found != nil {
			return found
		}
	}
	if err := json.UnmarshalOnce(body, out); err != nil {
		return explain(err, body, out)
	}
	return nil
}

func holdsNull(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	}
	return fields.Implements[stdjson.Unmarshaler](reflect.PointerTo(t))
}

// explain finds where decoding failed. It builds only one value at a time, so a
// bad body takes no more memory than a good one.
func explain(failure error, body []byte, out any) error {
	if malformed := CheckSyntax(body); malformed != nil {
		return malformed
	}
	if found := findFault(body, out, checkValue); found != nil {
		found.Err = errors.Join(found.Err, failure) // a later unmarshaler may have chosen a status
		return found
	}
	if err := json.Unmarshal(body, out); err != nil {
		return describe(err)
	}
	return nil
}

// CheckSyntax says where body is not JSON, or returns nil.
func CheckSyntax(body []byte) *fields.Error {
	if syntax, ok := errors.AsType[*stdjson.SyntaxError](stdjson.Unmarshal(body, new(ignored))); ok {
		return &fields.Error{Message: fmt.Sprintf("has malformed JSON at byte %d: %s", syntax.Offset, syntax), Err: syntax}
	}
	return nil
}

// An ignored takes any JSON value.
type ignored struct{}

func (*ignored) UnmarshalJSON([]byte) error { return nil }

// MissesMember reports whether body is an object with a member of that name,
// and decoding it into out would keep none of its members.
func MissesMember(body []byte, name string, out any) bool {
	t := fields.Indirect(reflect.TypeOf(out))
	if t.Kind() == reflect.Map || t.Kind() == reflect.Interface || !bytes.HasPrefix(body, []byte("{")) {
		return false
	}
	structType := t
	if t.Kind() != reflect.Struct {
		structType = reflect.TypeFor[struct{}]()
	}
	known := fields.JSON(structType)
	// The first member settles most bodies, with no reader.
	_, rest, _ := bytes.Cut(body, []byte(`"`))
	first, _, _ := bytes.Cut(rest, []byte(`"`))
	if known.Find(first) != nil || !bytes.Contains(body, []byte(name+`"`)) || fields.HasUnmarshaler(t) || known.VersionDependent {
		return false
	}
	found := false
	r := newReader(body)
	err := r.eachMember(func(_, member []byte) error {
		if known.Find(member) != nil {
			return errStop
		}
		found = found || string(member) == name
		return r.SkipValue()
	})
	return found && err == nil
}

var errStop = errors.New("stop reading")
