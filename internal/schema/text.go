package schema

import (
	"mime/multipart"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zero/zero/internal/fields"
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
			d.fault(msgNotNull)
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
