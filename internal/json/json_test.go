package json_test

import (
	stdjson "encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/json"
)

func TestUnmarshalErrorsNameTheCause(t *testing.T) {
	var mistyped *stdjson.UnmarshalTypeError
	if err := json.Unmarshal([]byte(`{"next":{"kids":1}}`), new(node)); !errors.As(err, &mistyped) || mistyped.Field != "next.kids" {
		t.Errorf("wrong type: got %#v", err)
	}
	var malformed *stdjson.SyntaxError
	if err := json.Unmarshal(nil, new(node)); !errors.As(err, &malformed) {
		t.Errorf("no input: got %#v", err)
	}
	for _, target := range []any{nil, node{}, (*node)(nil)} {
		var invalid *stdjson.InvalidUnmarshalError
		if err := json.Unmarshal([]byte("{}"), target); !errors.As(err, &invalid) {
			t.Errorf("target %#v: got %#v", target, err)
		}
	}
}

func TestNestingIsLimitedAsInEncodingJSON(t *testing.T) {
	for _, depth := range []int{10_000, 10_001} {
		for _, brackets := range [][2]string{{"[", "]"}, {`{"next":`, "}"}, {`{"unknown":`, "}"}} {
			data := []byte(strings.Repeat(brackets[0], depth) + "null" + strings.Repeat(brackets[1], depth))
			for _, newTarget := range []func() any{
				func() any { return new(any) },
				func() any { return new(node) },
				func() any { return new(list) },
				func() any { return new(table) },
				func() any { return new(keptJSON) },
			} {
				checkUnmarshal(t, data, newTarget)
				if decoded := newTarget(); json.Unmarshal(data, decoded) == nil {
					checkAppend(t, decoded)
				}
			}
		}
	}
}

func TestAppendRefusesTextThatItWouldChange(t *testing.T) {
	type quoted struct {
		S string `json:"s,string"`
	}
	for field, v := range map[string]any{
		"":            "\xff",
		"[1].tags[0]": []record{{}, {Tags: []string{"\xed\xa0\x80"}}},
		"next.a.b":    &node{Next: &node{Any: map[string]any{"b": "é"[:1]}}},
		"key.\xff":    map[string]map[string]int{"key": {"\xff": 1}},
		"[0]":         []letter{0xff},
		"s":           quoted{"\xff"},
	} {
		out, err := json.Append([]byte("x"), v)
		if refusal, ok := errors.AsType[*fields.Error](err); !ok || refusal.Field != field || string(out) != "x" {
			t.Errorf("%q: got %q, %v", field, out, err)
		}
	}
	if _, err := json.Append(nil, []any{"\ufffd", `\ufffd`, stdjson.RawMessage(`"\ufffd"`), []byte{0xff}, struct{ hidden string }{"\xff"}}); err != nil {
		t.Errorf("text that is encoded as it is: %v", err)
	}
}

func TestAppendRefusesCyclesAndEndlessDepth(t *testing.T) {
	ring := &node{}
	ring.Next, ring.Any = ring, ring
	object := map[string]any{}
	object["a"], object["b"] = object, object
	array := list{nil}
	array[0] = array
	var itself any
	itself = &itself
	var chain *node
	for range 100_000 {
		chain = &node{Next: chain}
	}

	for _, v := range []any{ring, object, array, itself, chain} {
		var unsupported *stdjson.UnsupportedValueError
		if out, err := json.Append([]byte("x"), v); !errors.As(err, &unsupported) || string(out) != "x" {
			t.Errorf("%T: got %.20q, %v", v, out, err)
		}
	}
}

// A member's marshaler leaves out its team.
type (
	team   struct{ Members []member }
	member struct{ Team *team }
)

func (*member) MarshalText() ([]byte, error) { return []byte("member"), nil }

func TestAppendAcceptsCyclesThatJSONNeverReaches(t *testing.T) {
	ring := &node{}
	ring.Next = ring
	crew := &team{}
	crew.Members = []member{{crew}}

	checkAppend(t, crew)
	checkAppend(t, struct {
		*node
		Hides   int   `json:"next"`
		Skipped *node `json:"-"`
		private *node
	}{ring, 1, ring, ring})
}

type record struct {
	ID    int64    `json:"id"`
	Name  string   `json:"name"`
	Price float64  `json:"price"`
	Tags  []string `json:"tags"`
}

func newRecords(n int) []record {
	records := make([]record, n)
	for i := range records {
		records[i] = record{int64(i), "Stainless steel bottle, 750 ml", 19.99, []string{"kitchen", "outdoor"}}
	}
	return records
}

func TestAppendDoesNotAllocateGivenRoom(t *testing.T) {
	var v any = struct{ Data any }{newRecords(10)}
	buffer := make([]byte, 0, 4096)
	// The race detector makes pools drop items at random, so the best run counts.
	for range 100 {
		if testing.AllocsPerRun(1, func() { _, _ = json.Append(buffer, v) }) == 0 {
			return
		}
	}
	t.Error("every run allocated")
}

func BenchmarkCodec(b *testing.B) {
	for _, n := range []int{10, 1000, 10_000} {
		var records any = newRecords(n)
		data, _ := stdjson.Marshal(records)
		var untyped any
		_ = stdjson.Unmarshal(data, &untyped)
		buffer := make([]byte, 0, len(data))
		run := func(name string, work func() error) {
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				b.ReportAllocs()
				for b.Loop() {
					if err := work(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		run("Append", func() error { _, err := json.Append(buffer, records); return err })
		run("AppendUntyped", func() error { _, err := json.Append(buffer, untyped); return err })
		run("Unmarshal", func() error { return json.Unmarshal(data, new([]record)) })
		run("UnmarshalUntyped", func() error { return json.Unmarshal(data, new(any)) })
	}
}
