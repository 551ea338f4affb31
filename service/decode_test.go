package service_test

import (
	"strings"
	"testing"

	"github.com/zero/zero/service"
)

func getInto(t *testing.T, out any, body string, header ...string) error {
	return newClient(t, newServer(t, answer(200, body, header...)).URL, nil).Get(t.Context(), "/", out)
}

func TestAnEnvelopeThatMatchesNoFieldIsAnError(t *testing.T) {
	t.Parallel()
	type price struct{ Cents int }
	for _, body := range []string{`{"data":{"cents":450},"next":3}`, `{"next":3, "data":{"cents":450}}`} {
		wantText(t, getInto(t, new(price), body), "service.Data")
		wantText(t, getInto(t, &price{1}, body), "service.Data")
		wantText(t, getInto(t, new([]price), body), "service.Data")
		must(t, getInto(t, new(struct{ Next int }), body))
	}
	must(t, getInto(t, new(price), `{"other":{"data":1}}`))

	// JSON reaches neither of two fields that share a name.
	type left struct{ Data price }
	type right struct{ Data price }
	wantText(t, getInto(t, new(struct {
		left
		right
	}), `{"data":{"cents":450}}`), "service.Data")
}

func TestNullIsAnErrorWhereItWouldLeaveAZero(t *testing.T) {
	t.Parallel()
	for _, out := range []any{new(int), new(string), new(bool), new([2]int)} {
		wantText(t, getInto(t, service.Data(out), `{"data":null}`), "null")
	}
	for _, out := range []any{new(*int), new([]int), new(map[string]int), new(any)} {
		must(t, getInto(t, service.Data(out), `{"data":null}`))
	}
}

func TestAResponsesTextIsNeverChanged(t *testing.T) {
	t.Parallel()
	var out struct{ Name string }
	latin1 := []string{"Content-Type", "application/json; charset=ISO-8859-1"}
	wantText(t, getInto(t, &out, "{\"name\":\"J\xfcrgen\"}", latin1...), `field "name"`, "UTF-8", "ISO-8859-1")
	wantText(t, getInto(t, service.Data(&out), `{"next":1,"data":{"name":"\udc00"}}`), `field "name"`)

	// Servlet containers put this label on UTF-8.
	must(t, getInto(t, &out, `{"name":"Jürgen","unread":"\ud83d"}`, latin1...))
	wantEqual(t, "name", out.Name, "Jürgen")
}

func TestARequestsTextIsNeverChanged(t *testing.T) {
	t.Parallel()
	server := newServer(t, answerOK)
	wantText(t, newClient(t, server.URL, nil).Post(t.Context(), "/", map[string]string{"name": "J\xfcrgen"}, nil), `"name"`, "UTF-8")
	server.wantCount(t, 0)
}

func TestAResponseThatWouldTakeTooMuchMemoryIsAnError(t *testing.T) {
	t.Parallel()
	type page struct{ Dots [32 << 10]byte }
	pages := "[" + strings.Repeat("{},", 2500) + "{}]"
	wantText(t, getInto(t, new([]page), pages), "memory")
	wantText(t, getInto(t, service.Data(new([]page)), `{"data":`+pages+`}`), "memory")
}
