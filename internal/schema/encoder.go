package schema

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/json"
)

// maxResultDepth is the nesting at which encoding/json takes a value for a cycle.
const maxResultDepth = 10_000

// AppendJSON appends v, an addressable value of n's type, as its schema says.
// That is what encoding/json gives, but that a nil slice or map is empty, and
// that hidden and write-only fields and absent Optionals are left out.
func (n *Node) AppendJSON(dst []byte, v reflect.Value) ([]byte, error) {
	if n.kind == pointer && v.IsNil() {
		return dst, errors.New("the handler returned a nil pointer and no error")
	}
	if n.encodesAsIs(v, 0) {
		return json.Append(dst, v.Addr().Interface())
	}
	e := encoder{out: dst}
	err := e.value(n, v, 0)
	return e.out, err
}

// encodesAsIs reports whether the usual encoder, which is faster, gives the same for v.
func (n *Node) encodesAsIs(v reflect.Value, depth int) bool {
	if depth > maxDepth {
		return false
	}
	switch n.kind {
	case custom:
		return v.Kind() != reflect.Interface && !n.isNilBytes(v)
	case pointer:
		return v.IsNil() || n.elem.encodesAsIs(v.Elem(), depth+1)
	case list:
		for i := 0; n.elem.kind != scalar && i < v.Len(); i++ {
			if !n.elem.encodesAsIs(v.Index(i), depth+1) {
				return false
			}
		}
		return v.Kind() == reflect.Array || !v.IsNil()
	case mapping:
		return !v.IsNil() && n.elem.kind == scalar
	case object:
		return !n.object.hasExcluded && !slices.ContainsFunc(n.object.members, func(m *Member) bool {
			if m.Node.kind == scalar {
				return false
			}
			field, sent := m.source(v)
			return m.Node.kind == optional || sent && !m.Node.encodesAsIs(field, depth+1)
		})
	}
	return n.kind != optional
}

func (n *Node) isNilBytes(v reflect.Value) bool {
	return n.schema.ContentEncoding != "" && v.Kind() == reflect.Slice && v.IsNil()
}

// source returns the field of m within the struct v, and whether a response has it.
func (m *Member) source(v reflect.Value) (field reflect.Value, sent bool) {
	field, err := v.FieldByIndexErr(m.Index)
	switch {
	case err != nil: // behind a nil embedded pointer
		return field, false
	case m.Node.kind == optional:
		return field, field.Field(presentField).Bool()
	}
	return field, (!m.omitEmpty || !isEmpty(field)) && (!m.omitZero || !isZero(field))
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Array, reflect.Map, reflect.Slice, reflect.String:
		return v.Len() == 0
	}
	return v.Kind() != reflect.Struct && v.IsZero()
}

func isZero(v reflect.Value) bool {
	type zeroer interface{ IsZero() bool }
	switch {
	case v.Kind() != reflect.Pointer && v.Kind() != reflect.Interface:
		v = addressable(v).Addr()
	case v.IsNil():
		return true
	case !fields.Implements[zeroer](v.Type()):
		return false
	}
	if own, ok := reflect.TypeAssert[zeroer](v); ok {
		return own.IsZero()
	}
	return v.Elem().IsZero()
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	return clone
}

type encoder struct {
	out []byte
	// forComparison encodes an input, so that equal values give equal text, which need not be JSON.
	forComparison bool
}

func (e *encoder) write(text string) { e.out = append(e.out, text...) }

func (e *encoder) value(n *Node, v reflect.Value, depth int) (err error) {
	if depth > maxResultDepth {
		return fmt.Errorf("%v has a cycle or is nested more than %d deep", n.typ, maxResultDepth)
	}
	switch {
	case (n.kind == pointer || v.Kind() == reflect.Interface) && v.IsNil(),
		n.kind == optional && (v.Field(nullField).Bool() || !v.Field(presentField).Bool()):
		e.write("null")
	case n.kind == pointer:
		return e.value(n.elem, v.Elem(), depth)
	case n.kind == optional:
		return e.value(n.elem, v.Field(valueField), depth)
	case n.kind == list:
		return e.list(n, v, depth+1)
	case n.kind == mapping:
		return e.mapping(n, v, depth+1)
	case n.kind == object:
		return e.object(n, v, depth+1)
	case e.forComparison && n.kind != scalar && !hasMarshaler(n.typ):
		e.out = fmt.Appendf(e.out, "%#v", v)
	case v.Kind() == reflect.Interface: // what it holds may have hidden fields
		return e.value(heldNode(v.Elem().Type()), v.Elem(), depth+1)
	case n.isNilBytes(v):
		e.write(`""`)
	case n.kind == quoted:
		e.write(`"`)
		e.out, err = json.Append(e.out, v.Interface())
		e.write(`"`)
	default:
		e.out, err = json.Append(e.out, addressable(v).Addr().Interface())
	}
	return err
}

// heldNodes maps a reflect.Type to its *Node. It holds no state that one App could observe of another.
var heldNodes sync.Map

func heldNode(t reflect.Type) *Node {
	n, ok := heldNodes.Load(t)
	if !ok {
		n, _ = heldNodes.LoadOrStore(t, Result(t))
	}
	return n.(*Node)
}

// end replaces the comma after the last child, if there was one, with closing.
func (e *encoder) end(closing byte) {
	if last := len(e.out) - 1; e.out[last] == ',' {
		e.out = e.out[:last]
	}
	e.out = append(e.out, closing)
}

func (e *encoder) list(n *Node, v reflect.Value, depth int) error {
	e.write("[")
	for i := range v.Len() {
		if err := e.value(n.elem, v.Index(i), depth); err != nil {
			return err
		}
		e.write(",")
	}
	e.end(']')
	return nil
}

func (e *encoder) member(quotedName string, n *Node, v reflect.Value, depth int) error {
	e.write(quotedName)
	e.write(":")
	err := e.value(n, v, depth)
	e.write(",")
	return err
}

func (e *encoder) mapping(n *Node, v reflect.Value, depth int) error {
	values := make(map[string]reflect.Value, v.Len())
	for key, value := range v.Seq2() {
		values[fields.TextOf(key)] = value
	}
	e.write("{")
	for _, name := range slices.Sorted(maps.Keys(values)) {
		quotedName, err := json.Append(nil, name)
		if err == nil {
			err = e.member(string(quotedName), n.elem, values[name], depth)
		}
		if err != nil {
			return err
		}
	}
	e.end('}')
	return nil
}

func (e *encoder) object(n *Node, v reflect.Value, depth int) error {
	e.write("{")
	for _, m := range n.object.members {
		if field, sent := m.source(v); sent {
			if err := e.member(m.quotedName, m.Node, field, depth); err != nil {
				return err
			}
		}
	}
	e.end('}')
	return nil
}
