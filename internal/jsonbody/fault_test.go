package jsonbody

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/internal/fields"
)

type (
	Stamps struct{ Due time.Time }
	line   struct {
		Stamps
		Qty  int
		ID   int64 `json:",string"`
		Name *string
		Raw  json.RawMessage
	}
	// A checked decodes its fields and then checks them, as most unmarshalers do.
	checked struct{ Lines []line }
	basket  struct {
		Lines   []line
		Grid    [][2]int
		ByName  map[string]*line
		ByAddr  map[netip.Addr]int
		Checked []checked
		Any     any
		Held    any
	}
)

var errNoLines = errors.New("no lines")

func (c *checked) UnmarshalJSON(data []byte) error {
	type plain checked
	if err := json.Unmarshal(data, (*plain)(c)); err != nil || len(c.Lines) > 0 {
		return err
	}
	return errNoLines
}

func newBasket() *basket { return &basket{Held: new([]line)} }

func TestAnErrorHasThePathAsTheSenderWroteIt(t *testing.T) {
	for body, want := range map[string]string{
		`{"lines":[{"qty":1},{"QTY":1.5}]}`:               "lines[1].QTY",
		`{"lines":[{},{"due":"soon"}]}`:                   "lines[1].due",
		`{"lines":[{"id":"1"},{"id":"x"}]}`:               "lines[1].id",
		`{"lines":[null,{"name":null},7]}`:                "lines[2]",
		`{"grid":[[1,2,"dropped"],[1,"x"]]}`:              "grid[1][1]",
		`{"other":[{}],"by\u004eame":{"a":{"qty":true}}}`: "byName.a.qty",
		`{"byAddr":{"::1":1,"x":2}}`:                      "byAddr.x",
		`{"checked":[{"lines":[{},{"qty":"x"}]}]}`:        "checked[0].lines[1].qty",
		`{"checked":[{"lines":[{},{"due":"x"}]}]}`:        "checked[0].lines[1].due",
		`{"checked":[{"lines":[{}]},{}]}`:                 "checked[1]",
		`{"any":{"a":[1,1e999]}}`:                         "any.a[1]",
		`{"held":[{},{"qty":"x"}]}`:                       "held[1].qty",

		"{\"lines\":[{\"name\":\"\xff\"}]}":              "lines[0].name",
		`{"any":["\\ud800","\ud83d\ude00","\ude00"]}`:    "any[2]",
		`{"any":{"\uD83Dx":1}}`:                          "any.\ufffdx",
		`{"checked":[{"lines":[{"name":"\ud83d\\"}]}]}`:  "checked[0].lines[0].name",
		`{"other":"\ud83d","any":"\ud83d\ud83d\ude00"}`:  "any",
		`{"lines":[{"raw":"\ud83d"},{"name":"\ud83d"}]}`: "lines[1].name",
	} {
		err := Decode([]byte(body), newBasket())
		if fault, ok := errors.AsType[*fields.Error](err); !ok || fault.Field != want {
			t.Errorf("%s: got %v, want a fault of %s", body, err, want)
		}
	}
}

func TestAnErrorKeepsItsCause(t *testing.T) {
	if err := Decode([]byte(`{"checked":[{}]}`), new(basket)); !errors.Is(err, errNoLines) {
		t.Errorf("an unmarshaler's: got %#v", err)
	}
	if _, ok := errors.AsType[*json.UnmarshalTypeError](Decode([]byte(`{"lines":1}`), new(basket))); !ok {
		t.Error("a wrong type is no UnmarshalTypeError")
	}
}

func FuzzDecodeAgreesWithEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`{"lines":[{"qty":1,"id":"2","due":"2030-01-02T03:04:05Z","name":"\ud83d\ude00"}],"grid":[[1,2]],"byName":{"a":null},"any":[{"a":1}]}`,
		`{"checked":[{"lines":[{"raw":[1]}]}],"held":[{}],"byAddr":{"::1":1}}`,
		`{"any":"\ud83d`, `{"any":[}`, `{"any"`, `{"lines":[{},]}`, `{"any":` + strings.Repeat("[", 10_001),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		got, want := newBasket(), newBasket()
		budget := NewBudget(len(body))
		err, wantErr := budget.Decode(body, got), json.Unmarshal(Trim(body), want)
		stricter := !isValidText(body) || string(Trim(body)) == "null" || errors.Is(err, ErrTooLarge)
		if err == nil && (wantErr != nil || !reflect.DeepEqual(got, want)) || err != nil && wantErr == nil && !stricter {
			t.Errorf("got %+v, %v\nwant %+v, %v", got, err, want, wantErr)
		}
		if MissesMember(body, "data", got) && !strings.Contains(string(body), "data") {
			t.Error("found a member that is not there")
		}
	})
}
