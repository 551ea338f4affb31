package json

import (
	"bytes"
	"reflect"
)

const (
	// maxDepth is the deepest nesting that encoding/json decodes. It bounds
	// encoding too, where that package would go on until the stack overflows.
	maxDepth = 10_000
	// maxFastDepth stops short of where the library starts to look for cycles,
	// which takes it quadratic time.
	maxFastDepth = 200
	// maxHops bounds a chain of pointers to pointers or interfaces, which adds no
	// depth to the document and yet can be a cycle.
	maxHops = 32
)

// A route says which codec gets a value. It is the union of its parts' routes.
type route uint8

const (
	unlessNull   route = 1 << iota // the library, unless the input may hold a null
	unlessSigned                   // the library, unless a string of the input may start with +
	standard                       // encoding/json
	tooDeep                        // neither, when encoding

	fast route = 0 // the library
)

// isFastFor reports whether the library may decode data.
func (r route) isFastFor(data []byte) bool {
	has := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	switch {
	case r >= standard,
		r&unlessNull != 0 && has("null"),
		r&unlessSigned != 0 && (has(`"+`) || has(`"\u002`)):
		return false
	}
	return true
}

func routeAt(depth int) route {
	switch {
	case depth > maxDepth:
		return tooDeep
	case depth > maxFastDepth:
		return standard
	}
	return fast
}

// routeAny is route without reflection for the values of untyped documents.
func (d *direction) routeAny(v any, depth int) route {
	found := routeAt(depth)
	if found >= tooDeep {
		return tooDeep
	}
	switch v := v.(type) {
	case nil, string, float64, int, bool:
	case map[string]any:
		for _, member := range v {
			if found |= d.routeAny(member, depth+1); found >= tooDeep {
				break
			}
		}
	case []any:
		for i := 0; i < len(v) && found < tooDeep; i++ {
			found |= d.routeAny(v[i], depth+1)
		}
	default:
		return d.route(reflect.ValueOf(v), depth)
	}
	return found
}

// route chooses the codec for v. Most types settle that alone; v itself is read
// only along its interface values and recursive fields.
func (d *direction) route(v reflect.Value, depth int) route {
	p := d.planFor(v.Type())
	return p.route | d.follow(p, v, depth, 0)
}

// follow walks v. hops counts the pointers and interfaces since the last object
// or array.
func (d *direction) follow(p *plan, v reflect.Value, depth, hops int) route {
	if !p.open || p.codesItself && v.CanAddr() {
		return fast
	}
	found := routeAt(depth)
	if found >= tooDeep || hops > maxHops {
		return tooDeep
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return d.follow(p.elem, v.Elem(), depth, hops+1)
		}
	case reflect.Interface:
		if v.IsNil() {
			break
		}
		held := v.Elem()
		if held.Kind() != reflect.Pointer && v.CanInterface() {
			return d.routeAny(v.Interface(), depth)
		}
		if d.decodes {
			found |= classifyHeldTarget(held.Type())
		}
		p = d.planFor(held.Type())
		found |= p.route | d.follow(p, held, depth, hops+1)
	case reflect.Struct:
		for _, f := range p.fields {
			if !f.plan.open {
				continue
			}
			if member, err := v.FieldByIndexErr(f.index); err == nil { // else behind a nil embedded pointer
				if found |= d.follow(f.plan, member, depth+1, 0); found >= tooDeep {
					break
				}
			}
		}
	case reflect.Slice, reflect.Array:
		if d.decodes && v.Kind() == reflect.Slice { // elements past the length are decoded into as they are
			v = v.Slice(0, v.Cap())
		}
		for i := 0; i < v.Len() && found < tooDeep; i++ {
			found |= d.follow(p.elem, v.Index(i), depth+1, 0)
		}
	case reflect.Map:
		if v.Type() == reflect.TypeFor[map[string]any]() && v.CanInterface() {
			return d.routeAny(v.Interface(), depth)
		}
		for members := v.MapRange(); found < tooDeep && members.Next(); {
			found |= d.follow(p.elem, members.Value(), depth+1, 0)
		}
	}
	return found
}
