// Package fields maps a client's input to the fields of a Go struct. It lists
// the fields that JSON and forms reach, sets a value from text, and names the
// field at fault in an error.
package fields

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// A Field is a field of a struct, or one promoted from an embedded struct.
type Field struct {
	Name  string // in the input
	Type  reflect.Type
	Tag   reflect.StructTag
	Index []int // as for reflect.Value.FieldByIndex

	namedBy nameSource
}

// A nameSource says where a name comes from. Among fields of one name and
// depth, the greatest wins.
type nameSource uint8

const (
	goName nameSource = iota
	jsonTag
	formTag
)

// HasOption reports whether the field's json tag has an option, such as omitempty.
func (f *Field) HasOption(option string) bool {
	_, options, _ := strings.Cut(f.Tag.Get("json"), ",")
	return options != "" && slices.Contains(strings.Split(options, ","), option)
}

// Target returns the field within v, an addressable struct, and allocates the
// embedded structs on the way. Like encoding/json, it fails at a nil pointer to
// an unexported one.
func (f *Field) Target(v reflect.Value) (field reflect.Value, ok bool) {
	for _, i := range f.Index {
		if v.Kind() == reflect.Pointer {
			v = Allocate(v)
		}
		v = v.Field(i)
		if v.Kind() == reflect.Pointer && v.IsNil() && !v.CanSet() {
			return reflect.Value{}, false
		}
	}
	return v, true
}

// A Struct lists the fields of a struct type that input reaches. It is shared,
// and must not be changed.
type Struct struct {
	Fields []Field // in the order of their declaration
	// VersionDependent means that Go 1.26 and 1.27 differ on which field some name selects.
	VersionDependent bool
	// HasFormTag means that a form tag names one of Fields.
	HasFormTag bool
	// EmbeddedSize is the bytes of the structs that are embedded by pointer, which setting Fields allocates.
	EmbeddedSize int64

	indexOnce     sync.Once
	exact, folded map[string]*Field
}

// Find returns the field that a name selects, or nil. Like encoding/json, it
// prefers the exact name to one in another letter case.
func (s *Struct) Find(name []byte) *Field {
	s.indexOnce.Do(s.index)
	if f := s.exact[string(name)]; f != nil {
		return f
	}
	return s.folded[string(appendFolded(make([]byte, 0, 64), name))]
}

func (s *Struct) index() {
	s.exact, s.folded = map[string]*Field{}, map[string]*Field{}
	for i := range s.Fields {
		f := &s.Fields[i]
		s.exact[f.Name] = f
		folded := string(appendFolded(nil, []byte(f.Name)))
		if first := s.folded[folded]; first == nil || foldPrefersShallowest && len(f.Index) < len(first.Index) {
			s.folded[folded] = f
		}
	}
}

// appendFolded replaces each rune of name with the least that strings.EqualFold takes for it.
func appendFolded(dst, name []byte) []byte {
	for _, r := range string(name) {
		if r < utf8.RuneSelf {
			dst = append(dst, byte(unicode.ToUpper(r)))
			continue
		}
		for unicode.SimpleFold(r) > r {
			r = unicode.SimpleFold(r)
		}
		dst = utf8.AppendRune(dst, unicode.SimpleFold(r))
	}
	return dst
}

// These map a reflect.Type to its *Struct. They hold no state that one App could observe of another.
var jsonStructs, formStructs sync.Map

// JSON returns the fields of the struct type t that encoding/json reaches.
func JSON(t reflect.Type) *Struct {
	return cached(&jsonStructs, t, func() *Struct { return walk(t, false) })
}

// Form returns the fields of the struct type t that a form reaches: those of
// [JSON], but that a form tag names a field, or hides it with "-".
func Form(t reflect.Type) *Struct {
	return cached(&formStructs, t, func() *Struct {
		s := walk(t, true)
		// A field stays hidden when a form tag renames the one that hides it.
		s.Fields = slices.DeleteFunc(s.Fields, func(f Field) bool {
			return f.namedBy != formTag && !slices.ContainsFunc(JSON(t).Fields, func(other Field) bool { return slices.Equal(other.Index, f.Index) })
		})
		s.HasFormTag = slices.ContainsFunc(s.Fields, func(f Field) bool { return f.namedBy == formTag })
		return s
	})
}

func cached(cache *sync.Map, t reflect.Type, list func() *Struct) *Struct {
	s, ok := cache.Load(t)
	if !ok {
		s, _ = cache.LoadOrStore(t, list())
	}
	return s.(*Struct)
}

// walk lists the fields of t and of its embedded structs, breadth first.
func walk(t reflect.Type, useFormTags bool) *Struct {
	s := new(Struct)
	expanded := map[reflect.Type]bool{}
	for queue := []Field{{Type: t}}; len(queue) > 0; queue = queue[1:] {
		outer := queue[0]
		for declared := range outer.Type.Fields() {
			tag := parseTag(declared, useFormTags)
			s.VersionDependent = s.VersionDependent || tag.versionDependent
			f := Field{cmp.Or(tag.name, declared.Name), declared.Type, declared.Tag, slices.Concat(outer.Index, declared.Index), tag.namedBy}
			switch {
			case tag.hidden:
			case !tag.embedded:
				s.Fields = append(s.Fields, f)
			case !expanded[outer.Type]:
				f.Type = Indirect(f.Type)
				if f.Type != declared.Type {
					s.EmbeddedSize += int64(f.Type.Size())
				}
				queue = append(queue, f)
			}
		}
		expanded[outer.Type] = true
	}
	s.Fields = withoutConflicts(s.Fields)
	s.VersionDependent = s.VersionDependent || hasFoldConflict(s.Fields)
	return s
}

// foldPrefersShallowest says which field wins a name that matches several, all in
// another letter case: the shallowest from Go 1.27, and before it the first.
var foldPrefersShallowest = func() bool {
	type Deep struct{ AB bool }
	var probe struct {
		Deep
		Ab bool
	}
	return json.Unmarshal([]byte(`{"ab":true}`), &probe) == nil && probe.Ab
}()

// hasFoldConflict reports whether foldPrefersShallowest matters to these fields.
func hasFoldConflict(all []Field) bool {
	for i, first := range all {
		winsByDepth := func(f Field) bool { return len(f.Index) < len(first.Index) && strings.EqualFold(f.Name, first.Name) }
		if len(first.Index) > 1 && slices.ContainsFunc(all[i+1:], winsByDepth) {
			return true
		}
	}
	return false
}

// withoutConflicts keeps, of the fields with one name, the shallowest, and of
// those the tagged one. A tie leaves none.
func withoutConflicts(all []Field) []Field {
	compare := func(a, b Field) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), len(a.Index)-len(b.Index), cmp.Compare(b.namedBy, a.namedBy))
	}
	slices.SortFunc(all, compare)
	kept := make([]Field, 0, len(all))
	for i, f := range all {
		beaten := i > 0 && all[i-1].Name == f.Name
		tied := i+1 < len(all) && compare(f, all[i+1]) == 0
		if !beaten && !tied {
			kept = append(kept, f)
		}
	}
	slices.SortFunc(kept, func(a, b Field) int { return slices.Compare(a.Index, b.Index) })
	return kept
}
