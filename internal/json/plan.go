package json

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// A direction is encoding or decoding. Its plans depend on types alone, so
// sharing them between Apps shares no state.
type direction struct {
	decodes bool
	// classify gives the route that t needs for its own sake.
	classify func(t reflect.Type, open bool) route
	// codesItself reports whether t has a method that hides its contents from the codec.
	codesItself func(t reflect.Type) bool

	plans sync.Map // reflect.Type to *plan
}

var (
	encoding = &direction{classify: classifyForEncoding, codesItself: isMarshaler}
	decoding = &direction{classify: classifyForDecoding, codesItself: isUnmarshaler, decodes: true}
)

// A plan is what can be known of a value's route from its type.
type plan struct {
	route       route // of the type and all that it leads to; kept on the root only
	open        bool  // it leads to an interface or a recursive type
	codesItself bool  // where it has an address
	elem        *plan
	fields      []field
}

type field struct {
	reflect.StructField
	index []int
	plan  *plan
}

func (d *direction) planFor(t reflect.Type) *plan {
	if p, ok := d.plans.Load(t); ok {
		return p.(*plan)
	}
	b := planner{direction: d, seen: map[reflect.Type]*plan{}}
	p := b.plan(t)
	p.route = b.found
	d.plans.Store(t, p)
	return p
}

type planner struct {
	*direction
	seen  map[reflect.Type]*plan
	found route
}

func (b *planner) plan(t reflect.Type) *plan {
	if p, ok := b.seen[t]; ok {
		return p
	}
	// Open until finished, so that a type which meets itself stays open.
	p := &plan{open: true, codesItself: b.codesItself(reflect.PointerTo(t))}
	b.seen[t] = p

	open := t.Kind() == reflect.Interface
	switch kind := t.Kind(); {
	case b.codesItself(t) && !b.decodes, p.codesItself && b.decodes: // targets always have an address
	case kind == reflect.Struct:
		p.fields = fieldsOf(t)
		for i, f := range p.fields {
			p.fields[i].plan = b.plan(f.Type)
			open = open || p.fields[i].plan.open
			if b.decodes {
				b.found |= classifyTargetField(f.StructField)
			}
		}
	case kind == reflect.Map:
		b.plan(t.Key())
		fallthrough
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		p.elem = b.plan(t.Elem())
		open = p.elem.open
	}
	p.open = open
	b.found |= b.classify(t, open)
	return p
}

// fieldsOf lists the fields of t that JSON can reach, through embedded structs.
// Those hidden by a shallower name are left out, as hiding breaks cycles.
func fieldsOf(t reflect.Type) []field {
	var fields []field
	namedAt := map[string]int{}
	expanded := map[reflect.Type]bool{}
	for queue := []field{{StructField: reflect.StructField{Type: t}}}; len(queue) > 0; queue = queue[1:] {
		outer := queue[0]
		if expanded[outer.Type] {
			continue
		}
		expanded[outer.Type] = true
		for f := range outer.Type.Fields() {
			tag := f.Tag.Get("json")
			name := nameInTag(tag)
			index := slices.Concat(outer.index, f.Index)
			target := f.Type
			if target.Kind() == reflect.Pointer {
				target = target.Elem()
			}
			embedded := f.Anonymous && target.Kind() == reflect.Struct
			switch {
			case tag == "-", !f.IsExported() && !embedded:
			case embedded && name == "":
				f.Type = target
				queue = append(queue, field{StructField: f, index: index})
			default:
				name = cmp.Or(name, f.Name)
				if level, taken := namedAt[name]; !taken || level == len(index) {
					namedAt[name] = len(index)
					fields = append(fields, field{StructField: f, index: index})
				}
			}
		}
	}
	return fields
}

// nameInTag returns the name that a json tag gives, if encoding/json accepts it.
func nameInTag(tag string) string {
	name, _, _ := strings.Cut(tag, ",")
	for _, r := range name {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r) {
			return ""
		}
	}
	return name
}
