package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/zero/zero"
)

func allocatedBy(work func()) (megabytes uint64) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return (after.TotalAlloc - before.TotalAlloc) >> 20
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

type bulky struct {
	Name  string        `json:"name,omitempty"`
	Large [1 << 20]byte `json:"-"`
}

func TestAFormsMapStopsAtTheMemoryLimit(t *testing.T) {
	e := newEcho[struct{ M map[string]bulky }](t)
	var status int
	used := allocatedBy(func() { status = e.Call("POST", "/", numbered("m.%d.name=a&", 300), asForm).Status })
	if status != http.StatusRequestEntityTooLarge || used > 200 {
		t.Errorf("got %d after %d MB", status, used)
	}
}

type bulkyList []bulky

func (l *bulkyList) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, (*[]bulky)(l)) }

func TestTheMemoryLimitCoversAnUnmarshalerInAForm(t *testing.T) {
	e := newEcho[struct{ L bulkyList }](t)
	if result := e.Call("POST", "/", "l=["+strings.Repeat("{},", 70)+"{}]", asForm); result.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d", result.Status)
	}
}

func TestComparingNestedItemsCountsTowardsTheMemoryLimit(t *testing.T) {
	sent := strings.Repeat(`{"by":"a","children":[{"by":"b"},`, 99) + `{"by":"` + strings.Repeat("c", 900<<10) + `"}` + strings.Repeat("]}", 99)
	if result := newEcho[tree](t).Call("POST", "/", sent); result.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d", result.Status)
	}
}

func TestAnEmbeddedPointerCountsTowardsTheMemoryLimit(t *testing.T) {
	type Bulky bulky
	type list []struct{ *Bulky }
	e, sent := newEcho[list](t), "["+strings.Repeat(`{"name":"a"},`, 250)+"{}]"
	e.Post("/plain", func(ctx *zero.Context) error { return ctx.Bind(new(list)) })
	for _, path := range []string{"/", "/plain"} {
		if result := e.Call("POST", path, sent); result.Status != http.StatusRequestEntityTooLarge {
			t.Errorf("%s gave %d", path, result.Status)
		}
	}
	e.Post("/form", func(ctx *zero.Context) error { return ctx.Bind(new(struct{ L list })) })
	if result := e.Call("POST", "/form", numbered("l.%d.name=a&", 250), asForm); result.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("a form gave %d", result.Status)
	}
}

func TestTheLimitOnNestingCoversAnyValue(t *testing.T) {
	e := newEcho[struct {
		Any any `json:"any,omitempty"`
	}](t)
	nested := func(name string, depth int) string {
		return `{"` + name + `":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
	}
	for _, name := range []string{"any", "unknown"} {
		wantResponse(t, e.Call("POST", "/", nested(name, 200)), 204, "")
		wantResponse(t, e.Call("POST", "/", nested(name, 202)), 400, `{"error":"the body is nested too deeply"}`)
	}
}
