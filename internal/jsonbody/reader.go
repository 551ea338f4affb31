package jsonbody

import (
	"bytes"
	"reflect"

	"github.com/goccy/go-json/jsontext"

	"github.com/zero/zero/internal/fields"
)

// A reader walks a document beside the type that it is for, and builds no value.
type reader struct {
	*jsontext.Decoder
	name []byte // of the last member
}

func newReader(document []byte) *reader {
	return &reader{Decoder: jsontext.NewDecoder(bytes.NewBuffer(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
}

// A target is where a JSON value would be stored.
type target struct {
	typ    reflect.Type
	value  reflect.Value // what is there already, if anything
	quoted bool          // it has the string option
}

func targetOf(out any) target {
	value := reflect.ValueOf(out).Elem()
	return target{typ: value.Type(), value: value}
}

// indirect follows pointers, those in interfaces too, as decoding would. It
// also returns the bytes that they would take.
func (t target) indirect() (_ target, size int) {
	for range fields.MaxPointers {
		switch kind := t.typ.Kind(); {
		case kind == reflect.Interface && t.value.IsValid() && t.value.Elem().Kind() == reflect.Pointer && !t.value.Elem().IsNil():
			t.typ, t.value = t.value.Elem().Type(), t.value.Elem()
		case kind == reflect.Pointer:
			t.typ = t.typ.Elem()
			if t.value.IsValid() {
				t.value = t.value.Elem()
			}
			if !t.value.IsValid() {
				size += int(t.typ.Size())
			}
		default:
			return t, size
		}
	}
	return t, size
}

// container returns the type that an object or array would fill piece by piece
// at t, an indirect target. It is nil if the kinds do not match.
func (t target) container(kind jsontext.Kind) reflect.Type {
	untyped := t.typ.Kind() == reflect.Interface && t.typ.NumMethod() == 0
	switch typeKind := t.typ.Kind(); {
	case kind == '{' && untyped:
		return reflect.TypeFor[map[string]any]()
	case kind == '[' && untyped:
		return reflect.TypeFor[[]any]()
	case kind == '{' && (typeKind == reflect.Struct || typeKind == reflect.Map),
		kind == '[' && (typeKind == reflect.Slice || typeKind == reflect.Array):
		return t.typ
	}
	return nil
}

// A child is a member or an element. Its names are valid until its value is read.
type child struct {
	target
	index            int
	quotedName, name []byte // nil for an element
}

// eachChild reads the next object or array, which is for a container that holds
// existing. It calls visit, which must read one value, for each child that the
// container has a place for.
func (r *reader) eachChild(container reflect.Type, existing reflect.Value, visit func(child) error) error {
	if container.Kind() == reflect.Slice || container.Kind() == reflect.Array {
		return r.eachValue(func(index int) error {
			if container.Kind() == reflect.Array && index >= container.Len() {
				return r.SkipValue()
			}
			element := child{target: target{typ: container.Elem()}, index: index}
			if existing.Kind() == container.Kind() && index < existing.Len() {
				element.value = existing.Index(index)
			}
			return visit(element)
		})
	}
	var known *fields.Struct
	if container.Kind() == reflect.Struct {
		known = fields.JSON(container)
	}
	index := -1
	return r.eachMember(func(quotedName, name []byte) error {
		index++
		member := child{index: index, quotedName: quotedName, name: name}
		if known == nil {
			member.typ = container.Elem()
			return visit(member)
		}
		field := known.Find(name)
		if field == nil {
			return r.SkipValue()
		}
		member.typ, member.quoted = field.Type, field.HasOption("string")
		if existing.IsValid() {
			member.value, _ = existing.FieldByIndexErr(field.Index) // invalid behind a nil embedded pointer
		}
		return visit(member)
	})
}

// eachMember reads the next object. visit must read one value.
func (r *reader) eachMember(visit func(quotedName, name []byte) error) error {
	return r.eachValue(func(int) error {
		quotedName, err := r.ReadValue()
		if err != nil {
			return err
		}
		r.name, _ = jsontext.AppendUnquote(r.name[:0], quotedName) // invalid text is replaced, as in decoding
		return visit(quotedName, r.name)
	})
}

// eachValue calls read until the next object or array ends.
func (r *reader) eachValue(read func(index int) error) error {
	_, err := r.ReadToken()
	for index := 0; err == nil; index++ {
		if kind := r.PeekKind(); kind == '}' || kind == ']' {
			_, err = r.ReadToken()
			break
		}
		err = read(index)
	}
	return err
}
