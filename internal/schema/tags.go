package schema

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/zero/zero/internal/fields"
)

var (
	numberTags = []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
	ruleTags   = slices.Concat(numberTags, []string{
		"minLength", "maxLength", "pattern", "format", "enum", "const", "minItems", "maxItems", "uniqueItems",
		"minProperties", "maxProperties", "dependentRequired", "readOnly",
	})
	knownTags = slices.Concat(ruleTags, []string{
		"writeOnly", "hidden", "required", "nullable", "default", "doc", "example", "deprecated", "patternDescription",
		"timeFormat", "additionalProperties", "path", "query", "header", "cookie",
	})
	tagPair = regexp.MustCompile(`([^\s:"]+):"(?:[^"\\]|\\.)*"`)
)

// checkTagNames catches the tags that reflect would silently pass over.
func checkTagNames(tag reflect.StructTag) {
	if strings.TrimSpace(tagPair.ReplaceAllString(string(tag), "")) != "" {
		panic(fmt.Sprintf("the tag `%s` is malformed", tag))
	}
	for _, pair := range tagPair.FindAllStringSubmatch(string(tag), -1) {
		name := pair[1]
		if _, ok := tag.Lookup(name); !ok {
			panic(fmt.Sprintf("the tag %s is malformed; a backslash must be doubled", pair[0]))
		}
		if at := slices.IndexFunc(knownTags, func(known string) bool { return strings.EqualFold(known, name) }); at >= 0 && knownTags[at] != name {
			panic(fmt.Sprintf("the tag %s must be spelled %s", name, knownTags[at]))
		}
	}
}

func boolTag(tag reflect.StructTag, name string, otherwise bool) bool {
	text, ok := tag.Lookup(name)
	if ok && text != "true" && text != "false" {
		panic(fmt.Sprintf("the tag %s must be true or false", name))
	}
	return text == "true" || !ok && otherwise
}

// refuseBypassedTags panics if the codec of t would bypass a tag within it.
func (c *compiler) refuseBypassedTags(t reflect.Type, seen map[reflect.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		c.refuseBypassedTags(t.Elem(), seen)
	case reflect.Struct:
		for _, field := range fields.JSON(t).Fields {
			if c.excludes(t, &field) || !c.output && slices.ContainsFunc(ruleTags, func(name string) bool { return field.Tag.Get(name) != "" }) {
				panic(fmt.Sprintf("the tags of %v's field %s cannot be honoured within a type that has its own marshaler or unmarshaler", t, field.Name))
			}
			c.refuseBypassedTags(field.Type, seen)
		}
	}
}

// oneSchema makes Huma apply a field's tags to a schema that is already made.
type oneSchema struct {
	huma.Registry
	schema *huma.Schema
}

func (r oneSchema) Schema(reflect.Type, bool, string) *huma.Schema { return r.schema }

func (n *Node) applyTags(field *fields.Field) {
	checkTagNames(field.Tag)
	if field.Tag.Get("additionalProperties") != "" {
		panic("the tag additionalProperties belongs on a field named _ within the struct")
	}
	inner := n.inner()
	t := inner.typ
	if inner.kind == quoted {
		t = inner.wire.typ
	}
	n.schema.Nullable = n.nullable
	huma.SchemaFromField(oneSchema{schema: n.schema}, reflect.StructField{Name: field.Name, Type: t, Tag: field.Tag}, "")
	n.nullable = n.schema.Nullable
	if field.Tag.Get("encoding") != "" && !isBytes(t) {
		panic("the tag encoding is not supported; use a []byte for base64")
	}
	if n.schema.Type == huma.TypeInteger || n.schema.Items != nil && n.schema.Items.Type == huma.TypeInteger {
		checkExactIntegers(field.Tag)
	}
	n.prepare()
}

// checkExactIntegers refuses a number that Huma, which keeps a float64, would change.
func checkExactIntegers(tag reflect.StructTag) {
	for _, name := range append([]string{"enum", "const", "default"}, numberTags...) {
		for text := range strings.SplitSeq(strings.Trim(tag.Get(name), "[]"), ",") {
			if number, ok := new(big.Int).SetString(strings.TrimSpace(text), 10); ok {
				if _, accuracy := number.Float64(); accuracy != big.Exact {
					panic(fmt.Sprintf("the tag %s has %s, which a JSON Schema number cannot hold exactly", name, text))
				}
			}
		}
	}
}

// quote turns a scalar into the string that holds it.
func (n *Node) quote() {
	if n.typ.Kind() == reflect.String {
		panic(`the json option "string" is for numbers and booleans`)
	}
	n.kind, n.schema = quoted, &huma.Schema{Type: huma.TypeString}
	n.wire = &Node{typ: wireTypes[huma.TypeString], schema: n.schema}
}

// checkForOutput refuses what a response could not keep to.
func (n *Node) checkForOutput(omitted bool) {
	if n.kind == pointer && !n.nullable && !omitted {
		panic("a nil pointer is sent as null, so it must be nullable or have omitempty")
	}
	for ; n != nil; n = n.elem {
		if n.typ == timeType && n.schema.Format != "date-time" {
			panic("a time.Time is sent as a date-time, so it can have no other format")
		}
	}
}

// prepare compiles the rules of n and of what it holds, once the tags are in their schemas.
func (n *Node) prepare() {
	if n.elem != nil {
		n.elem.prepare()
	}
	if n.kind.isWrapper() {
		return
	}
	s := n.schema
	checkRulesFit(s)
	if n.kind == upload && (s.MinLength != nil || s.MaxLength != nil || s.Pattern != "" || s.Format != "binary" || s.Enum != nil || s.Const != nil) {
		panic("an upload takes no rules; zero.MaxBodySize bounds its size")
	}
	if n.typ.Kind() == reflect.Array && n.kind == list && (*s.MinItems != n.typ.Len() || *s.MaxItems != n.typ.Len()) {
		panic("the length of an array is fixed")
	}
	cmp.Or(n.wire, n).compileRules()
	n.shortcut = n.newShortcut()
}

func (n *Node) compileRules() {
	s := n.schema
	if s.Pattern != "" {
		n.pattern = regexp.MustCompile(s.Pattern)
	}
	if s.Format == "int32" && n.kind == scalar && n.typ.Size() > 4 {
		s.Minimum, s.Maximum = new(max(valueOr(s.Minimum, math.MinInt32), math.MinInt32)), new(min(valueOr(s.Maximum, math.MaxInt32), math.MaxInt32))
	}
	n.format = formatCheck(s)
	if s.Const != nil {
		if s.Enum != nil {
			panic("it has both const and enum")
		}
		s.Enum, s.Const = []any{s.Const}, nil
	}
	if s.Enum != nil {
		n.allowed = map[any]bool{}
		for _, value := range s.Enum {
			n.allowed[n.enumKey(reflect.ValueOf(value))] = true
		}
	}
}

func valueOr[T any](p *T, otherwise T) T {
	if p == nil {
		return otherwise
	}
	return *p
}

// checkRulesFit refuses a rule that JSON Schema would ignore on this type, or that nothing could keep.
func checkRulesFit(s *huma.Schema) {
	for _, rule := range []struct {
		tags      string
		set, fits bool
	}{
		{"minimum, maximum and multipleOf", s.Minimum != nil || s.Maximum != nil || s.ExclusiveMinimum != nil || s.ExclusiveMaximum != nil || s.MultipleOf != nil, s.Type == huma.TypeInteger || s.Type == huma.TypeNumber},
		{"minLength, maxLength and pattern", s.MinLength != nil || s.MaxLength != nil || s.Pattern != "", s.Type == huma.TypeString},
		{"enum, const and format", s.Enum != nil || s.Const != nil || s.Format != "", wireTypes[s.Type] != nil},
		{"minItems, maxItems and uniqueItems", s.MinItems != nil || s.MaxItems != nil || s.UniqueItems, s.Type == huma.TypeArray},
		{"minProperties and maxProperties", s.MinProperties != nil || s.MaxProperties != nil, s.Type == huma.TypeObject},
	} {
		if rule.set && !rule.fits {
			panic(fmt.Sprintf("the tags %s do not apply to the JSON type %q", rule.tags, s.Type))
		}
	}
	badRange := func(least, most *int) bool {
		return least != nil && *least < 0 || most != nil && (*most < 0 || least != nil && *most < *least)
	}
	if badRange(s.MinLength, s.MaxLength) || badRange(s.MinItems, s.MaxItems) || badRange(s.MinProperties, s.MaxProperties) ||
		valueOr(s.Minimum, math.Inf(-1)) > valueOr(s.Maximum, math.Inf(1)) || valueOr(s.MultipleOf, 1) <= 0 {
		panic("no value can keep its limits")
	}
	for _, limit := range []*float64{s.Minimum, s.Maximum, s.ExclusiveMinimum, s.ExclusiveMaximum, s.MultipleOf} {
		if limit != nil && (math.IsNaN(*limit) || math.IsInf(*limit, 0)) {
			panic("a limit must be a finite number")
		}
	}
}
