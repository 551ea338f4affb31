package schema

import (
	"errors"
	"reflect"
	"strings"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/json"
	"github.com/zero/zero/internal/jsonbody"
)

// JSON fills v, which is zero, from a request's body.
func (d *Decoder) JSON(m *Member, v reflect.Value, body []byte) {
	d.budget = jsonbody.NewBudget(len(body))
	body = jsonbody.Trim(body)
	switch {
	case len(body) == 0 && m.Required:
		d.stopIf(&fields.Error{Message: "is empty"})
	case len(body) == 0:
		d.setAbsent(m, v)
	case !d.document(m.Node, v, string(body)):
		if malformed := jsonbody.CheckSyntax(body); malformed != nil {
			d.stopped = malformed
		} else if d.stopped == nil {
			d.stopped = &fields.Error{Message: "has malformed JSON"}
		}
	}
}

// document fills v from text, and reports whether it read all of that as JSON.
func (d *Decoder) document(n *Node, v reflect.Value, text string) bool {
	outer := d.scanner
	d.scanner = scanner{text: text}
	d.value(n, v)
	d.peek()
	whole := !d.malformed && d.at == len(text) && d.stopped == nil
	d.scanner = outer
	return whole
}

func (d *Decoder) value(n *Node, v reflect.Value) {
	first := d.peek()
	if first == 'n' {
		d.null(n, v)
		return
	}
	if n.kind.isWrapper() {
		n, v = d.enter(n, v)
	}
	switch {
	case n.kind == scalar:
		d.scalar(n, v, first)
	case n.kind.isSingle():
		d.custom(n, v, first)
	case n.kind == list && first == '[':
		d.list(n, v)
	case n.kind == mapping && first == '{':
		d.mapping(n, v)
	case n.object != nil && first == '{':
		d.object(n, v)
	default:
		d.raw()
		d.fault(n.mismatch())
	}
}

// raw reads any value, and returns it as it was written.
func (d *Decoder) raw() string {
	raw, depth := d.anyValue()
	d.tooDeep(depth)
	return raw
}

func (n *Node) mismatch() string {
	if n.kind == upload {
		return "must be a file in a multipart form"
	}
	return "must be " + fields.Describe(n.typ)
}

func (d *Decoder) null(n *Node, v reflect.Value) {
	d.literal()
	switch {
	case !n.nullable:
		d.fault(msgNotNull)
	case n.kind == optional:
		v.Field(presentField).SetBool(true)
		v.Field(nullField).SetBool(true)
	case n.kind == custom:
		d.unmarshal(v, "null")
	}
}

func (d *Decoder) scalar(n *Node, v reflect.Value, first byte) (ok bool) {
	switch kind := v.Kind(); {
	case kind == reflect.String && first == '"':
		text, valid := d.string()
		if !valid {
			return d.record(fields.NotUTF8())
		}
		v.SetString(d.keep(text))
	case kind == reflect.Bool && (first == 't' || first == 'f'):
		v.SetBool(d.literal() == "true")
	case kind != reflect.String && kind != reflect.Bool && (first == '-' || '0' <= first && first <= '9'):
		number := d.literal()
		if !fields.SetScalar(v, number) && !setWhole(v, number) {
			return d.record(&fields.Error{Message: n.mismatch()})
		}
	default:
		d.raw()
		return d.record(&fields.Error{Message: n.mismatch()})
	}
	return d.checkScalar(n, v)
}

// setWhole takes 1.0, which JSON Schema counts as an integer.
func setWhole(v reflect.Value, number string) bool {
	whole, fraction, found := strings.Cut(number, ".")
	return found && strings.Trim(fraction, "0") == "" && fields.SetScalar(v, whole)
}

// custom checks a value as it was sent, and then has its type decode it.
func (d *Decoder) custom(n *Node, v reflect.Value, first byte) {
	if n.wire == nil {
		raw := []byte(d.raw())
		if d.malformed || d.stopped != nil {
			return
		}
		err := d.budget.Decode(raw, v.Addr().Interface())
		if fault, ok := errors.AsType[*fields.Error](err); ok {
			d.record(fault)
		} else {
			d.stopIf(err)
		}
		return
	}
	start, wire := d.at, reflect.New(n.wire.typ).Elem()
	switch {
	case !d.scalar(n.wire, wire, first) || d.malformed:
	case n.kind == quoted:
		d.record(fields.SetText(v, wire.String()))
	case n.typ == timeType:
		d.setTime(n, v, wire.String())
	case d.unmarshal(v, d.text[start:d.at]):
		d.checkUnmarshaled(n, v)
	}
}

func (d *Decoder) unmarshal(v reflect.Value, raw string) (ok bool) {
	if err := json.UnmarshalOnce([]byte(raw), v.Addr().Interface()); err != nil {
		return d.record(fields.Invalid(err))
	}
	return true
}

func (d *Decoder) list(n *Node, v reflect.Value) {
	count, faults := 0, len(d.faults)
	for ; !d.tooDeep(1) && d.more(count, ']'); count++ {
		element, ok := d.element(n, v, count)
		if !ok {
			d.raw()
		} else if !d.takeShortcut(&n.elem.shortcut, element) {
			d.path.PushElement(count)
			d.value(n.elem, element)
			d.path.Pop()
		}
	}
	if count == 0 && v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(n.typ, 0, 0))
	}
	d.checkList(n, v, count, len(d.faults) == faults && d.stopped == nil)
}

func (d *Decoder) mapping(n *Node, v reflect.Value) {
	v.Set(reflect.MakeMap(n.typ))
	count := 0
	for ; !d.tooDeep(1) && d.more(count, '}'); count++ {
		name, valid := d.name()
		d.path.PushMember(name)
		if !valid {
			d.record(fields.NotUTF8())
		}
		if !valid || !d.entry(n, v, d.keep(name), func(value reflect.Value) { d.value(n.elem, value) }) {
			d.raw()
		}
		d.path.Pop()
	}
	d.checkMemberCount(n, count)
}

func (d *Decoder) object(n *Node, v reflect.Value) {
	s := n.object
	target, present := d.openObject(n, v)
	count, next := 0, 0
	for ; !d.tooDeep(1) && d.more(count, '}'); count++ {
		var name string
		at, known := next, true
		if at < len(s.members) && d.skipName(s.members[at].quotedName) { // most clients keep the declared order
			name = s.members[at].Name
		} else {
			name, _ = d.name()
			at, known = s.byField[s.inJSON.Find([]byte(name))]
		}
		if !known || present[at] {
			d.skipMember(name, known, s.closed)
			continue
		}
		present[at], next = true, at+1
		m := s.members[at]
		if field := m.target(target); !d.takeShortcut(&m.Node.shortcut, field) {
			d.path.PushMember(name)
			d.value(m.Node, field)
			d.path.Pop()
		}
	}
	d.closeObject(n, v, present, count, false)
}

// skipMember reads the value of a member that is repeated or unknown.
func (d *Decoder) skipMember(name string, known, closed bool) {
	d.path.PushMember(name)
	d.raw()
	if known {
		d.fault(msgRepeated)
	} else if closed {
		d.fault(msgUnknown)
	}
	d.path.Pop()
}
