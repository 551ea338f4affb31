package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/zero/zero/internal/fields"
)

// A structure is the members of a struct type, shared by all its places.
type structure struct {
	structureKey
	members []*Member
	inJSON  *fields.Struct
	// These leave out read-only and hidden fields, which input ignores.
	byField       map[*fields.Field]int // for fields.JSON and fields.Form
	hasDependents bool
	closed        bool // unknown members are refused
	hasExcluded   bool // encoding/json would send a field that is not a member
}

type structureKey struct {
	typ     reflect.Type
	partial bool
}

// A Member is a field of a body, a parameter, or the body itself.
type Member struct {
	*fields.Field
	Node     *Node
	Required bool
	Hidden   bool

	formName            string // empty if no form reaches it
	quotedName          string
	defaultJSON         string
	needs               []int // the members that must come with it
	omitEmpty, omitZero bool
}

// Parameter compiles a field that is set from text. It is optional unless a tag says otherwise.
func Parameter(field *fields.Field) *Member {
	m := compileInput(field, false)
	if !m.Node.takesText() {
		panic(fmt.Sprintf("field %s: %v cannot be read from text", field.Name, field.Type))
	}
	m.Node.nullable = false
	return m
}

// Body compiles the field that takes a request's body. It is optional if it is a pointer.
func Body(field *fields.Field) *Member {
	return compileInput(field, field.Type.Kind() != reflect.Pointer)
}

func compileInput(field *fields.Field, required bool) *Member {
	c := new(compiler)
	m := c.member(field, required)
	if m.Node.schema.ReadOnly {
		panic("field " + field.Name + ": only a member of a body can be readOnly")
	}
	if field.Tag.Get("dependentRequired") != "" {
		panic("field " + field.Name + ": only a member of a body can have dependentRequired")
	}
	for _, m := range c.defaults { // now that recursive types are whole
		d := NewDecoder()
		d.setDefault(m, reflect.New(m.Type).Elem())
		if len(d.faults) > 0 {
			panic(fmt.Sprintf("field %s: the default %s", m.Name, d.faults[0].Message))
		}
		d.Release()
	}
	return m
}

func (c *compiler) member(field *fields.Field, required bool) *Member {
	defer func() {
		if problem := recover(); problem != nil {
			panic(fmt.Sprintf("field %s: %v", field.Name, problem))
		}
	}()
	m := &Member{Field: field, Node: c.compile(field.Type), omitEmpty: field.HasOption("omitempty"), omitZero: field.HasOption("omitzero")}
	n, omitted := m.Node, m.omitEmpty || m.omitZero
	if inner := n.inner(); inner.kind == scalar && field.HasOption("string") {
		inner.quote()
		for wrapper := n; wrapper != inner; wrapper = wrapper.elem {
			wrapper.schema = inner.schema
		}
	}
	n.nullable = n.nullable || n.kind == pointer && omitted
	n.applyTags(field)
	if c.output {
		n.checkForOutput(omitted)
	}
	if n.schema.Default != nil && !c.output {
		encoded, err := json.Marshal(n.schema.Default)
		if err != nil {
			panic(err)
		}
		m.defaultJSON, c.defaults = string(encoded), append(c.defaults, m)
	}
	m.Hidden = boolTag(field.Tag, "hidden", false)
	m.Required = required && !omitted && n.kind != optional && m.defaultJSON == ""
	if !c.output {
		m.Required = boolTag(field.Tag, "required", m.Required)
	}
	return m
}

func (c *compiler) structure(t reflect.Type, isPartial bool) *structure {
	key := structureKey{t, isPartial}
	if s := c.structures[key]; s != nil {
		return s
	}
	if c.structures == nil {
		c.structures = map[structureKey]*structure{}
	}
	s := &structure{structureKey: key, inJSON: fields.JSON(t), byField: map[*fields.Field]int{}}
	c.structures[key] = s
	defer func(depth int) { c.depth = depth }(c.depth)
	c.depth = 0

	if blank, ok := t.FieldByName("_"); ok && !c.output {
		s.closed = !boolTag(blank.Tag, "additionalProperties", true)
	}
	inJSON, inForm := fields.JSON(t).Fields, fields.Form(t).Fields
	for i := range inJSON {
		if field := &inJSON[i]; c.excludes(t, field) {
			s.hasExcluded = true
		} else {
			s.byField[field] = len(s.members)
			s.members = append(s.members, c.structMember(s, field))
		}
	}
	for i := range inForm {
		field := &inForm[i]
		if at := slices.IndexFunc(s.members, func(m *Member) bool { return slices.Equal(m.Index, field.Index) }); at >= 0 {
			s.byField[field], s.members[at].formName = at, field.Name
		} else if !c.output && !c.excludes(t, field) {
			panic(fmt.Sprintf("field %s: a form reaches it and JSON does not, so give it a json name", field.Name))
		}
	}
	if !c.output {
		s.linkDependents()
	}
	return s
}

func (c *compiler) structMember(s *structure, field *fields.Field) *Member {
	if _, ok := field.Target(reflect.New(s.typ).Elem()); !ok && !c.output || !s.typ.FieldByIndex(field.Index).IsExported() {
		panic(fmt.Sprintf("field %s: it is within an embedded struct that must be exported", field.Name))
	}
	_, behindPointer := reflect.Zero(s.typ).FieldByIndexErr(field.Index)
	m := c.member(field, behindPointer == nil || !c.output)
	quotedName, _ := json.Marshal(m.Name) // a string always encodes
	m.quotedName = string(quotedName)
	if s.partial {
		m.Required, m.Node.schema.Default = false, nil
	}
	return m
}

// excludes reports whether a tag on field, or on a struct that embeds it, keeps it out of this direction.
func (c *compiler) excludes(t reflect.Type, field *fields.Field) bool {
	for i := range field.Index {
		tag := t.FieldByIndex(field.Index[:i+1]).Tag
		if !c.tagsChecked {
			checkTagNames(tag)
		}
		if boolTag(tag, "hidden", false) || boolTag(tag, "writeOnly", false) && c.output || boolTag(tag, "readOnly", false) && !c.output {
			return true
		}
	}
	return false
}

func (s *structure) linkDependents() {
	for _, m := range s.members {
		for _, name := range strings.FieldsFunc(m.Tag.Get("dependentRequired"), func(r rune) bool { return r == ',' }) {
			at := slices.IndexFunc(s.members, func(other *Member) bool { return other.Name == strings.TrimSpace(name) })
			if at < 0 {
				panic(fmt.Sprintf("field %s: dependentRequired names %s, which a client cannot send", m.Name, name))
			}
			m.needs, s.hasDependents = append(m.needs, at), true
		}
	}
}

// takesText reports whether n is a value, or a list of values, that text can set.
func (n *Node) takesText() bool {
	if n = n.inner(); n.kind == list {
		n = n.elem.inner()
	}
	return n.kind.isSingle()
}

// IsList reports whether n takes several values.
func (n *Node) IsList() bool { return n.inner().kind == list }

// HasFreeText reports whether n, or its elements, may be any string, commas and all.
func (n *Node) HasFreeText() bool {
	if n = n.inner(); n.kind == list {
		n = n.elem
	}
	return n.schema.Type == "" || n.schema.Type == "string" && n.schema.Format != "uuid"
}

// FormType returns the media type of the form that a body asks for, with an
// upload or a form tag, or else "".
func (n *Node) FormType() string {
	s := n.inner().object
	switch {
	case s == nil:
		return ""
	case n.hasUpload(map[*structure]bool{}):
		return "multipart/form-data"
	case fields.Form(s.typ).HasFormTag:
		return "application/x-www-form-urlencoded"
	}
	return ""
}

func (n *Node) hasUpload(seen map[*structure]bool) bool {
	if n.object == nil || seen[n.object] {
		return n.kind == upload || n.elem != nil && n.elem.hasUpload(seen)
	}
	seen[n.object] = true
	return slices.ContainsFunc(n.object.members, func(m *Member) bool { return m.Node.hasUpload(seen) })
}

// target returns the field of m within the struct v.
func (m *Member) target(v reflect.Value) reflect.Value {
	if len(m.Index) == 1 {
		return v.Field(m.Index[0])
	}
	field, _ := m.Target(v) // compiling has checked that it can be reached
	return field
}
