package fields_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zero/zero/internal/fields"
)

// Package form compares which field a name reaches with encoding/json, on generated types.

func TestUnusualTagsNameFieldsAsThisVersionOfGoDoes(t *testing.T) {
	type inner struct{ A int }
	for _, tag := range []reflect.StructTag{`json:"€"`, `json:"a\\b"`, `json:"'a,b'"`, `json:",embed"`, `json:"b,case:strict"`} {
		typ := reflect.StructOf([]reflect.StructField{{Name: "X", Type: reflect.TypeFor[inner](), Tag: tag}})
		var members map[string]any
		encoded, _ := json.Marshal(reflect.Zero(typ).Interface())
		if err := json.Unmarshal(encoded, &members); err != nil {
			t.Fatal(err)
		}
		s := fields.JSON(typ)
		if want := slices.Collect(maps.Keys(members)); len(s.Fields) != 1 || s.Fields[0].Name != want[0] || !s.VersionDependent {
			t.Errorf("%s: got %+v, want %q", tag, s.Fields, want)
		}
	}
}

func TestSetText(t *testing.T) {
	for _, tc := range []struct {
		text string
		want any
		says string
	}{
		{text: "7", want: new(new(int8(7)))},
		{text: "ON", want: true},
		{text: "\xff", want: []byte{0xff}},
		{text: "1e3", want: json.Number("1e3")},
		{text: "2030-01-02", want: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)},
		{text: "128", want: int8(0), says: `field "n" must be a whole number that fits int8`},
		{text: "x", want: json.Number(""), says: `field "n" has a value that is not valid`},
		{text: "\xff", want: json.RawMessage{}, says: `field "n" has text that is not valid UTF-8`},
		{text: "1", want: []int{}, says: `field "n" cannot be set from text`},
	} {
		got := reflect.New(reflect.TypeOf(tc.want)).Elem()
		says := ""
		if fault := fields.SetText(got, tc.text); fault != nil {
			says = fault.Within("n").Error()
		}
		if says != tc.says || says == "" && !reflect.DeepEqual(got.Interface(), tc.want) {
			t.Errorf("%q into %T: got %v, %q", tc.text, tc.want, got, says)
		}
	}
}
