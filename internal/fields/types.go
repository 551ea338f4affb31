package fields

import (
	"encoding"
	"encoding/json"
	"reflect"
	"time"
)

// MaxPointers bounds a chain of pointers or interfaces, which can be a cycle.
const MaxPointers = 32

// Indirect returns the type that t leads to through any pointers.
func Indirect(t reflect.Type) reflect.Type {
	for i := 0; t.Kind() == reflect.Pointer && i < MaxPointers; i++ {
		t = t.Elem()
	}
	return t
}

// Allocate returns what pointer points to, which it makes first if pointer is nil.
func Allocate(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		pointer.Set(reflect.New(pointer.Type().Elem()))
	}
	return pointer.Elem()
}

// Implements reports whether t implements the interface I.
func Implements[I any](t reflect.Type) bool { return t.Implements(reflect.TypeFor[I]()) }

// HasUnmarshaler reports whether a value of type t is decoded by its own
// UnmarshalJSON, UnmarshalText or, from Go 1.27, UnmarshalJSONFrom.
func HasUnmarshaler(t reflect.Type) bool {
	if t == reflect.TypeFor[time.Time]() { // searching its many methods is slow
		return true
	}
	pointer := reflect.PointerTo(t)
	if pointer.NumMethod() == 0 {
		return false
	}
	if Implements[json.Unmarshaler](pointer) || Implements[encoding.TextUnmarshaler](pointer) {
		return true
	}
	_, has := pointer.MethodByName("UnmarshalJSONFrom")
	return has || t == reflect.TypeFor[json.Number]() // which Go 1.26 checks with no method
}

// IsPlainStruct reports whether t is a struct that is decoded field by field.
func IsPlainStruct(t reflect.Type) bool { return t.Kind() == reflect.Struct && !HasUnmarshaler(t) }

// Describe says in a client's words what a JSON value for type t must be.
func Describe(t reflect.Type) string {
	t = Indirect(t)
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String || Implements[encoding.TextUnmarshaler](reflect.PointerTo(t)):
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
