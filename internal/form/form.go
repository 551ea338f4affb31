// Package form fills a struct from a form's fields and uploads.
//
// It follows each key into the struct, so its work is bounded by the size of
// the form. A decoder that walks the struct's type in search of keys takes
// exponential time on a recursive type.
package form

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"mime/multipart"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

const (
	// maxDepth counts the fields, indexes and pointers that one key passes through.
	maxDepth = 32
	// maxIndexed is how many elements all of a form's indexes may bring into
	// being, so that short keys such as a[999][999] cannot claim much memory.
	maxIndexed = 10_000
)

// ErrNoStruct means that the target cannot hold a form.
var ErrNoStruct = errors.New("a form fills only a struct")

var (
	errValue = errors.New("has a value that is not valid")
	errKey   = errors.New("does not match the shape of the form")
)

// A Decoder remembers the fields of the types that it has seen. Its zero value
// is ready, and it is safe for concurrent use.
type Decoder struct{ fieldsByType sync.Map }

// Decode fills the struct that out points to. A key is a field's name followed
// by any of .name, [name], [index] and a final []; one that names no field is
// ignored. An error names the key and never quotes a value.
func (d *Decoder) Decode(from *multipart.Form, out any) error {
	target := reflect.ValueOf(out).Elem()
	if target.Kind() != reflect.Struct {
		return ErrNoStruct
	}
	inputs := map[string][]input{}
	for key, texts := range from.Value {
		for _, text := range texts {
			inputs[key] = append(inputs[key], input{text: text})
		}
	}
	for key, files := range from.File {
		for _, file := range files {
			inputs[key] = append(inputs[key], input{file: file})
		}
	}
	f := filling{Decoder: d}
	for _, key := range slices.Sorted(maps.Keys(inputs)) {
		if err := f.field(target, key, inputs[key], 0); err != nil {
			return fmt.Errorf("field %.100q %w", key, err)
		}
	}
	return nil
}

// An input is a text or an upload.
type input struct {
	text string
	file *multipart.FileHeader
}

// A filling is one call of Decode.
type filling struct {
	*Decoder
	indexed int
}

// fill puts inputs, of which there is at least one, where key leads within v.
func (f *filling) fill(v reflect.Value, key string, inputs []input, depth int) error {
	if depth++; depth > maxDepth {
		return errors.New("is nested too deeply")
	}
	atEnd := key == "" || key == "[]"
	if atEnd && !takesBlank(v.Type()) { // a browser sends what was left blank too
		if inputs = slices.DeleteFunc(inputs, func(in input) bool { return in == input{} }); len(inputs) == 0 {
			return nil
		}
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return f.fill(pointee(v), key, inputs, depth)
	case isSingle(v.Type()) && atEnd:
		return setSingle(v, inputs)
	case isSingle(v.Type()), atEnd && (kind == reflect.Struct || kind == reflect.Map):
		return errKey
	case kind == reflect.Struct:
		return f.field(v, key, inputs, depth)
	case kind == reflect.Map:
		return f.entry(v, key, inputs, depth)
	case atEnd:
		return f.list(v, inputs, depth)
	}
	name, rest := cut(key)
	index, err := strconv.Atoi(name)
	if err != nil || index < 0 {
		return errKey
	}
	if index >= v.Len() {
		if v.Kind() == reflect.Array || index-v.Len() >= maxIndexed-f.indexed {
			return errors.New("has an index that is too large")
		}
		f.indexed += lengthen(v, index+1)
	}
	return f.fill(v.Index(index), rest, inputs, depth)
}

func (f *filling) field(v reflect.Value, key string, inputs []input, depth int) error {
	fields := f.fieldsOf(v.Type())
	index, rest := fields.find(key), "" // a tag may itself hold a dot or brackets
	if index == nil {
		var name string
		name, rest = cut(key)
		if index = fields.find(name); index == nil {
			return nil
		}
	}
	for _, i := range index {
		if v.Kind() == reflect.Pointer { // an embedded one
			v = pointee(v)
		}
		v = v.Field(i)
	}
	return f.fill(v, rest, inputs, depth)
}

func (f *filling) entry(v reflect.Value, key string, inputs []input, depth int) error {
	name, rest := cut(key)
	mapKey, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
	if setSingle(mapKey, []input{{text: name}}) != nil {
		return errKey
	}
	if v.IsNil() {
		v.Set(reflect.MakeMap(v.Type()))
	}
	if earlier := v.MapIndex(mapKey); earlier.IsValid() {
		value.Set(earlier)
	}
	err := f.fill(value, rest, inputs, depth)
	v.SetMapIndex(mapKey, value)
	return err
}

// list replaces a slice or an array with a key's repeated inputs.
func (f *filling) list(v reflect.Value, inputs []input, depth int) error {
	if v.SetZero(); v.Kind() == reflect.Slice {
		lengthen(v, len(inputs))
	} else if len(inputs) > v.Len() {
		return errors.New("has too many values")
	}
	for i := range inputs {
		if err := f.fill(v.Index(i), "", inputs[i:i+1], depth); err != nil {
			return err
		}
	}
	return nil
}

// cut splits the first name off a key.
func cut(key string) (name, rest string) {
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

func pointee(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		pointer.Set(reflect.New(pointer.Type().Elem()))
	}
	return pointer.Elem()
}

func lengthen(slice reflect.Value, length int) (added int) {
	added = length - slice.Len()
	slice.Set(reflect.AppendSlice(slice, reflect.MakeSlice(slice.Type(), added, added)))
	return added
}

// fieldIndexes maps each name that a form may use in a struct to its field's index.
type fieldIndexes map[string][]int

// find prefers the name as it is spelt to another letter case, as JSON does.
func (f fieldIndexes) find(name string) []int {
	if index := f[name]; index != nil {
		return index
	}
	return f[strings.ToLower(name)]
}

func (d *Decoder) fieldsOf(t reflect.Type) fieldIndexes {
	if known, ok := d.fieldsByType.Load(t); ok {
		return known.(fieldIndexes)
	}
	fields := fieldIndexes{}
	var closed []int // an embedded struct whose fields are not promoted
	for _, field := range reflect.VisibleFields(t) {
		if closed != nil && len(field.Index) > len(closed) && slices.Equal(field.Index[:len(closed)], closed) {
			continue
		}
		tag, _, _ := strings.Cut(cmp.Or(field.Tag.Get("form"), field.Tag.Get("json")), ",")
		if tag != "" || !field.IsExported() && field.Type.Kind() == reflect.Pointer {
			closed = field.Index
		}
		name := cmp.Or(tag, field.Name)
		if field.IsExported() && name != "-" && (fields[name] == nil || len(field.Index) < len(fields[name])) {
			fields[name] = field.Index
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if lower := strings.ToLower(name); fields[lower] == nil {
			fields[lower] = fields[name]
		}
	}
	d.fieldsByType.Store(t, fields)
	return fields
}

func parsesText(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || pointer.Implements(reflect.TypeFor[json.Unmarshaler]())
}

// isSingle reports whether one input makes a whole value of type t.
func isSingle(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Map, reflect.Array:
		return parsesText(t) || t == reflect.TypeFor[multipart.FileHeader]()
	case reflect.Slice:
		return parsesText(t) || t.Elem().Kind() == reflect.Uint8
	}
	return true
}

// takesBlank reports whether t holds strings, for which blank is a value.
func takesBlank(t reflect.Type) bool {
	for range maxDepth {
		if kind := t.Kind(); parsesText(t) || kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Array {
			break
		}
		t = t.Elem()
	}
	return t.Kind() == reflect.String && !parsesText(t)
}

// setSingle takes the first of several texts, as url.Values.Get does.
func setSingle(v reflect.Value, inputs []input) error {
	upload, takesFile := v.Addr().Interface().(*multipart.FileHeader)
	switch {
	case takesFile && (len(inputs) > 1 || inputs[0].file == nil):
		return errors.New("takes one file")
	case takesFile:
		*upload = *inputs[0].file
	case inputs[0].file != nil:
		return errors.New("takes text, not a file")
	case !setText(v, inputs[0].text):
		return errValue
	}
	return nil
}

func setText(v reflect.Value, text string) (ok bool) {
	switch parser := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return parser.UnmarshalText([]byte(text)) == nil
	case json.Unmarshaler: // or a client could skip the type's checks by sending a form
		quoted, _ := json.Marshal(text) // a string always encodes
		return parser.UnmarshalJSON(quoted) == nil || json.Unmarshal([]byte(text), parser) == nil
	}
	switch kind := v.Kind(); {
	case kind == reflect.String:
		v.SetString(text)
		return utf8.ValidString(text)
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(reflect.ValueOf(text))
		return utf8.ValidString(text)
	case kind == reflect.Slice:
		v.SetBytes([]byte(text))
		return true
	case kind == reflect.Bool:
		text = strings.ToLower(text)
		v.SetBool(slices.Contains([]string{"true", "on", "yes", "1"}, text))
		return v.Bool() || slices.Contains([]string{"false", "off", "no", "0"}, text)
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err == nil
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err == nil
	case v.CanFloat():
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(n)
		return err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
	}
	return false
}
