// Package form fills a struct from a form's fields and uploads.
//
// It follows each key into the struct, so its work is bounded by the size of
// the form. A decoder that walks the struct's type in search of keys takes
// exponential time on a recursive type.
package form

import (
	"errors"
	"maps"
	"mime/multipart"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/jsonbody"
)

const (
	// maxDepth counts the fields, indexes and pointers that one key passes through.
	maxDepth = 32
	// maxIndexed is how many elements all of a form's indexes may create, so
	// that short keys such as a[999][999] cannot claim much memory.
	maxIndexed = 10_000
)

// ErrNoStruct means that the target cannot hold a form.
var ErrNoStruct = errors.New("a form fills only a struct")

var errKey = &fields.Error{Message: "does not match the shape of the form"}

// Decode fills the struct that out points to. A key is a field's name followed
// by any of .name, [name], [index] and a final []; one that names no field is
// ignored. A fault of the form is a *[fields.Error] that names the key, or
// [jsonbody.ErrTooLarge].
func Decode(from *multipart.Form, out any) error {
	target := reflect.ValueOf(out).Elem()
	// A form would bypass a struct's own unmarshaler, so such a struct must ask for forms with a tag.
	if target.Kind() != reflect.Struct || fields.HasUnmarshaler(target.Type()) && !fields.Form(target.Type()).HasFormTag {
		return ErrNoStruct
	}
	inputs := map[string][]input{}
	size := 0
	for key, texts := range from.Value {
		for _, text := range texts {
			inputs[key] = append(inputs[key], input{text: text})
			size += len(text)
		}
	}
	for key, files := range from.File {
		for _, file := range files {
			inputs[key] = append(inputs[key], input{file: file})
		}
	}
	d := decoder{budget: jsonbody.NewBudget(size)}
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		err := d.field(target, key, inputs[key], 0)
		if fault, ok := errors.AsType[*fields.Error](err); ok {
			return fault.Within(key)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// A decoder holds the limits of one call of Decode.
type decoder struct {
	indexed int
	budget  jsonbody.Budget
	files   JSONFiles
}

// fill puts inputs, of which there is at least one, where key leads within v.
func (d *decoder) fill(v reflect.Value, key string, inputs []input, depth int) error {
	if depth++; depth > maxDepth {
		return &fields.Error{Message: "is nested too deeply"}
	}
	atEnd := key == "" || key == "[]"
	if atEnd && !takesBlank(v.Type()) { // a browser sends what was left blank too
		if inputs = slices.DeleteFunc(inputs, func(in input) bool { return in == input{} }); len(inputs) == 0 {
			return nil
		}
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		if v.IsNil() {
			if err := d.budget.Spend(v.Type().Elem(), 1); err != nil {
				return err
			}
		}
		return d.fill(fields.Allocate(v), key, inputs, depth)
	case atEnd && isList(v.Type()) && !isJSONList(v.Type(), inputs):
		return d.list(v, inputs, depth)
	case atEnd:
		return d.set(v, inputs)
	case isList(v.Type()):
		return d.element(v, key, inputs, depth)
	case !isObject(v.Type()):
		return errKey
	case kind == reflect.Map:
		return d.entry(v, key, inputs, depth)
	}
	return d.field(v, key, inputs, depth)
}

func (d *decoder) field(v reflect.Value, key string, inputs []input, depth int) error {
	known := fields.Form(v.Type())
	field, rest := known.Find([]byte(key)), "" // a tag may itself hold a dot or brackets
	if field == nil {
		var name string
		name, rest = Cut(key)
		if field = known.Find([]byte(name)); field == nil {
			return nil
		}
	}
	if _, behindNil := v.FieldByIndexErr(field.Index); behindNil != nil {
		if err := d.budget.SpendBytes(known.EmbeddedSize); err != nil {
			return err
		}
	}
	target, ok := field.Target(v)
	if !ok {
		return errKey
	}
	return d.fill(target, rest, inputs, depth)
}

func (d *decoder) entry(v reflect.Value, key string, inputs []input, depth int) error {
	if err := d.budget.SpendOnElements(v.Type().Elem(), 1); err != nil {
		return err
	}
	name, rest := Cut(key)
	mapKey, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	if fault := fields.SetText(mapKey, name); fault != nil {
		return &fields.Error{Message: errKey.Message, Err: fault.Err}
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	if earlier := v.MapIndex(mapKey); earlier.IsValid() {
		value.Set(earlier)
	}
	err := d.fill(value, rest, inputs, depth)
	v.SetMapIndex(mapKey, value)
	return err
}

func (d *decoder) element(v reflect.Value, key string, inputs []input, depth int) error {
	name, rest := Cut(key)
	index, err := strconv.Atoi(name)
	if err != nil || index < 0 {
		return errKey
	}
	if index >= v.Len() {
		if v.Kind() == reflect.Array || index-v.Len() >= maxIndexed-d.indexed {
			return &fields.Error{Message: "has an index that is too large"}
		}
		added := index + 1 - v.Len()
		d.indexed += added
		if err := d.lengthen(v, added); err != nil {
			return err
		}
	}
	return d.fill(v.Index(index), rest, inputs, depth)
}

// list replaces a slice or an array with a key's repeated inputs.
func (d *decoder) list(v reflect.Value, inputs []input, depth int) error {
	v.SetZero()
	if v.Kind() == reflect.Slice {
		if err := d.lengthen(v, len(inputs)); err != nil {
			return err
		}
	} else if len(inputs) > v.Len() {
		return &fields.Error{Message: "has too many values"}
	}
	for i := range inputs {
		if err := d.fill(v.Index(i), "", inputs[i:i+1], depth); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) lengthen(slice reflect.Value, added int) error {
	if err := d.budget.SpendOnElements(slice.Type().Elem(), added); err != nil {
		return err
	}
	slice.Set(reflect.AppendSlice(slice, reflect.MakeSlice(slice.Type(), added, added)))
	return nil
}

// Cut splits the first name off a key.
func Cut(key string) (name, rest string) {
	if inner, bracketed := strings.CutPrefix(key, "["); bracketed {
		name, rest, _ = strings.Cut(inner, "]")
		return name, rest
	}
	key = strings.TrimPrefix(key, ".")
	if end := strings.IndexAny(key, ".["); end >= 0 {
		return key[:end], key[end:]
	}
	return key, ""
}

// isList reports whether a value of type t is filled element by element.
func isList(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && !fields.TakesText(t)
}

// isObject reports whether a value of type t is filled name by name.
func isObject(t reflect.Type) bool {
	return (t.Kind() == reflect.Struct || t.Kind() == reflect.Map) && !fields.TakesText(t) && t != uploadType
}

// innermost returns the type that t leads to through pointers and lists.
func innermost(t reflect.Type) reflect.Type {
	for i := 0; i < maxDepth && (t.Kind() == reflect.Pointer || isList(t)); i++ {
		t = t.Elem()
	}
	return t
}

// takesBlank reports whether t holds strings, for which blank is a value.
func takesBlank(t reflect.Type) bool {
	t = innermost(t)
	return t.Kind() == reflect.String && !fields.HasUnmarshaler(t)
}
