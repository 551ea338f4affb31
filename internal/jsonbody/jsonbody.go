// Package jsonbody decodes the JSON body of a request or a reply. Its errors
// say what is wrong and where, without quoting any value, so they are fit for
// a log and for a client.
package jsonbody

import (
	"bytes"
	"encoding"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/zero/zero/internal/json"
)

// maxNameLength bounds a member's name in an error: the sender chose it.
const maxNameLength = 100

// Trim drops the space round body, and the mark that Windows puts before it.
func Trim(body []byte) []byte {
	return bytes.Trim(bytes.TrimPrefix(body, []byte("\ufeff")), " \t\r\n")
}

// IsPointer reports whether out is something that can be decoded into.
func IsPointer(out any) bool {
	value := reflect.ValueOf(out)
	return value.Kind() == reflect.Pointer && !value.IsNil()
}

// Decode fills out, a pointer, from body. A body that would leave out all
// zeros without saying so, an empty one or a null for a struct, is an error.
func Decode(body []byte, out any) error {
	body = Trim(body)
	if len(body) == 0 {
		return errors.New("the body is empty")
	}
	if string(body) == "null" && PlainStruct(reflect.TypeOf(out).Elem()) {
		return errors.New("the body is null where an object is needed")
	}
	if err := json.Unmarshal(body, out); err != nil {
		return described{describe(err, body, out), err}
	}
	return nil
}

// PlainStruct reports whether t is a struct that is decoded field by field.
func PlainStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[stdjson.Unmarshaler]())
}

type described struct {
	text  string
	cause error
}

func (d described) Error() string { return d.text }
func (d described) Unwrap() error { return d.cause }

func describe(err error, body []byte, out any) string {
	if syntax, ok := errors.AsType[*stdjson.SyntaxError](err); ok {
		return fmt.Sprintf("malformed JSON at byte %d: %s", syntax.Offset, syntax)
	}
	if mismatch, ok := errors.AsType[*stdjson.UnmarshalTypeError](err); ok {
		found, _, _ := strings.Cut(mismatch.Value, " ") // the value may follow its kind
		return fmt.Sprintf("%s must be %s; this %s is not", place(mismatch.Field), Wanted(mismatch.Type), found)
	}
	return place(culprit(body, out)) + " has a value that is not valid"
}

func place(field string) string {
	if field == "" {
		return "the body"
	}
	return fmt.Sprintf("field %.*q", maxNameLength, field)
}

// culprit finds the member that a custom unmarshaler refused, which its error
// does not say, by decoding each member alone.
func culprit(body []byte, out any) string {
	const maxMembers = 256
	var members map[string]stdjson.RawMessage
	target := reflect.TypeOf(out).Elem()
	if !PlainStruct(target) || json.Unmarshal(body, &members) != nil || len(members) > maxMembers {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		alone, err := json.Append(nil, map[string]stdjson.RawMessage{name: members[name]})
		if err == nil && json.Unmarshal(alone, reflect.New(target).Interface()) != nil {
			return name
		}
	}
	return ""
}

// Wanted says in a client's words what a value of type t must be.
func Wanted(t reflect.Type) string {
	t = Pointee(t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case zero.CanInt() || zero.CanUint():
		return "a whole number that fits " + t.Kind().String()
	case zero.CanFloat():
		return "a number"
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return "an array"
	}
	return "an object"
}

// Pointee returns the type that t leads to through any pointers.
func Pointee(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}
