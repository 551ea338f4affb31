package fields

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// A tag is what a field's declaration says of its place in the input.
type tag struct {
	name             string // empty for the field's own
	namedBy          nameSource
	hidden           bool
	embedded         bool // its fields are promoted
	versionDependent bool
}

func parseTag(field reflect.StructField, useFormTag bool) tag {
	isStruct := Indirect(field.Type).Kind() == reflect.Struct
	anonymous := field.Anonymous && isStruct
	if !field.IsExported() && !anonymous {
		return tag{hidden: true}
	}
	if name, _, _ := strings.Cut(field.Tag.Get("form"), ","); useFormTag && name != "" {
		return tag{name: name, namedBy: formTag, hidden: name == "-"}
	}
	text := field.Tag.Get("json")
	if text == "-" {
		return tag{hidden: true}
	}

	parts := strings.Split(text, ",")
	t := tag{name: parts[0], versionDependent: strings.ContainsFunc(parts[0], isUnusual) || slices.ContainsFunc(parts[1:], isNewOption)}
	if t.versionDependent {
		t.name, t.embedded = askEncodingJSON(field.Tag)
	}
	if t.name != "" {
		t.namedBy = jsonTag
	}
	t.embedded = t.embedded && isStruct || anonymous && t.name == ""
	return t
}

// isUnusual reports whether r makes Go 1.26 ignore the name in a tag.
func isUnusual(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
}

// isNewOption reports whether an option has a meaning only from Go 1.27.
func isNewOption(option string) bool {
	name, _, _ := strings.Cut(option, ":")
	return name == "embed" || name == "case" || name == "format"
}

// askEncodingJSON finds what a tag means to this version of Go, by encoding a struct that has it.
func askEncodingJSON(tag reflect.StructTag) (name string, embedded bool) {
	type inner struct{ Promoted bool }
	probe := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "Untagged", Type: reflect.TypeFor[inner](), Tag: tag}}))
	probe.Elem().Field(0).Set(reflect.ValueOf(inner{true}))
	encoded, _ := json.Marshal(probe.Interface()) // a tag that is refused gives no name
	var members map[string]any
	_ = json.Unmarshal(encoded, &members)
	for name, value := range members {
		if value == true {
			return "", true
		} else if name != "Untagged" {
			return name, false
		}
	}
	return "", false
}
