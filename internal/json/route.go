package json

import (
	"bytes"
	"reflect"

	"github.com/zero/zero/internal/fields"
)

const (
	// maxDepth is the deepest nesting that encoding/json decodes. It bounds
	// encoding too, where that package would go on until the stack overflows.
	maxDepth = 10_000
	// maxFastDepth stops short of where the library starts to look for cycles,
	// which takes it quadratic time.
	maxFastDepth = 200
)

// A route says which codec gets a value. It is the union of its parts' routes.
type route uint8

const (
	unlessNull   route = 1 << iota // the library, unless the input may hold a null
	unlessSigned                   // the library, unless a string of the input may start with +
	uncompiled                     // the library, unless it is compiling a type for another goroutine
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

// A router chooses the codec for a value.
type router struct {
	*direction
	markCompiled bool // the types that it meets
}

// routeAny is route without reflection for the values of untyped documents.
func (r router) routeAny(v any, depth int) route {
	found := routeAt(depth)
	if found >= tooDeep {
		return tooDeep
	}
	switch v := v.(type) {
	case nil, string, float64, int, bool:
	case map[string]any:
		for _, member := range v {
			if found |= r.routeAny(member, depth+1); found >= tooDeep {
				break
			}
		}
	case []any:
		for i := 0; i < len(v) && found < tooDeep; i++ {
			found |= r.routeAny(v[i], depth+1)
		}
	default:
		return r.route(reflect.ValueOf(v), depth, 0)
	}
	return found
}

// route chooses the codec for v. Most types settle that alone; v itself is read
// only along its interface values and recursive fields.
func (r router) route(v reflect.Value, depth, hops int) route {
	root := r.rootFor(v.Type())
	found := root.route
	if r.markCompiled {
		root.compiled.Store(true)
	} else if !root.compiled.Load() {
		found |= uncompiled
	}
	return found | r.follow(root.plan, v, depth, hops)
}

// follow walks v. hops counts the pointers and interfaces since the last object
// or array.
func (r router) follow(p *plan, v reflect.Value, depth, hops int) route {
	if !p.open || p.custom && v.CanAddr() {
		return fast
	}
	found := routeAt(depth)
	if found >= tooDeep || hops > fields.MaxPointers {
		return tooDeep
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return r.follow(p.elem, v.Elem(), depth, hops+1)
		}
	case reflect.Interface:
		if v.IsNil() {
			break
		}
		held := v.Elem()
		if held.Kind() != reflect.Pointer && v.CanInterface() {
			return r.routeAny(v.Interface(), depth)
		}
		if r.decodes {
			found |= classifyHeldTarget(held.Type())
		}
		found |= r.route(held, depth, hops+1)
	case reflect.Struct:
		for _, f := range p.fields {
			if !f.open {
				continue
			}
			if member, err := v.FieldByIndexErr(f.Index); err == nil { // else behind a nil embedded pointer
				if found |= r.follow(f.plan, member, depth+1, 0); found >= tooDeep {
					break
				}
			}
		}
	case reflect.Slice, reflect.Array:
		if r.decodes && v.Kind() == reflect.Slice { // elements past the length are decoded into as they are
			v = v.Slice(0, v.Cap())
		}
		for i := 0; i < v.Len() && found < tooDeep; i++ {
			found |= r.follow(p.elem, v.Index(i), depth+1, 0)
		}
	case reflect.Map:
		if v.Type() == reflect.TypeFor[map[string]any]() && v.CanInterface() {
			return r.routeAny(v.Interface(), depth)
		}
		for members := v.MapRange(); found < tooDeep && members.Next(); {
			found |= r.follow(p.elem, members.Value(), depth+1, 0)
		}
	}
	return found
}
