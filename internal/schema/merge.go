package schema

import (
	"reflect"

	"github.com/zero/zero/internal/fields"
)

// Merge sets to from a value that a client sent. Within structs, and those they
// point to, it keeps the fields that a client cannot send. It writes through
// no pointer that to held, as others may share it.
func Merge(to, sent reflect.Value) {
	switch t := to.Type(); {
	case t.Kind() == reflect.Pointer && !to.IsNil() && !sent.IsNil():
		detach(to)
		Merge(to.Elem(), sent.Elem())
	case fields.IsPlainStruct(t) && t != uploadType:
		requests := compiler{tagsChecked: true}
		for _, field := range fields.JSON(t).Fields {
			if !requests.excludes(t, &field) {
				mergeAt(to, sent, field.Index)
			}
		}
	default:
		to.Set(sent)
	}
}

// mergeAt merges the field at index, which may be within embedded structs.
func mergeAt(to, sent reflect.Value, index []int) {
	for _, i := range index {
		if to.Kind() == reflect.Pointer {
			if to.IsNil() && sent.IsNil() {
				return
			}
			detach(to)
			if sent.IsNil() {
				sent = reflect.New(sent.Type().Elem())
			}
			to, sent = to.Elem(), sent.Elem()
		}
		to, sent = to.Field(i), sent.Field(i)
	}
	Merge(to, sent)
}

// detach points pointer at a copy of its value, or at zero if it has none.
func detach(pointer reflect.Value) {
	clone := reflect.New(pointer.Type().Elem())
	if !pointer.IsNil() {
		clone.Elem().Set(pointer.Elem())
	}
	pointer.Set(clone)
}
