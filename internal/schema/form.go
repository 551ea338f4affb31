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
	case !allAtEnd && (n.kind.isSingle() || n.kind == upload || slices.ContainsFunc(inputs, input.atEnd)):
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
	case n.kind.isSingle() && first.file == nil:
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
			d.record(&fields.Error{Field: name, Message: msgUnknown})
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
