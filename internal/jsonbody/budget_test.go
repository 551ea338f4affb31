package jsonbody

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
)

type (
	wide  struct{ A, B, C, D, E, F, G, H, I, J string } // 160 bytes
	large struct{ Dots [64 << 10]byte }
)

type selfDecoding []large

func (s *selfDecoding) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*[]large)(s)) }

func repeated(open, element, last string, size int) []byte {
	return []byte(open + strings.Repeat(element+",", size/(len(element)+1)) + last)
}

func members(count int) []byte {
	body := []byte("{")
	for i := range count {
		body = fmt.Appendf(body, `"%d":{},`, i)
	}
	return append(body, `"0":{}}`...)
}

func allocatedBy(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestABodyPastItsBudgetIsRefusedBeforeAnythingIsBuilt(t *testing.T) {
	for _, tc := range []struct {
		body []byte
		out  any
	}{
		{repeated(`{"Lines":[`, "{}", "1]}", 8<<20), new(struct{ Lines []wide })},
		{repeated("[", "null", "", 8<<10), new([]large)},
		{repeated("[", "[{}]", "[]]", 8<<10), new([][]large)},
		{repeated("[", "{}", "{}]", 16<<10), new([]*large)},
		{members(4000), new(map[string]large)},
		{repeated(`{"Held":[`, "{}", "{}]}", 64<<10), &struct{ Held any }{new([]large)}},
		{repeated("[", "{}", "{}]", 8<<10), new(selfDecoding)},
	} {
		var err error
		if allocated := allocatedBy(func() { err = Decode(tc.body, tc.out) }); !errors.Is(err, ErrTooLarge) || allocated > 16<<20 {
			t.Errorf("%.20s into %T: got %v after %d MiB", tc.body, tc.out, err, allocated>>20)
		}
	}
}

// The budget grows with the body, so a small body that is within its share stands for one of any size.
func TestRealBodiesOfAnySizeAreWithinTheirBudget(t *testing.T) {
	for element, outs := range map[string][]any{
		`{"a":"A-1234","b":"2"}`:                     {new([]wide), new([]*wide), new([]map[string]string), new(any)},
		`{"t":1700000000,"v":1.5}`:                   {new(any), new([]map[string]float64)},
		`[13.4050,52.5200]`:                          {new(any), new([][]float64)},
		`{"id":7,"tags":["a","b"],"user":{"id":12}}`: {new(any)},
		`0`:  {new([]int64)},
		`17`: {new(any)},
	} {
		body := repeated("[", element, element+"]", 4<<10)
		for _, out := range outs {
			share := Budget(budgetPerByte * len(body))
			if err := share.Decode(body, out); err != nil {
				t.Errorf("%s into %T: %v", element, out, err)
			}
		}
	}
}

func TestAnUntypedBodyOfTinyObjectsIsPastItsShare(t *testing.T) {
	body := repeated("[", `{"":0}`, "0]", 4<<10)
	share := Budget(budgetPerByte * len(body))
	if share.surelyCovers(body, new(any)) || !errors.Is(share.Decode(body, new(any)), ErrTooLarge) {
		t.Error("it was decoded")
	}
}

func TestFindingTheLastElementWrongBuildsNothingTwice(t *testing.T) {
	type page struct{ Dots [1 << 10]byte }
	cost := func(last string, wantErr bool) uint64 {
		body := repeated("[", "{}", last, 24<<10)
		return allocatedBy(func() {
			if err := Decode(body, new([]page)); (err != nil) != wantErr {
				t.Errorf("ending in %s: %v", last, err)
			}
		})
	}
	if good, bad := cost("{}]", false), cost("1]", true); bad > good*3/2 {
		t.Errorf("a good body took %d MiB, and a bad one %d MiB", good>>20, bad>>20)
	}
}

func BenchmarkDecode(b *testing.B) {
	type record struct {
		ID    int64
		Name  string
		Price float64
		Tags  []string
	}
	const element = `{"id":1234,"name":"Stainless steel bottle, 750 ml","price":19.99,"tags":["kitchen","outdoor"]}`
	for _, size := range []int{0, 2 << 10, 1 << 20} {
		body := repeated("[", element, element+"]", size)
		b.Run(fmt.Sprint(len(body)), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := Decode(body, new([]record)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
