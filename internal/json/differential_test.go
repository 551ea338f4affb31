package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"testing"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/json"
)

func describe(err error) string { return fmt.Sprintf("%T %v", err, err) }

// replaced matches output in which encoding/json may have changed text, which Append refuses to do.
var replaced = regexp.MustCompile(`\\ufffd|\x{fffd}`)

func checkAppend(t *testing.T, v any) {
	t.Helper()
	want, wantErr := stdjson.Marshal(v)
	got, err := json.Append([]byte("x"), v)
	if _, refused := errors.AsType[*fields.Error](err); refused && string(got) == "x" && replaced.Match(want) {
		return
	}
	if string(got) != "x"+string(want) || describe(err) != describe(wantErr) {
		t.Errorf("Append of %T\n got %q, %v\nwant %q, %v", v, got[1:], err, want, wantErr)
	}
}

// checkUnmarshal decodes data into two equal targets, one with each codec. It
// overwrites every buffer that could be reused before it compares them.
func checkUnmarshal(t *testing.T, data []byte, newTarget func() any) {
	t.Helper()
	want, got := newTarget(), newTarget()
	compare := reflect.DeepEqual(got, want) // not with a NaN inside
	prefilled := !reflect.ValueOf(got).Elem().IsZero()
	wantErr := stdjson.Unmarshal(bytes.Clone(data), want)
	buffer := bytes.Clone(data)
	err := json.Unmarshal(buffer, got)
	if !bytes.Equal(buffer, data) {
		t.Errorf("Unmarshal changed %q to %q", data, buffer)
	}
	clear(buffer)
	_ = json.Unmarshal(buffer, new(int))

	if prefilled && wantErr != nil && stdjson.Valid(data) {
		compare = false // partly filled, in no promised way
	}
	if describe(err) != describe(wantErr) || compare && !reflect.DeepEqual(got, want) {
		t.Errorf("Unmarshal of %q into %T\n got %+v, %v\nwant %+v, %v", data, got, reflect.ValueOf(got).Elem(), err, reflect.ValueOf(want).Elem(), wantErr)
	}
}

// checkSeed compares the codecs on the type of a seed, decoding data or, if
// there is none, a document made for that type.
func checkSeed(t *testing.T, seed uint64, data []byte) {
	t.Helper()
	g := newGenerator(seed)
	typ := g.newType(1 + g.IntN(3))
	value := g.newValue(typ, 5)
	checkAppend(t, value.Interface())
	checkAppend(t, value.Elem().Interface())

	if len(data) == 0 {
		data = g.newDocument(typ)
	}
	var decoded any
	checkUnmarshal(t, data, func() any { decoded = reflect.New(typ).Interface(); return decoded })
	checkAppend(t, decoded)
	checkUnmarshal(t, data, func() any { return newGenerator(seed).newValue(typ, 5).Interface() })
	checkUnmarshal(t, data, func() any { return new(any) })
	checkAppend(t, stdjson.RawMessage(data))
}

func TestAgreesWithEncodingJSONOnGeneratedTypes(t *testing.T) {
	for seed := range uint64(2000) {
		checkSeed(t, seed, nil)
	}
}

// withTag returns a pointer to a struct whose one field, X, has the type of v and a tag.
func withTag(v any, tag reflect.StructTag) any {
	return reflect.New(reflect.StructOf([]reflect.StructField{{Name: "X", Type: reflect.TypeOf(v), Tag: tag}})).Interface()
}

func TestAgreesWhereTheLibraryAloneDoesNot(t *testing.T) {
	number := big.NewInt(7)
	for _, v := range []any{
		[1]byPointer{{1}},
		map[string]any{"a": []any{[1]struct{ A textByPointer }{{2}}}},
		struct{ A **big.Int }{&number},
		[]link{{N: 3}},
		node{Any: withContext{N: 4}},
		tree{Next: &tree{}},
		map[shout]int{"a": 1},
		withTag(Left{}, `json:",embed"`),
		withTag(0, `json:"a\\b"`),
		withTag(0, `json:"€"`),
		&struct {
			A int32
			B complex64
		}{},
	} {
		checkAppend(t, v)
	}

	type deep struct{ KS int }
	type caseConflict struct {
		deep
		Ks int
	}
	type quoted struct {
		A int     `json:",string"`
		B *uint64 `json:",string"`
	}
	for data, newTarget := range map[string]func() any{
		`{"A":"YQ==","A":null}`:   func() any { return new(struct{ A []byte }) },
		`{"A":"+1"}`:              func() any { return new(quoted) },
		`{"A":"\u002b1"}`:         func() any { return new(quoted) },
		`{"x":1}`:                 func() any { return withTag(0, `json:",case:strict"`) },
		`{"ks":1}`:                func() any { return new(caseConflict) },
		`{"N":1}`:                 func() any { return new(withContext) },
		`["kept"]`:                func() any { return new([]keptText) },
		`{"a":"kept"}`:            func() any { return &node{Any: new(keptText)} },
		`{"kids":[{"a":"kept"}]}`: func() any { return &node{Kids: []node{{Any: new(keptText)}}[:0]} },
		`{"a":[1]}`:               func() any { return &node{Any: new(any)} },
		`{"a":"x","a":null}`:      func() any { return &node{Any: new(int)} },
		`{"A":1,"B":2`:            func() any { return new(Left) },
		`{"A":1,"B":2}x`:          func() any { return &Left{A: 5} },
	} {
		checkUnmarshal(t, []byte(data), newTarget)
	}
}

func FuzzAgreesWithEncodingJSON(f *testing.F) {
	for seed := range uint64(100) {
		g := newGenerator(seed)
		f.Add(seed, g.newDocument(g.newType(1+g.IntN(3))))
	}
	f.Add(uint64(0), []byte{})
	f.Fuzz(checkSeed)
}
