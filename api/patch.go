package api

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/schema"
)

// An Optional is a field that tells absent from null, as a PATCH needs. It is
// never required, and its tags are the rules of Value. The tag nullable:"false"
// refuses null. A typed route's result leaves out one that is absent.
type Optional[T any] struct {
	_       schema.OptionalMarker
	Value   T    // zero if absent or null
	Present bool // the client sent a value or null
	Null    bool
}

// Get returns the value, and whether the client sent one that is not null.
func (o Optional[T]) Get() (T, bool) { return o.Value, o.Present && !o.Null }

// IsZero reports whether o is absent, so that the json option omitzero leaves it out.
func (o Optional[T]) IsZero() bool { return !o.Present }

// MarshalJSON gives the value, or else null.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if _, ok := o.Get(); !ok {
		return []byte("null"), nil
	}
	return json.Marshal(&o.Value)
}

// UnmarshalJSON lets an Optional be used outside typed routes too.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	*o = Optional[T]{Present: true, Null: string(data) == "null"}
	return json.Unmarshal(data, &o.Value)
}

// A Partial is a body with any of the members of the struct T. None is required
// and no default is applied. Each that is sent must keep its rules, and is a
// whole value: a struct within T needs all its required members.
type Partial[T any] struct {
	_       schema.PartialMarker
	Value   T
	Present []string // the JSON names, as T declares them, of the members that were sent
}

// Has reports whether the member with that JSON name was sent.
func (p Partial[T]) Has(name string) bool { return slices.Contains(p.Present, name) }

// ApplyTo copies the members that were sent into target. A struct within T keeps
// the fields that a client cannot send, unless it is in a list, a map or an [Optional].
func (p Partial[T]) ApplyTo(target *T) {
	from, to := reflect.ValueOf(&p.Value).Elem(), reflect.ValueOf(target).Elem()
	for _, field := range fields.JSON(to.Type()).Fields {
		if p.Has(field.Name) {
			source, _ := field.Target(from) // a member that was sent can be reached
			destination, _ := field.Target(to)
			schema.Merge(destination, source)
		}
	}
}
