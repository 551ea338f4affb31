package json_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	goccy "github.com/goccy/go-json"
)

// keptJSON and keptText hold on to the bytes that they are given.
type keptJSON struct{ Raw []byte }

func (k *keptJSON) UnmarshalJSON(data []byte) error { k.Raw = data; return nil }

type keptText struct{ Text []byte }

func (k *keptText) UnmarshalText(text []byte) error { k.Text = text; return nil }

// verbatim writes itself, whether or not that is JSON.
type verbatim string

func (v verbatim) MarshalJSON() ([]byte, error) { return []byte(v), nil }

// byPointer and textByPointer are marshalers only where they have an address.
type byPointer struct{ N int }

func (b *byPointer) MarshalJSON() ([]byte, error) { return fmt.Appendf(nil, ` [ %d, "<" ]`, b.N), nil }

type textByPointer int

func (t *textByPointer) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "<%d>", *t), nil }

type shout string

func (s shout) MarshalText() ([]byte, error) { return []byte(s + "!"), nil }
func (s shout) IsZero() bool                 { return len(s) == 1 }
func (s *shout) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("nothing to shout")
	}
	*s = shout(strings.TrimSuffix(string(text), "!"))
	return nil
}

type letter byte

func (l letter) MarshalText() ([]byte, error) { return []byte{byte(l)}, nil }

// withContext has methods that encoding/json does not know. Calling one panics.
type withContext struct {
	goccy.MarshalerContext   `json:"-"`
	goccy.UnmarshalerContext `json:"-"`
	N                        int
}

// These recur with and without an address.
type (
	tree struct {
		A    byPointer
		M    map[string]tree
		S    []tree
		Next *tree
	}
	grove []struct {
		A textByPointer
		B grove
	}
	loop struct {
		*loop          //nolint:unused // the codecs read it
		A     int      `json:",omitempty"`
		P     [1]*loop `json:",omitzero"`
	}
)

type node struct {
	Next *node  `json:"next,omitempty"`
	Kids []node `json:"kids,omitempty"`
	Any  any    `json:"a,omitempty"`
}

type (
	Left struct {
		A, B int
		C    string `json:"K"`
	}
	Right struct {
		A int
		D bool `json:"B"`
	}
	hidden    struct{ E, K float32 }
	Count     int
	link      *byPointer
	list      []list
	table     map[string]table
	rawList   []byte
	boxed     struct{ P *byPointer }
	rawTable  map[string]int
	embedding struct {
		Left
		*Right
		hidden
		Count
	}
	hiddenPointer struct{ *hidden }
	namedEmbedded struct {
		hidden `json:"a"`
		*Left  `json:"b,omitempty"`
	}
	embeddedInterface struct{ fmt.Stringer }
	embeddedTime      struct {
		time.Time
		A int
	}
	embeddedPointerMarshaler struct {
		byPointer
		A int
	}
)

func (r rawTable) MarshalJSON() ([]byte, error) { return fmt.Append(nil, len(r)), nil }

func typesOf(values ...any) []reflect.Type {
	types := make([]reflect.Type, len(values))
	for i, v := range values {
		types[i] = reflect.TypeOf(v)
	}
	return types
}

var (
	keyTypes   = typesOf("", "", 0, int8(0), uint16(0), shout(""), letter(0), textByPointer(0), verbatim(""), netip.Addr{}, time.Time{}, stdjson.Number(""))
	plainTypes = append(typesOf("", false, 0, int8(0), uint8(0), int64(0), uint64(0), uintptr(0), float32(0), 0.0, []byte{}), reflect.TypeFor[any]())
	oddTypes   = append(typesOf(stdjson.Number(""), stdjson.RawMessage{}, time.Time{}, time.Second, big.Int{}, netip.Addr{}, struct{}{},
		keptJSON{}, keptText{}, verbatim(""), byPointer{}, textByPointer(0), shout(""), letter(0), withContext{},
		node{}, embedding{}, hiddenPointer{}, namedEmbedded{}, embeddedTime{}, embeddedPointerMarshaler{}, complex64(0),
		link(nil), list{}, table{}, rawList{}, boxed{}, rawTable{}, net.IP{}, &big.Int{}, &time.Time{}, new(shout), embeddedInterface{}, tree{}, grove{}, loop{}),
		reflect.TypeFor[fmt.Stringer]())

	fieldNames = []string{"A", "B", "K", "Ks", "Élan", "AVeryLongFieldNameOfManyWords"}
	tagNames   = []string{"", "", "", "a", "b", "k", "-", "ſ", "a b", "<a>", `a\b`}
	tagOptions = []string{"", "", "", ",", ",omitempty", ",omitzero", ",string", ",omitempty,string", ",omitzero,omitempty"}
	texts      = []string{"", "a", "K", "1", "-0", "1e2", "01", " 1", "null", "true", `"x"`, `{"a": [1, "<"]}`, "<&>\u2028\x7f\b\f\x00", "\xff\xed\xa0\x80", "\ufffdé😀", strings.Repeat("long ", 20) + "\"é"}
	floats     = []float64{0, math.Copysign(0, -1), 1, -1.5, 0.1, 1e-6, 1e-7, 1e20, 1e21, 5e-324, math.MaxFloat32, 123456789.125}
	literals   = []string{"null", "true", "0", "-0", "1", "-1", "256", "1.0", "1e2", "1e39", "1e999", "18446744073709551615", "9223372036854775808",
		`""`, `"1"`, `"+1"`, `"01"`, `" 1"`, `"1.5"`, `"0x1p2"`, `"Inf"`, `".5"`, `"1_0"`, `"1 "`, `"-"`, `"\u002b1"`, `"nul\u006c"`, `"nope"`, `"null"`, `"true"`, `"\"x\""`, `"YQ=="`, `"Y\nQ=="`, `"\u0031"`, `"\ud800x"`, "\"\xff\"",
		`"2026-01-02T03:04:05Z"`, `"::1"`, "[]", "{}", "[null,1]", `{"a":null,"A":1}`, `{"\u212a":1,"\u212aſ":1,"éLAN":1}`, `{"1":1,"01":null,"+1":2}`}
)

// A generator makes types, values and documents from a seed.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g generator, from []T) T { return from[g.IntN(len(from))] }

func (g generator) newType(depth int) reflect.Type {
	if depth == 0 {
		return pick(g, pick(g, [][]reflect.Type{plainTypes, plainTypes, oddTypes}))
	}
	switch g.IntN(8) {
	case 0:
		return reflect.PointerTo(g.newType(depth - 1))
	case 1:
		return reflect.SliceOf(g.newType(depth - 1))
	case 2:
		return reflect.ArrayOf(g.IntN(3), g.newType(depth-1))
	case 3:
		return reflect.MapOf(pick(g, keyTypes), g.newType(depth-1))
	case 4:
		return g.newType(0)
	}
	fields := make([]reflect.StructField, 1+g.IntN(3))
	for i, name := range g.Perm(len(fieldNames))[:len(fields)] {
		tag := fmt.Sprintf("json:%q", pick(g, tagNames)+pick(g, tagOptions))
		fields[i] = reflect.StructField{Name: fieldNames[name], Type: g.newType(depth - 1), Tag: reflect.StructTag(tag)}
		if t := fields[i].Type; t.Kind() == reflect.Struct && t.Name() == "" {
			fields[i].Anonymous = g.IntN(2) == 0
		}
	}
	return reflect.StructOf(fields)
}

// newValue returns a pointer to a value of type t.
func (g generator) newValue(t reflect.Type, depth int) reflect.Value {
	pointer := reflect.New(t)
	g.fill(pointer.Elem(), depth)
	return pointer
}

func (g generator) fill(v reflect.Value, depth int) {
	if depth == 0 || g.IntN(6) == 0 {
		return
	}
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for _, member := range v.Fields() {
			g.fill(member, depth-1)
		}
	case !v.CanSet():
	case v.CanInt():
		v.SetInt(g.Int64() >> g.IntN(64) * int64(1-2*g.IntN(2)))
	case v.CanUint():
		v.SetUint(g.Uint64() >> g.IntN(64))
	case v.CanFloat():
		v.SetFloat(pick(g, []float64{pick(g, floats), pick(g, floats), math.Float64frombits(g.Uint64())}))
	case kind == reflect.Bool:
		v.SetBool(true)
	case kind == reflect.String:
		v.SetString(pick(g, texts))
	case v.Type() == reflect.TypeFor[stdjson.RawMessage]():
		v.SetBytes([]byte(pick(g, pick(g, [][]string{texts, literals}))))
	case kind == reflect.Pointer:
		v.Set(g.newValue(v.Type().Elem(), depth-1))
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(g.newValue(g.newType(1), depth-1).Elem())
	case kind == reflect.Slice, kind == reflect.Array:
		if kind == reflect.Slice {
			n := g.IntN(3)
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			g.fill(v.Index(i), depth-1)
		}
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range g.IntN(3) {
			v.SetMapIndex(g.newValue(v.Type().Key(), 1).Elem(), g.newValue(v.Type().Elem(), depth-1).Elem())
		}
	}
}

// newDocument returns JSON in the shape of t, with some values swapped for
// awkward ones and some members repeated or in another case.
func (g generator) newDocument(t reflect.Type) []byte {
	var tree any
	if encoded, err := stdjson.Marshal(g.newValue(t, 5).Interface()); err == nil {
		_ = stdjson.Unmarshal(encoded, &tree) // a number out of range leaves null, which will do
	}
	return []byte(g.render(tree))
}

func (g generator) render(tree any) string {
	if g.IntN(6) == 0 {
		return pick(g, literals)
	}
	var parts []string
	switch tree := tree.(type) {
	case []any:
		for _, element := range tree {
			parts = append(parts, g.render(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			for _, name := range []string{key, pick(g, []string{key, strings.ToUpper(key), strings.ToLower(key)})}[g.IntN(2):] {
				quoted, _ := stdjson.Marshal(name)
				parts = append(parts, string(quoted)+":"+g.render(tree[key]))
			}
		}
		return "{" + strings.Join(parts, ",") + "}"
	}
	scalar, _ := stdjson.Marshal(tree)
	return string(scalar)
}
