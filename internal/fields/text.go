package fields

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// TakesText reports whether [SetText] can set a value of type t.
func TakesText(t reflect.Type) bool {
	t = Indirect(t)
	return HasUnmarshaler(t) || isTextKind(t)
}

func isTextKind(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	case reflect.Interface:
		return t.NumMethod() == 0
	}
	return t.Kind() == reflect.String || reflect.Bool <= t.Kind() && t.Kind() <= reflect.Float64
}

// SetText parses the text of a form's field, a query parameter or a header into
// v, which must be addressable, and allocates any pointers on the way. The
// caller names the field, with [Error.Within].
func SetText(v reflect.Value, text string) *Error {
	t := Indirect(v.Type())
	hasUnmarshaler := HasUnmarshaler(t)
	if !hasUnmarshaler && !isTextKind(t) || !v.CanSet() {
		return &Error{Message: "cannot be set from text"}
	}
	for v.Kind() == reflect.Pointer {
		v = Allocate(v)
	}
	switch {
	case v.Kind() == reflect.Slice && !hasUnmarshaler:
		v.SetBytes([]byte(text))
	case !utf8.ValidString(text):
		return NotUTF8()
	case hasUnmarshaler:
		if err := unmarshal(v.Addr().Interface(), text); err != nil {
			return Invalid(err)
		}
	case !SetScalar(v, text):
		return &Error{Message: "must be " + Describe(v.Type())}
	}
	return nil
}

func unmarshal(pointer any, text string) (err error) {
	switch pointer := pointer.(type) {
	case *time.Time:
		*pointer, err = parseTime(text)
		return err
	case encoding.TextUnmarshaler:
		return pointer.UnmarshalText([]byte(text))
	}
	// A type that checks its JSON checks text too, which may stand for a string or for any other value.
	quoted, _ := json.Marshal(text) // a string always encodes
	asString := json.Unmarshal(quoted, pointer)
	if asString == nil {
		return nil
	}
	if asJSON := json.Unmarshal([]byte(text), pointer); asJSON != nil {
		return errors.Join(asJSON, asString)
	}
	return nil
}

// SetScalar is [SetText] for a boolean, a number, a string or an empty interface with no unmarshaler.
func SetScalar(v reflect.Value, text string) (ok bool) {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Interface:
		v.Set(reflect.ValueOf(text))
	case v.Kind() == reflect.Bool:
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
	default:
		n, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(n)
		return err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
	}
	return true
}

// timeLayouts are RFC 3339 and the values of HTML's date and time inputs.
// time.Parse takes a fraction after any seconds.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00",
	time.DateOnly, "2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateTime,
	"2006-01", "15:04", time.TimeOnly,
}

// parseTime gives UTC for text with no zone, and the start of a month or week.
func parseTime(text string) (time.Time, error) {
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed, nil
		}
	}
	var year, week int
	_, _ = fmt.Sscanf(text, "%4d-W%2d", &year, &week) // any other text fails the comparison below
	// 4 January is always in week 1.
	day := time.Date(year, time.January, 4+7*(week-1), 0, 0, 0, 0, time.UTC)
	monday := day.AddDate(0, 0, -(int(day.Weekday())+6)%7)
	if year, week := monday.ISOWeek(); year > 0 && fmt.Sprintf("%04d-W%02d", year, week) == text {
		return monday, nil
	}
	return time.Time{}, errors.New("not a date or a time")
}

// TextOf returns the text that JSON has for a map's key, or for a value with MarshalText.
func TextOf(v reflect.Value) string {
	if v.CanInterface() && (v.Kind() != reflect.Pointer || !v.IsNil()) {
		if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
			text, _ := marshaler.MarshalText() // one that fails has no text
			return string(text)
		}
	}
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind() == reflect.String:
		return v.String()
	}
	return fmt.Sprint(v)
}
