package schema

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"

	"github.com/danielgtaylor/huma/v2"
)

const refPrefix = "#/components/schemas/"

// Components collects the schemas of the named structs in one document.
//
// A type has one schema if requests and responses agree on it. Otherwise the
// first to be described has the type's name, so describe responses first.
type Components struct {
	Schemas map[string]*huma.Schema
	names   map[variant]string
}

// A variant is a struct as requests or responses see it.
type variant struct {
	structureKey
	fingerprint string
}

// NewComponents returns an empty collection.
func NewComponents() *Components {
	return &Components{Schemas: map[string]*huma.Schema{}, names: map[variant]string{}}
}

// Describe returns the JSON Schema of n.
func (c *Components) Describe(n *Node) *huma.Schema { return describe(n, c.reference) }

// DescribeForm returns the schema of a body, a struct, with the names that a form uses.
func (c *Components) DescribeForm(n *Node) *huma.Schema {
	return n.inner().object.describe(c.reference, true)
}

var notInName = regexp.MustCompile(`[^\w.-]`)

func (c *Components) reference(s *structure) *huma.Schema {
	if s.typ.Name() == "" {
		return s.describe(c.reference, false)
	}
	key := variant{s.structureKey, s.fingerprint()}
	name, known := c.names[key]
	if !known {
		name = c.freeName(s)
		c.names[key], c.Schemas[name] = name, &huma.Schema{} // a recursive type finds it
		c.Schemas[name] = s.describe(c.reference, false)
	}
	return &huma.Schema{Ref: refPrefix + name}
}

func (c *Components) freeName(s *structure) string {
	base := notInName.ReplaceAllString(huma.DefaultSchemaNamer(s.typ, ""), "_")
	if s.partial {
		base += "Patch"
	}
	for other := range c.names {
		if other.structureKey == s.structureKey {
			base += "Input"
			break
		}
	}
	name := base
	for i := 2; c.Schemas[name] != nil; i++ {
		name = base + strconv.Itoa(i)
	}
	return name
}

// fingerprint is equal for structures whose schemas are, with all that they refer to.
func (s *structure) fingerprint() string {
	var text []byte
	reached := []*structure{s}
	for i := 0; i < len(reached); i++ {
		encoded, _ := json.Marshal(reached[i].describe(func(other *structure) *huma.Schema { // the document's own encoding reports a failure
			if !slices.Contains(reached, other) {
				reached = append(reached, other)
			}
			return &huma.Schema{Ref: strconv.Itoa(slices.Index(reached, other))}
		}, false))
		text = append(text, encoded...)
	}
	return string(text)
}

func describe(n *Node, reference func(*structure) *huma.Schema) *huma.Schema {
	s := *n.schema
	s.Nullable = n.nullable && s.Type != ""
	if s.Nullable && s.Enum != nil {
		s.Enum = append(slices.Clone(s.Enum), nil)
	}
	s.PatternDescription = "" // not a keyword of JSON Schema
	switch inner := n.inner(); {
	case s.Type == "" && !n.nullable:
		s.Not = &huma.Schema{Type: huma.TypeNull}
	case inner.kind == list:
		s.Items = describe(inner.elem, reference)
	case inner.kind == mapping:
		s.AdditionalProperties = describe(inner.elem, reference)
	case inner.object != nil:
		target := reference(inner.object)
		switch {
		case target.Ref == "":
			s.Required, s.DependentRequired, s.AdditionalProperties, s.Extensions = target.Required, target.DependentRequired, target.AdditionalProperties, target.Extensions
		case s.Nullable:
			s.Type, s.Nullable, s.AnyOf = "", false, []*huma.Schema{target, {Type: huma.TypeNull}}
		default:
			s.Type, s.Ref = "", target.Ref
		}
	}
	return &s
}

func (s *structure) describe(reference func(*structure) *huma.Schema, forForm bool) *huma.Schema {
	nameOf := func(m *Member) string {
		if forForm {
			return cmp.Or(m.formName, m.Name)
		}
		return m.Name
	}
	described := &huma.Schema{Type: huma.TypeObject, DependentRequired: map[string][]string{}}
	var all properties
	for _, m := range s.members {
		name := nameOf(m)
		all = append(all, property{name, describe(m.Node, reference)})
		if m.Required {
			described.Required = append(described.Required, name)
		}
		for _, needed := range m.needs {
			described.DependentRequired[name] = append(described.DependentRequired[name], nameOf(s.members[needed]))
		}
	}
	if s.closed {
		described.AdditionalProperties = false
	}
	described.Extensions = map[string]any{"properties": all}
	return described
}

// properties keeps the order of a struct's fields, which a map would lose.
type properties []property

type property struct {
	name   string
	schema *huma.Schema
}

func (all properties) MarshalJSON() ([]byte, error) {
	e := encoder{out: []byte("{")}
	for _, p := range all {
		member, err := json.Marshal(map[string]*huma.Schema{p.name: p.schema})
		if err != nil {
			return nil, err
		}
		e.write(string(member[1:len(member)-1]) + ",")
	}
	e.end('}')
	return e.out, nil
}
