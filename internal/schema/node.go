// Package schema compiles a Go type and its tags into one [Node], from which
// come its decoder, its checks, its encoder and its JSON Schema, so that the
// four cannot disagree. Huma reads the tags. A type or tag that cannot be
// honoured panics.
package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"mime/multipart"
	"reflect"
	"regexp"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/panics"
)

type kind uint8

const (
	scalar   kind = iota // a boolean, a number or a string
	quoted               // a scalar with the json option "string"
	custom               // has its own codec, or is a []byte or an interface
	upload               // a multipart.FileHeader
	list                 // a slice or an array
	mapping              // a map
	object               // a struct
	partial              // an api.Partial
	pointer              // wraps elem
	optional             // an api.Optional, which wraps elem
)

// isSingle reports whether a value of kind k is decoded as a whole, as one text can be.
func (k kind) isSingle() bool { return k == scalar || k == quoted || k == custom }

// isWrapper reports whether a node of kind k only wraps its elem.
func (k kind) isWrapper() bool { return k == pointer || k == optional }

type (
	// OptionalMarker is the type of the first field of api.Optional.
	OptionalMarker struct{}
	// PartialMarker is the type of the first field of api.Partial.
	PartialMarker struct{}
)

// These are the indexes of the fields of api.Optional and api.Partial.
const (
	valueField   = 1
	presentField = 2
	nullField    = 3
)

var (
	timeType   = reflect.TypeFor[time.Time]()
	uploadType = reflect.TypeFor[multipart.FileHeader]()
)

// A Node is a type at one place in a request or a response, with the rules of that place.
type Node struct {
	kind     kind
	typ      reflect.Type
	schema   *huma.Schema // a wrapper shares that of elem
	nullable bool
	elem     *Node
	object   *structure
	wire     *Node // the scalar that stands for a custom or quoted value, if known

	pattern  *regexp.Regexp
	format   func(string) bool
	allowed  map[any]bool // by enum and const
	shortcut shortcut
}

// A compiler makes the nodes of a request or of a response. The two differ in
// their members, and in which methods of a type count.
type compiler struct {
	output      bool
	tagsChecked bool // an earlier compiler has seen the types
	structures  map[structureKey]*structure
	defaults    []*Member
	depth       int // since the last struct
}

// Result compiles the type of a handler's result. A pointer stands for what it points to.
func Result(t reflect.Type) *Node {
	n := (&compiler{output: true}).compile(t)
	n.nullable = n.nullable && n.kind != pointer
	n.prepare()
	return n
}

func (c *compiler) compile(t reflect.Type) *Node {
	if c.depth++; c.depth > fields.MaxPointers {
		panic(fmt.Sprintf("%v contains itself with no struct between", t))
	}
	defer func() { c.depth-- }()
	n := &Node{typ: t}
	switch k := t.Kind(); {
	case k == reflect.Pointer:
		n.kind, n.elem = pointer, c.compile(t.Elem())
		// A null must not hand a handler a nil struct that it did not ask for.
		n.schema, n.nullable = n.elem.schema, c.output || n.elem.object == nil && n.elem.kind != upload
	case hasMarker[OptionalMarker](t):
		n.kind, n.elem, n.nullable = optional, c.compile(t.Field(valueField).Type), true
		n.schema = n.elem.schema
	case hasMarker[PartialMarker](t):
		if c.output || !fields.IsPlainStruct(t.Field(valueField).Type) {
			panic("a Partial is for requests, and holds a struct with no unmarshaler")
		}
		n.kind, n.object, n.schema = partial, c.structure(t.Field(valueField).Type, true), &huma.Schema{Type: huma.TypeObject}
	case t == uploadType && !c.output:
		n.kind, n.schema = upload, &huma.Schema{Type: huma.TypeString, Format: "binary"}
	case c.hasCodec(t), k == reflect.Interface, isBytes(t):
		c.compileCustom(n)
	case isScalar(k):
		n.schema = scalarSchema(t)
		n.nullable = n.schema.Nullable
	default:
		c.compileContainer(n)
	}
	return n
}

func (c *compiler) compileContainer(n *Node) {
	t := n.typ
	if describesItself(t) {
		panic(fmt.Sprintf("%v has its own schema, which only a boolean, a number or a string may", t))
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		n.kind, n.elem = list, c.compile(t.Elem())
		n.schema = &huma.Schema{Type: huma.TypeArray, Items: n.elem.schema}
		if t.Kind() == reflect.Array {
			n.schema.MinItems, n.schema.MaxItems = new(t.Len()), new(t.Len())
		}
	case reflect.Map:
		if key := reflect.Zero(t.Key()); key.Kind() != reflect.String && !key.CanInt() && !key.CanUint() && !c.hasCodec(t.Key()) {
			panic(fmt.Sprintf("the keys of %v cannot be JSON names", t))
		}
		n.kind, n.elem, n.schema = mapping, c.compile(t.Elem()), &huma.Schema{Type: huma.TypeObject}
	case reflect.Struct:
		n.kind, n.object, n.schema = object, c.structure(t, false), &huma.Schema{Type: huma.TypeObject}
	default:
		panic(fmt.Sprintf("%v has no form in JSON", t))
	}
}

func (c *compiler) compileCustom(n *Node) {
	t := n.typ
	if t.Kind() == reflect.Interface && t.NumMethod() > 0 && !c.output {
		panic(fmt.Sprintf("nothing can be decoded into the interface %v", t))
	}
	c.refuseBypassedTags(t, map[reflect.Type]bool{})
	n.kind, n.schema = custom, c.customSchema(t)
	// Most unmarshalers ignore null, which would leave a silent zero.
	holdsNull := c.output || t.Kind() == reflect.Interface || t == reflect.TypeFor[json.RawMessage]()
	n.nullable = n.schema.Nullable || n.schema.Type == "" && holdsNull
	if wire := wireTypes[n.schema.Type]; wire != nil {
		n.wire = &Node{typ: wire, schema: n.schema}
	}
}

var wireTypes = map[string]reflect.Type{
	huma.TypeBoolean: reflect.TypeFor[bool](), huma.TypeInteger: reflect.TypeFor[int64](),
	huma.TypeNumber: reflect.TypeFor[float64](), huma.TypeString: reflect.TypeFor[string](),
}

func (c *compiler) customSchema(t reflect.Type) *huma.Schema {
	switch {
	case describesItself(t):
		return humaSchema(t)
	case t == timeType:
		return &huma.Schema{Type: huma.TypeString, Format: "date-time"}
	case t == reflect.TypeFor[uuid.UUID]():
		return &huma.Schema{Type: huma.TypeString, Format: "uuid"}
	case t == reflect.TypeFor[json.Number]():
		return &huma.Schema{Type: huma.TypeNumber}
	case isBytes(t) && !c.hasCodec(t):
		return &huma.Schema{Type: huma.TypeString, ContentEncoding: "base64"}
	case c.isText(t):
		return &huma.Schema{Type: huma.TypeString}
	}
	return &huma.Schema{}
}

// isText reports whether a type with its own codec is a string in JSON.
func (c *compiler) isText(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	if fields.Implements[json.Marshaler](p) { // as big.Int does, it may have text and be a number
		var encoded []byte
		_ = panics.Catch(func() (err error) { encoded, err = json.Marshal(reflect.New(t).Interface()); return err })
		if len(encoded) > 0 {
			return encoded[0] == '"'
		}
	}
	return t.Kind() == reflect.String || c.output && fields.Implements[encoding.TextMarshaler](p) ||
		!c.output && fields.Implements[encoding.TextUnmarshaler](p)
}

func (c *compiler) hasCodec(t reflect.Type) bool {
	if c.output {
		return hasMarshaler(t)
	}
	return fields.HasUnmarshaler(t)
}

func hasMarshaler(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return fields.Implements[json.Marshaler](p) || fields.Implements[encoding.TextMarshaler](p) || t == reflect.TypeFor[json.Number]()
}

func scalarSchema(t reflect.Type) *huma.Schema {
	s := humaSchema(plainTypes[t.Kind()])
	switch {
	case describesItself(t):
		own := humaSchema(t)
		if own.Type != s.Type {
			panic(fmt.Sprintf("the schema of %v says %s, but its JSON is of type %s", t, own.Type, s.Type))
		}
		return own
	case t.Kind() == reflect.Uint32: // Huma's formats for these are too narrow
		s.Format, s.Maximum = "int64", new(float64(math.MaxUint32))
	case t.Kind() == reflect.Uint || t.Kind() == reflect.Uint64:
		s.Format = "uint64"
	}
	return s
}

var plainTypes = func() map[reflect.Kind]reflect.Type {
	types := map[reflect.Kind]reflect.Type{}
	for _, v := range []any{false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), 0.0, ""} {
		types[reflect.TypeOf(v).Kind()] = reflect.TypeOf(v)
	}
	return types
}()

// humaSchema returns a schema that the caller may change.
func humaSchema(t reflect.Type) *huma.Schema {
	s := *huma.SchemaFromType(huma.NewMapRegistry(refPrefix, huma.DefaultSchemaNamer), t)
	if wireTypes[s.Type] == nil || s.Ref != "" || s.Not != nil || len(s.OneOf)+len(s.AnyOf)+len(s.AllOf) > 0 {
		panic(fmt.Sprintf("the schema of %v must be that of one boolean, number or string", t))
	}
	return &s
}

func describesItself(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return fields.Implements[huma.SchemaProvider](p) || fields.Implements[huma.SchemaTransformer](p)
}

func hasMarker[M any](t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t.NumField() > 0 && t.Field(0).Type == reflect.TypeFor[M]()
}

func isScalar(k reflect.Kind) bool { return plainTypes[k] != nil }

func isBytes(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// inner returns the node within any pointers and Optionals.
func (n *Node) inner() *Node {
	for n.kind.isWrapper() {
		n = n.elem
	}
	return n
}
