package schema

import (
	"maps"
	"mime/multipart"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/form"
	"github.com/zero/zero/internal/jsonbody"
)

// An input is one text or file of a form or a parameter.
type input struct {
	key  string // what is left of it
	text string
	file *multipart.FileHeader
}

func (in input) atEnd() bool { return in.key == "" || in.key == "[]" }

// Parameter fills v from the values that a request has for m, which may be none.
func (d *Decoder) Parameter(m *Member, v reflect.Value, values []string) {
	d.path.PushMember(m.Name)
	defer d.path.Pop()
	inputs := make([]input, 0, 4)
	for _, text := range values {
		inputs = append(inputs, input{text: text})
	}
	inputs = withoutBlanks(m.Node, inputs)
	if len(inputs) == 0 {
		d.setAbsent(m, v)
		return
	}
	n, v := d.enter(m.Node, v)
	if n.kind != list {
		d.fromText(n, v, inputs[0].text, false)
		return
	}
	d.fillList(n, v, len(inputs), func(i int, element reflect.Value) {
		elem, element := d.enter(n.elem, element)
		d.fromText(elem, element, inputs[i].text, false)
	})
}

func (d *Decoder) setAbsent(m *Member, v reflect.Value) {
	switch {
	case m.Required:
		d.fault("is required")
	case m.defaultJSON != "":
		d.setDefault(m, v)
	case m.Node.kind == object:
		for _, inner := range m.Node.object.members {
			d.setDefaults(inner, v)
		}
	}
}

// withoutBlanks drops what a browser sends for an input that was left blank, unless blank is a value of n.
func withoutBlanks(n *Node, inputs []input) []input {
	for n.elem != nil && n.kind != mapping {
		n = n.elem
	}
	if n.kind == scalar && n.typ.Kind() == reflect.String {
		return inputs
	}
	return slices.DeleteFunc(inputs, func(in input) bool { return in.atEnd() && in.text == "" && in.file == nil })
}

func (d *Decoder) fromText(n *Node, v reflect.Value, text string, inForm bool) {
	if n.kind == scalar {
		if d.record(fields.SetText(v, text)) {
			d.checkScalar(n, v)
		}
		return
	}
	if n.wire == nil && v.Kind() != reflect.Interface { // its unmarshaler may get text as JSON
		if !n.nullable && strings.TrimSpace(text) == "null" {
			d.fault(notNull)
			return
		}
		if d.stopIf(d.budget.Cover([]byte(text), v.Addr().Interface())); d.stopped != nil {
			return
		}
	}
	isHTMLTime := inForm && n.typ == timeType && n.schema.Format == "date-time" // which has no zone
	if n.wire != nil && !isHTMLTime {
		wire := reflect.New(n.wire.typ).Elem()
		if !d.record(fields.SetText(wire, text)) || !d.checkScalar(n.wire, wire) {
			return
		}
	}
	switch {
	case n.typ == timeType:
		d.setTime(n, v, text)
	case n.schema.ContentEncoding != "":
		d.unmarshal(v, strconv.Quote(text))
	case d.record(fields.SetText(v, text)):
		d.checkUnmarshaled(n, v)
	}
}

func (d *Decoder) fillList(n *Node, v reflect.Value, count int, fill func(index int, element reflect.Value)) {
	faults := len(d.faults)
	for i := 0; i < count && d.stopped == nil; i++ {
		element, ok := d.element(n, v, i)
		if !ok {
			break
		}
		d.path.PushElement(i)
		fill(i, element)
		d.path.Pop()
	}
	d.checkList(n, v, count, len(d.faults) == faults && d.stopped == nil)
}

// Form fills v, which is zero, from a form, whose keys are those of [form.Decode].
func (d *Decoder) Form(m *Member, v reflect.Value, from *multipart.Form) {
	var inputs []input
	size := 0
	for _, key := range slices.Sorted(maps.Keys(from.Value)) {
		for _, text := range from.Value[key] {
			inputs, size = append(inputs, input{key: key, text: text}), size+len(text)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(from.File)) {
		for _, file := range from.File[key] {
			inputs = append(inputs, input{key: key, file: file})
		}
	}
	d.budget = jsonbody.NewBudget(size)
	switch {
	case len(inputs) == 0 && !m.Required:
		d.setAbsent(m, v)
	case m.Node.inner().object == nil:
		d.stopIf(form.ErrNoStruct)
	default:
		n, v := d.enter(m.Node, v)
		d.formObject(n, v, inputs)
	}
}

// formValue fills v from inputs, of which there is at least one.
func (d *Decoder) formValue(n *Node, v reflect.Value, inputs []input) {
	if d.tooDeep(1) {
		return
	}
	n, v = d.enter(n, v)
	first := inputs[0]
	allAtEnd := !slices.ContainsFunc(inputs, func(in input) bool { return !in.atEnd() })
	switch {
	case !allAtEnd && (n.kind < list || slices.ContainsFunc(inputs, input.atEnd)):
		d.fault("does not match the shape of the form")
	case !allAtEnd && n.kind == list:
		d.formIndexedList(n, v, inputs)
	case !allAtEnd && n.kind == mapping:
		d.formMapping(n, v, inputs)
	case !allAtEnd:
		d.formObject(n, v, inputs)
	case n.kind == upload && len(inputs) == 1 && first.file != nil:
		v.Set(reflect.ValueOf(*first.file))
	case n.kind == upload:
		d.fault("must be one file")
	case n.kind == list && (len(inputs) > 1 || n.takesText() && first.file == nil || n.elem.inner().kind == upload):
		d.fillList(n, v, len(inputs), func(i int, element reflect.Value) { d.formValue(n.elem, element, inputs[i:i+1]) })
	case first.file != nil && !form.IsJSONFile(first.file):
		d.fault("must be text, not a file")
	case n.kind <= custom && first.file == nil:
		d.fromText(n, v, first.text, true)
	default:
		d.formJSON(n, v, first)
	}
}

// formJSON fills v from a part that holds a JSON document.
func (d *Decoder) formJSON(n *Node, v reflect.Value, in input) {
	if in.file != nil {
		content, err := d.files.Read(in.file)
		d.stopIf(err)
		in.text = string(content)
	}
	if !d.document(n, v, strings.TrimPrefix(in.text, "\ufeff")) {
		d.stopIf((&fields.Error{Message: "has malformed JSON"}).Within(d.path.String()))
	}
}

// groupByName sorts inputs by the first name in their keys, which it removes.
func groupByName(inputs []input) map[string][]input {
	groups := map[string][]input{}
	for _, in := range inputs {
		var name string
		name, in.key = form.Cut(in.key)
		groups[name] = append(groups[name], in)
	}
	return groups
}

func (d *Decoder) formIndexedList(n *Node, v reflect.Value, inputs []input) {
	groups := groupByName(inputs)
	d.fillList(n, v, len(groups), func(i int, element reflect.Value) {
		if group := groups[strconv.Itoa(i)]; group != nil {
			d.formValue(n.elem, element, group)
		} else {
			d.fault("is required, as indexes must count up from 0")
		}
	})
}

func (d *Decoder) formMapping(n *Node, v reflect.Value, inputs []input) {
	v.Set(reflect.MakeMap(n.typ))
	groups := groupByName(inputs)
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		d.path.PushMember(name)
		d.entry(n, v, name, func(value reflect.Value) { d.formValue(n.elem, value, groups[name]) })
		d.path.Pop()
	}
	d.checkMemberCount(n, len(groups))
}

func (d *Decoder) formObject(n *Node, v reflect.Value, inputs []input) {
	s, known := n.object, fields.Form(n.object.typ)
	groups, names, count := make([][]input, len(s.members)), make([]string, len(s.members)), 0
	for _, in := range inputs {
		name, rest := in.key, ""
		if known.Find([]byte(name)) == nil { // a tag may itself hold a dot or brackets
			name, rest = form.Cut(name)
		}
		if at, ok := s.byField[known.Find([]byte(name))]; ok {
			in.key = rest
			groups[at], names[at] = append(groups[at], in), name
		} else if s.closed {
			d.record(&fields.Error{Field: name, Message: unknown})
		}
	}
	target, present := d.openObject(n, v)
	for at, m := range s.members {
		if group := withoutBlanks(m.Node, groups[at]); len(group) > 0 {
			present[at], count = true, count+1
			d.path.PushMember(names[at])
			d.formValue(m.Node, m.target(target), group)
			d.path.Pop()
		}
	}
	d.closeObject(n, v, present, count, true)
}
