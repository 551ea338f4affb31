package jsonbody

import (
	"bytes"
	"errors"
	"reflect"
	"sync"

	"github.com/zero/zero/internal/fields"
)

// ErrTooLarge means that a body would take more memory than its [Budget].
var ErrTooLarge = errors.New("the body has too many elements: decoding it would take more memory than its limit")

const (
	minBudget     = 200 << 20
	budgetPerByte = 25

	// growth is the room that each element of a growing slice or map can take:
	// its place in the old array, and two in the new.
	growth = 3
	// These follow the layout of Go's maps.
	mapHeader     = 48
	mapGroup      = 8 // the entries that a map starts with room for
	maxInlineSize = 128
	// boxSize is what an interface allocates for a number, a string or a slice.
	boxSize = 16
	// assumedHeldCost stands for the types that a filled target's interfaces may point to.
	assumedHeldCost = 16 << 10
)

// A Budget is the memory, in bytes, that decoding one body may still take.
// Three bytes of JSON can ask for a struct of any size, so a limit on the
// body's size does not bound that.
type Budget int64

// NewBudget returns the budget of a body of that many bytes.
func NewBudget(bodySize int) Budget { return max(minBudget, budgetPerByte*Budget(bodySize)) }

// Spend takes count values of type t from b, or returns [ErrTooLarge].
func (b *Budget) Spend(t reflect.Type, count int) error {
	return b.SpendBytes(int64(t.Size()) * int64(count))
}

// SpendOnElements is [Budget.Spend] for the elements of a growing slice or map.
func (b *Budget) SpendOnElements(t reflect.Type, count int) error { return b.Spend(t, growth*count) }

// SpendBytes is [Budget.Spend] for a size that is known.
func (b *Budget) SpendBytes(size int64) error {
	if *b -= Budget(size); *b < 0 {
		return ErrTooLarge
	}
	return nil
}

// Decode is the function [Decode] for one of several documents that share b.
func (b *Budget) Decode(document []byte, out any) error {
	if err := b.Cover(document, out); err != nil {
		return err
	}
	return decode(document, out)
}

// Cover takes from b what decoding document into out would need, or returns [ErrTooLarge].
func (b *Budget) Cover(document []byte, out any) error {
	// Any other error is the document's, and decoding names it better.
	if err := b.spendOnValue(newReader(Trim(document)), targetOf(out)); errors.Is(err, ErrTooLarge) {
		return err
	}
	return nil
}

// spendOnValue takes from b an estimate for the next value. It leaves out
// strings, which are no longer than the body. It takes a type with an
// unmarshaler to decode by its fields, as most do.
func (b *Budget) spendOnValue(r *reader, t target) error {
	kind := r.PeekKind()
	if kind == 'n' {
		return r.SkipValue()
	}
	t, size := t.indirect()
	container := t.container(kind)
	if t.typ.Kind() == reflect.Interface {
		size += boxSize
	}
	if container != nil && container.Kind() == reflect.Map {
		size += mapHeader
	}
	if container != nil && container.Kind() == reflect.Struct {
		size += int(fields.JSON(container).EmbeddedSize)
	}
	if err := b.SpendBytes(int64(size)); err != nil {
		return err
	}
	if container == nil {
		return r.SkipValue()
	}
	return r.eachChild(container, t.value, func(c child) error {
		if err := b.SpendBytes(childCost(container, c.index)); err != nil {
			return err
		}
		return b.spendOnValue(r, c.target)
	})
}

// childCost returns the bytes that a container allocates for its child at an index.
func childCost(container reflect.Type, index int) int64 {
	switch container.Kind() {
	case reflect.Slice:
		size := int64(container.Elem().Size())
		if index == 0 {
			return (growth + 1) * size // the library starts with room for four
		}
		return growth * size
	case reflect.Map:
		inline, apart := int64(container.Elem().Size()), int64(0)
		if inline > maxInlineSize {
			inline, apart = 8, inline
		}
		slot := 1 + int64(container.Key().Size()) + inline
		switch {
		case index == 0:
			return apart + mapGroup*slot
		case index < mapGroup:
			return apart
		}
		return apart + growth*slot
	}
	return 0
}

// surelyCovers reports whether b would cover body even if each of its values
// were the costliest that out has. That spares all but huge bodies a walk.
func (b Budget) surelyCovers(body []byte, out any) bool {
	cost := maxValueCost(reflect.TypeOf(out))
	if int64(len(body))*max(cost, assumedHeldCost) <= int64(b) {
		return true
	}
	if !reflect.ValueOf(out).Elem().IsZero() {
		cost = max(cost, assumedHeldCost)
	}
	// Each value but the outermost follows one of these.
	values := 1 + bytes.Count(body, []byte(",")) + bytes.Count(body, []byte("[")) + bytes.Count(body, []byte("{"))
	return int64(values)*cost <= int64(b)
}

// maxValueCosts maps a reflect.Type to a func() int64. It holds no state that one App could observe of another.
var maxValueCosts sync.Map

// maxValueCost bounds what [Budget.spendOnValue] takes for one value, anywhere within the pointer type t.
func maxValueCost(t reflect.Type) int64 {
	cost, ok := maxValueCosts.Load(t)
	if !ok {
		cost, _ = maxValueCosts.LoadOrStore(t, sync.OnceValue(func() int64 {
			// A value can cost a place in its container, and then what it points to.
			return 2*maxAllocation(t.Elem(), map[reflect.Type]bool{}) + mapHeader
		}))
	}
	return cost.(func() int64)()
}

func maxAllocation(t reflect.Type, seen map[reflect.Type]bool) (largest int64) {
	if seen[t] {
		return 0
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Interface:
		return childCost(reflect.TypeFor[map[string]any](), 0)
	case reflect.Pointer:
		return max(int64(t.Elem().Size()), maxAllocation(t.Elem(), seen))
	case reflect.Slice, reflect.Array, reflect.Map:
		return max(childCost(t, 0), maxAllocation(t.Elem(), seen))
	case reflect.Struct:
		largest = fields.JSON(t).EmbeddedSize
		for _, f := range fields.JSON(t).Fields {
			largest = max(largest, maxAllocation(f.Type, seen))
		}
	}
	return largest
}
