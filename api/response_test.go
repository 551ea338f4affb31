package api_test

import (
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/zerotest"
)

func answer[T any](t *testing.T, result T, opts ...zero.RouteOption) *zerotest.Result {
	app := zerotest.NewApp(t, nil)
	api.Get(app.With(opts...), "/", func(*zero.Context, struct{}) (T, error) { return result, nil })
	return app.Call("GET", "/", nil)
}

func TestOptionsShapeTheResponse(t *testing.T) {
	wantResponse(t, answer(t, line{"a", 1}), 200, `{"data":{"sku":"a","qty":1}}`)
	wantResponse(t, answer(t, &line{"a", 1}, api.Bare(), api.Status(201)), 201, `{"sku":"a","qty":1}`)
	wantResponse(t, answer(t, struct{}{}), 204, "")
	wantResponse(t, answer(t, struct{}{}, api.Status(202)), 202, "")
	wantResponse(t, answer[*line](t, nil), 500, `{"error":"internal server error"}`)
}

func TestANilSliceOrMapIsSentEmpty(t *testing.T) {
	type result struct {
		List    []int
		Map     map[int][]int
		Bytes   []byte
		Pointer *line
		Omitted []int     `json:",omitempty"`
		Zero    time.Time `json:",omitzero"`
		ID      int       `json:",string"`
		Absent  api.Optional[int]
		Set     api.Optional[[]int]
	}
	wantResponse(t, answer(t, []int(nil)), 200, `{"data":[]}`)
	wantResponse(t, answer(t, []result{{}, {Map: map[int][]int{2: nil, 1: {1}}, Set: api.Optional[[]int]{Present: true}}}, api.Bare()), 200,
		`[{"List":[],"Map":{},"Bytes":"","Pointer":null,"ID":"0"},{"List":[],"Map":{"1":[1],"2":[]},"Bytes":"","Pointer":null,"ID":"0","Set":[]}]`)
}

func TestHiddenAndWriteOnlyFieldsNeverLeave(t *testing.T) {
	const shown = `{"id":1,"name":"a","role":"","nick":null}`
	u := user{ID: 1, Name: "a", Password: "p", Owner: "o"}
	wantResponse(t, answer(t, u, api.Bare()), 200, shown)
	wantResponse(t, answer(t, struct{ *user }{&u}, api.Bare()), 200, shown)
	wantResponse(t, answer[any](t, map[string]any{"k": []*user{&u}}, api.Bare()), 200, `{"k":[`+shown+`]}`)
	wantResponse(t, answer(t, api.Optional[user]{Value: u, Present: true}, api.Bare()), 200, shown)
}

func TestACyclicResultIsAnError(t *testing.T) {
	cycle := &tree{}
	cycle.Children = []*tree{cycle, cycle}
	wantResponse(t, answer(t, cycle), 500, `{"error":"internal server error"}`)
	var held any
	held = &held
	wantResponse(t, answer(t, held), 500, `{"error":"internal server error"}`)
}
