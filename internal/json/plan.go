package json

import (
	"reflect"
	"sync"
	"sync/atomic"

	goccy "github.com/goccy/go-json"

	"github.com/zero/zero/internal/fields"
)

const (
	// maxFastFields bounds the fields that the library compiles to encode one type.
	// It compiles all that a type leads to, again for each type, at some KiB a
	// field. Its decoders are small, and need no bound.
	maxFastFields = 1000
	// maxInlinedFields is the size up to which the library compiles a struct
	// again at each place that has one.
	maxInlinedFields = 128
)

// A direction is encoding or decoding. Its plans depend on types alone, so
// sharing them between Apps shares no state.
type direction struct {
	decodes bool
	// classify gives the route that t needs for its own sake.
	classify func(t reflect.Type, open bool) route

	roots sync.Map // reflect.Type to *root

	planning sync.Mutex
	plans    map[reflect.Type]*plan
}

var (
	encoding = &direction{classify: classifyForEncoding, plans: map[reflect.Type]*plan{}}
	decoding = &direction{classify: classifyForDecoding, plans: map[reflect.Type]*plan{}, decodes: true}
)

// A plan is what a type alone says of a value's route.
type plan struct {
	own       route // leaving out the types that it leads to
	open      bool  // it leads to an interface or a recursive type
	custom    bool  // where it has an address, a method hides its contents from the codec
	key, elem *plan
	fields    []fieldPlan
}

type fieldPlan struct {
	*fields.Field
	*plan
}

// A root is a type that the library would compile: that of a whole document, or
// of a value in an interface.
type root struct {
	*plan
	route    route // of the type and all that it leads to
	compiled atomic.Bool
}

func (d *direction) rootFor(t reflect.Type) *root {
	if r, ok := d.roots.Load(t); ok {
		return r.(*root)
	}
	d.planning.Lock()
	defer d.planning.Unlock()
	if r, ok := d.roots.Load(t); ok {
		return r.(*root)
	}
	r := &root{plan: d.planFor(t)}
	count := r.add(r.plan, map[*plan]int{})
	if d.decodes {
		r.compileDecoder(t)
	} else if count > maxFastFields {
		r.route |= standard
	}
	d.roots.Store(t, r)
	return r
}

// compileDecoder has the library compile t now, by decoding nothing into it. Left
// alone, it would do so in every goroutine that came before the first had finished.
func (r *root) compileDecoder(t reflect.Type) {
	if r.route < standard && t.Kind() == reflect.Pointer && !fields.HasUnmarshaler(fields.Indirect(t)) {
		_ = goccy.Unmarshal(nil, reflect.New(t.Elem()).Interface())
	}
	r.compiled.Store(true)
}

// add takes in the routes of p and of all that it leads to. It returns the
// number of fields that the library would compile for them.
func (r *root) add(p *plan, counts map[*plan]int) (count int) {
	if known, seen := counts[p]; seen || p == nil {
		if known > maxInlinedFields {
			return 0
		}
		return known
	}
	counts[p] = 0
	r.route |= p.own
	count = r.add(p.key, counts) + r.add(p.elem, counts)
	for _, f := range p.fields {
		count += 1 + r.add(f.plan, counts)
	}
	counts[p] = count
	return count
}

func (d *direction) planFor(t reflect.Type) *plan {
	if p, ok := d.plans[t]; ok {
		return p
	}
	// Open until finished, so that a type which meets itself stays open.
	p := &plan{open: true, custom: d.decodes && fields.HasUnmarshaler(t) || !d.decodes && isMarshaler(reflect.PointerTo(t))}
	d.plans[t] = p

	open := t.Kind() == reflect.Interface
	switch kind := t.Kind(); {
	case d.decodes && p.custom, !d.decodes && isMarshaler(t): // targets always have an address
	case kind == reflect.Struct:
		s := fields.JSON(t)
		p.own = classifyTags(s, d.decodes)
		p.fields = make([]fieldPlan, len(s.Fields))
		for i := range s.Fields {
			p.fields[i] = fieldPlan{&s.Fields[i], d.planFor(s.Fields[i].Type)}
			open = open || p.fields[i].open
		}
	case kind == reflect.Map:
		p.key = d.planFor(t.Key())
		fallthrough
	case kind == reflect.Pointer, kind == reflect.Slice, kind == reflect.Array:
		p.elem = d.planFor(t.Elem())
		open = p.elem.open
	}
	p.open = open
	p.own |= d.classify(t, open)
	return p
}
