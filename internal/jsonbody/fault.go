package jsonbody

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/json"
)

// maxUnmarshalerDepth bounds the search within nested unmarshalers, each level
// of which decodes all that is below it again.
const maxUnmarshalerDepth = 3

// A check returns the fault of a value that is decoded as a whole, or nil.
type check func(value []byte, t target) *fields.Error

// findFault returns the first fault that check finds among the values that out
// has a place for. It returns nil if there is none before any malformed JSON.
func findFault(body []byte, out any, check check) *fields.Error {
	found, _ := errors.AsType[*fields.Error](search{newReader(body), check, new(fields.Path), 0}.value(targetOf(out)))
	return found
}

type search struct {
	*reader
	check        check
	path         *fields.Path
	unmarshalers int // that it is within
}

func (s search) value(t target) error {
	inner, _ := t.indirect()
	container := inner.container(s.PeekKind())
	if container != nil && !fields.HasUnmarshaler(container) {
		return s.children(container, inner.value)
	}
	value, err := s.ReadValue()
	if err != nil {
		return err
	}
	if value.Kind() != 'n' { // a null stops at a pointer
		t = inner
	}
	found := s.check(value, t)
	if found == nil {
		return nil
	}
	// Most unmarshalers decode their type's fields, and one of those may have the same fault.
	if container != nil && s.unmarshalers < maxUnmarshalerDepth {
		err := search{newReader(value), s.check, s.path, s.unmarshalers + 1}.children(container, inner.value)
		if within, ok := errors.AsType[*fields.Error](err); ok && isSameFault(found, within) {
			within.Err = found.Err
			return within
		}
	}
	return found.Within(s.path.String())
}

func (s search) children(container reflect.Type, existing reflect.Value) error {
	return s.eachChild(container, existing, func(c child) error {
		defer s.path.Pop()
		if c.quotedName == nil {
			s.path.PushElement(c.index)
			return s.value(c.target)
		}
		s.path.PushMember(string(c.name))
		if container.Kind() == reflect.Map {
			if found := s.checkKey(c.quotedName, container.Key()); found != nil {
				return found.Within(s.path.String())
			}
		}
		return s.value(c.target)
	})
}

func (s search) checkKey(quotedName []byte, key reflect.Type) *fields.Error {
	if key == reflect.TypeFor[string]() {
		return checkText(quotedName, target{typ: key})
	}
	found := s.check(slices.Concat([]byte("{"), quotedName, []byte(":0}")), target{typ: reflect.MapOf(key, reflect.TypeFor[int]())})
	if found != nil {
		return &fields.Error{Message: "has a name that is not valid", Err: found.Err}
	}
	return nil
}

func isSameFault(outer, inner *fields.Error) bool {
	if outer.Message != inner.Message {
		return false
	}
	_, mistyped := errors.AsType[*stdjson.UnmarshalTypeError](outer.Err) // whose text names the place
	return mistyped || outer.Err == nil || inner.Err != nil && strings.Contains(outer.Err.Error(), inner.Err.Error())
}

// checkValue decodes value alone, into a new value of its type.
func checkValue(value []byte, t target) *fields.Error {
	if t.quoted {
		t.typ = reflect.StructOf([]reflect.StructField{{Name: "V", Type: t.typ, Tag: `json:",string"`}})
		value = slices.Concat([]byte(`{"V":`), value, []byte("}"))
	}
	if err := json.Unmarshal(value, reflect.New(t.typ).Interface()); err != nil {
		return describe(err)
	}
	return nil
}

func describe(err error) *fields.Error {
	mismatch, ok := errors.AsType[*stdjson.UnmarshalTypeError](err)
	if !ok || mismatch.Type == nil {
		return fields.Invalid(err)
	}
	found, _, _ := strings.Cut(mismatch.Value, " ") // the value may follow its kind
	return &fields.Error{Message: "must be " + fields.Describe(mismatch.Type) + "; this " + found + " is not", Err: err}
}

// checkText refuses text that decoding would replace with U+FFFD. A RawMessage keeps its bytes.
func checkText(value []byte, t target) *fields.Error {
	if isValidText(value) || t.typ == reflect.TypeFor[stdjson.RawMessage]() {
		return nil
	}
	return fields.NotUTF8()
}

// isValidText reports whether document is UTF-8, and escapes no half of a surrogate pair alone.
func isValidText(document []byte) bool {
	for rest := document; ; {
		start := bytes.IndexByte(rest, '\\')
		if start < 0 {
			return utf8.Valid(document)
		}
		rest = rest[start:]
		length := len(`\n`)
		if first := escapedSurrogate(rest); first != 0 {
			if utf16.DecodeRune(first, escapedSurrogate(rest[escapeLength:])) == unicode.ReplacementChar {
				return false
			}
			length = 2 * escapeLength
		}
		rest = rest[min(length, len(rest)):]
	}
}

const escapeLength = len(`\ud800`)

// escapedSurrogate returns the surrogate whose escape starts text, or 0.
func escapedSurrogate(text []byte) rune {
	if len(text) < escapeLength || string(text[:2]) != `\u` || text[2] != 'd' && text[2] != 'D' {
		return 0
	}
	if n, _ := strconv.ParseUint(string(text[2:escapeLength]), 16, 16); utf16.IsSurrogate(rune(n)) {
		return rune(n)
	}
	return 0
}
