package json

import (
	stdencoding "encoding"
	"encoding/json"
	"reflect"
	"time"

	goccy "github.com/goccy/go-json"

	"github.com/zero/zero/internal/fields"
)

// This file lists the kinds of type on which the library and encoding/json differ.

func classifyForEncoding(t reflect.Type, open bool) route {
	switch {
	case fields.Implements[goccy.MarshalerContext](reflect.PointerTo(t)):
		return standard // only the library calls this method
	case t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Pointer:
		return standard // the library can call a marshaler on the wrong one of the two, and crash
	case t.Kind() == reflect.Pointer && t.Name() != "":
		return standard // the library misses the marshaler behind a named pointer
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String && isMarshaler(t.Key()):
		return standard // from Go 1.27 encoding/json calls the key's MarshalText, and the library does not
	case t.Kind() == reflect.Complex64:
		return standard // the library reads a misaligned word before it refuses one
	case (t.Kind() == reflect.Array || t.Kind() == reflect.Struct && open) && contains(t, marshalsByAddress):
		return standard // in arrays and recursive types the library mistakes what has an address
	}
	return fast
}

func classifyForDecoding(t reflect.Type, _ bool) route {
	pointer := reflect.PointerTo(t)
	switch {
	case fields.Implements[goccy.UnmarshalerContext](pointer):
		return standard // only the library calls this method
	case fields.Implements[stdencoding.TextUnmarshaler](pointer) && contains(t, canKeepBytes) && t != reflect.TypeFor[time.Time]():
		return standard // the library passes UnmarshalText its pooled buffer
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 && !fields.HasUnmarshaler(t):
		return unlessNull // the library does not let null clear a []byte
	}
	return fast
}

func classifyTags(s *fields.Struct, decodes bool) (found route) {
	if s.VersionDependent {
		return standard // the library names fields as Go 1.26 does
	}
	for i := 0; decodes && i < len(s.Fields); i++ {
		found |= classifyTargetField(&s.Fields[i])
	}
	return found
}

// classifyTargetField covers the string option, which the library reads more
// leniently. Integers, its common use, differ only in a leading plus.
func classifyTargetField(f *fields.Field) route {
	if !f.HasOption("string") {
		return fast
	}
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if zero := reflect.Zero(t); (zero.CanInt() || zero.CanUint()) && !fields.HasUnmarshaler(t) {
		return unlessSigned
	}
	return standard
}

// classifyHeldTarget covers a t that an interface value holds before decoding.
func classifyHeldTarget(t reflect.Type) route {
	if isDoubleIndirect(t) {
		return standard // the library does not decode through it
	}
	return unlessNull // a null would drop it, and with it the error that a second pass has to find
}

func isDoubleIndirect(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && (t.Elem().Kind() == reflect.Pointer || t.Elem().Kind() == reflect.Interface)
}

func isMarshaler(t reflect.Type) bool {
	return fields.Implements[json.Marshaler](t) || fields.Implements[stdencoding.TextMarshaler](t)
}

func marshalsByAddress(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return fields.Implements[json.Marshaler](pointer) && !fields.Implements[json.Marshaler](t) || isMarshaler(pointer) && !isMarshaler(t)
}

func canKeepBytes(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice, reflect.Pointer, reflect.Map, reflect.Interface, reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	}
	return false
}

// contains reports whether t, or a type laid out within its memory, matches.
func contains(t reflect.Type, match func(reflect.Type) bool) bool {
	switch t.Kind() {
	case reflect.Array:
		if contains(t.Elem(), match) {
			return true
		}
	case reflect.Struct:
		for f := range t.Fields() {
			if contains(f.Type, match) {
				return true
			}
		}
	}
	return match(t)
}
