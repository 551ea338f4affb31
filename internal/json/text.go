package json

import (
	"bytes"
	"encoding/json"
	"reflect"
	"unicode/utf8"

	"github.com/zero/zero/internal/fields"
)

// replacement is what both codecs write for a byte that is not UTF-8: U+FFFD,
// escaped before Go 1.27.
var replacement = func() []byte {
	quoted, _ := json.Marshal("\xff") // a string always encodes
	return bytes.Trim(quoted, `"`)
}()

// checkText returns an error if encoding v changed any of its text. Only output
// that has a replacement costs a walk of v.
func checkText(v any, encoded []byte) error {
	if !bytes.Contains(encoded, replacement) {
		return nil
	}
	if path := new(fields.Path); !hasValidText(reflect.ValueOf(v), path) {
		return fields.NotUTF8().Within(path.String())
	}
	return nil
}

// hasValidText follows v as the encoder has, and so meets no cycle. It leaves path at any fault.
func hasValidText(v reflect.Value, path *fields.Path) bool {
	if kind := v.Kind(); kind == reflect.Invalid || (kind == reflect.Pointer || kind == reflect.Interface) && v.IsNil() {
		return true
	}
	if v.CanAddr() && isMarshaler(v.Addr().Type()) {
		v = v.Addr()
	}
	if v.Kind() != reflect.Interface && isMarshaler(v.Type()) {
		// The output of a JSON marshaler is sent as it is.
		return fields.Implements[json.Marshaler](v.Type()) || utf8.ValidString(fields.TextOf(v))
	}
	switch v.Kind() {
	case reflect.String:
		return utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasValidText(v.Elem(), path)
	case reflect.Struct:
		for _, f := range fields.JSON(v.Type()).Fields {
			member, _ := v.FieldByIndexErr(f.Index) // invalid behind a nil embedded pointer
			path.PushMember(f.Name)
			if !hasValidText(member, path) {
				return false
			}
			path.Pop()
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			path.PushElement(i)
			if !hasValidText(v.Index(i), path) {
				return false
			}
			path.Pop()
		}
	case reflect.Map:
		for key, member := range v.Seq2() {
			name := fields.TextOf(key)
			path.PushMember(name)
			if !utf8.ValidString(name) || !hasValidText(member, path) {
				return false
			}
			path.Pop()
		}
	}
	return true
}
