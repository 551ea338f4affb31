package api_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/zerotest"
)

type body[T any] struct{ Body T }

// An echo is an app whose POST / keeps the body that its handler got.
type echo[T any] struct {
	*zerotest.App
	t   *testing.T
	got T
}

func newEcho[T any](t *testing.T) *echo[T] {
	e := &echo[T]{App: zerotest.NewApp(t, nil), t: t}
	api.Post(e, "/", func(_ *zero.Context, in body[T]) (struct{}, error) { e.got = in.Body; return struct{}{}, nil })
	return e
}

func (e *echo[T]) accepts(sent string, want T) {
	e.t.Helper()
	e.check(e.Call("POST", "/", sent), want)
}

func (e *echo[T]) check(result *zerotest.Result, want T) {
	e.t.Helper()
	if result.Status != http.StatusNoContent || !reflect.DeepEqual(e.got, want) {
		e.t.Errorf("got %d %s and %+v, want %+v", result.Status, result.Body, e.got, want)
	}
}

func (e *echo[T]) refuses(sent string, faults ...string) {
	e.t.Helper()
	wantFaults(e.t, e.Call("POST", "/", sent), faults...)
}

func faultsOf(result *zerotest.Result) (faults []string) {
	var response struct{ Fields []zero.FieldError }
	_ = json.Unmarshal([]byte(result.Body), &response)
	for _, field := range response.Fields {
		faults = append(faults, field.Field+" "+field.Message)
	}
	return faults
}

// wantFaults checks for a 422 whose faults start with these texts.
func wantFaults(t *testing.T, result *zerotest.Result, want ...string) {
	t.Helper()
	got := faultsOf(result)
	ok := result.Status == http.StatusUnprocessableEntity && len(got) == len(want)
	for i := 0; ok && i < len(want); i++ {
		ok = strings.HasPrefix(got[i], want[i])
	}
	if !ok {
		t.Errorf("got %d %s, want 422 with %q", result.Status, result.Body, want)
	}
}

func wantResponse(t *testing.T, result *zerotest.Result, status int, body string) {
	t.Helper()
	if result.Status != status || result.Body != body {
		t.Errorf("got %d %s, want %d %s", result.Status, result.Body, status, body)
	}
}

type line struct {
	SKU string `json:"sku" minLength:"1"`
	Qty int    `json:"qty" minimum:"1" maximum:"99"`
}

type order struct {
	Email string `json:"email" format:"email"`
	Lines []line `json:"lines" minItems:"1"`
	Note  string `json:"note,omitempty"`
}

func TestEveryFaultIsNamedAsTheClientWroteIt(t *testing.T) {
	e := newEcho[order](t)
	e.accepts(`{"x":[{"y":"]"}],"lines":[{"QTY":2.0,"sku":"\u00e9\n"}],"email":"a@b.c"}`, order{Email: "a@b.c", Lines: []line{{"é\n", 2}}})
	e.refuses(`{"email":"nobody","lines":[{"sku":"","qty":"1"},{"Qty":100}],"note":null}`, "email must be a valid email",
		"lines[0].sku must have at least 1 character", "lines[0].qty must be a whole number", "lines[1].Qty must be at most 99",
		"lines[1].sku is required", "note must not be null")
	e.refuses(`{}`, "email is required", "lines is required")
	e.refuses(`{"email":"a@b.c","lines":null}`, "lines must not be null")
	e.refuses(`{"email":"a@b.c","lines":[]}`, "lines must have at least 1 item")
	e.refuses(`{"email":"a@b.c","lines":[null,{"sku":"\ud800","qty":1}]}`, "lines[0] must not be null", "lines[1].sku has text that is not valid")
	e.refuses(`null`, "body must not be null")
	e.refuses(`[]`, "body must be an object")
}

func TestARepeatedMemberCannotSlipPastARule(t *testing.T) {
	e := newEcho[line](t)
	e.refuses(`{"sku":"a","qty":1,"QTY":500}`, "QTY appears more than once")
	e.refuses(`{"sku":"a","qty":1,"q\u0074y":500}`, "qty appears more than once")
	newEcho[map[int]bool](t).refuses(`{"1":true,"01":false,"x":true}`, "01 appears more than once", "x has a name that is not valid")
}

func TestMalformedJSONGets400EvenAfterManyFaults(t *testing.T) {
	e := newEcho[order](t)
	many := `{"lines":[` + strings.Repeat(`{},`, 100) + `{}]`
	for _, sent := range []string{"", "{", `{"email":"a",}`, `{"x":[1}}`, `{"note":"a"} x`, `{"x":01}`, `{"note":nul}`, "{\"note\":\"\n\"}", many} {
		if result := e.Call("POST", "/", sent); result.Status != http.StatusBadRequest {
			t.Errorf("%q gave %d %s", sent, result.Status, result.Body)
		}
	}
	if faults := faultsOf(e.Call("POST", "/", many+"}")); len(faults) != 50 {
		t.Errorf("got %d faults", len(faults))
	}
}

func TestNumbersAreCheckedExactly(t *testing.T) {
	type numbers struct {
		Big   int64   `json:"big,omitempty" maximum:"9007199254740992"`
		Odd   uint64  `json:"odd,omitempty" multipleOf:"2"`
		One   int64   `json:"one,omitempty" enum:"9007199254740992"`
		Small int8    `json:"small,omitempty"`
		Step  float64 `json:"step,omitempty" multipleOf:"0.1" exclusiveMinimum:"0" exclusiveMaximum:"1"`
		Ratio float32 `json:"ratio,omitempty" maximum:"0.1"`
		ID    int64   `json:"id,omitempty,string"`
	}
	e := newEcho[numbers](t)
	e.accepts(`{"big":9007199254740992,"odd":18446744073709551614,"one":9007199254740992,"step":0.3,"ratio":0.1,"id":"7"}`,
		numbers{1 << 53, 1<<64 - 2, 1 << 53, 0, 0.3, 0.1, 7})
	e.refuses(`{"big":9007199254740993,"odd":9007199254740993,"one":9007199254740993,"small":128,"step":0.35,"ratio":1e99,"id":7}`,
		"big must be at most", "odd must be a multiple", "one must be one of", "small must be a whole", "step must be a multiple", "ratio must be a number", "id must be a string")
	e.refuses(`{"step":0,"small":1.5}`, "step must be more than 0", "small must be a whole")
	e.refuses(`{"step":1}`, "step must be less than 1")
}

type trimmed string

func (s *trimmed) UnmarshalText(text []byte) error {
	switch *s = trimmed(strings.TrimSpace(string(text))); *s {
	case "secret":
		return errors.New("a private reason")
	case "taken":
		return zero.NewError(http.StatusUnprocessableEntity, "is taken")
	}
	return nil
}

func TestStringsAndTypesWithUnmarshalers(t *testing.T) {
	type texts struct {
		Name  trimmed         `json:"name,omitempty" minLength:"1" maxLength:"6"`
		Code  string          `json:"code,omitempty" pattern:"^[A-Z]+$" patternDescription:"capitals"`
		Sizes []string        `json:"sizes,omitempty" enum:"s,m" uniqueItems:"true" maxItems:"2"`
		ID    uuid.UUID       `json:"id,omitzero"`
		Day   time.Time       `json:"day,omitzero" format:"date"`
		Data  []byte          `json:"data,omitempty"`
		Any   any             `json:"any,omitempty"`
		Raw   json.RawMessage `json:"raw,omitempty"`
	}
	e := newEcho[texts](t)
	e.accepts(`{"name":" éééé ","code":"AB","sizes":["s","m"],"day":"2026-01-02","data":"aGk=","any":{"a":[1]},"raw":[ 1 ]}`, texts{
		Name: "éééé", Code: "AB", Sizes: []string{"s", "m"}, Day: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC),
		Data: []byte("hi"), Any: map[string]any{"a": []any{1.0}}, Raw: []byte("[ 1 ]"),
	})
	e.refuses(`{"name":"  ","code":"a","sizes":["s","s"],"id":"7","day":"2026-02-30","data":"!"}`, "name must have at least", "code must be capitals",
		"sizes must not have the same", "id must be a valid uuid", "day must be a valid date", "data has a value that is not valid")
	e.refuses(`{"name":"secret","sizes":["x","m","s"]}`, "name has a value that is not valid", "sizes[0] must be one of s, m", "sizes must have at most 2")
	e.refuses(`{"name":"taken"}`, "name is taken")
	if strings.Contains(e.Logs(), "private") {
		t.Error("an unmarshaler's text was logged")
	}
}

type stamp struct {
	By string `json:"by" minLength:"1"`
}

type tree struct {
	stamp
	Level    int             `json:"level" default:"3"`
	Labels   []string        `json:"labels,omitempty" default:"a,b"`
	Nick     *string         `json:"nick,omitempty" minLength:"2" dependentRequired:"scores"`
	Scores   map[string]line `json:"scores,omitempty" maxProperties:"1"`
	Children []*tree         `json:"children,omitempty" uniqueItems:"true"`
}

func TestEmbeddedRecursiveAndDefaultedFields(t *testing.T) {
	e := newEcho[tree](t)
	e.accepts(`{"by":"a"}`, tree{stamp: stamp{"a"}, Level: 3, Labels: []string{"a", "b"}})
	e.got.Labels[0] = "changed by a handler"
	e.accepts(`{"by":"a","level":0,"children":[{"by":"b","labels":[]}]}`,
		tree{stamp: stamp{"a"}, Labels: []string{"a", "b"}, Children: []*tree{{stamp: stamp{"b"}, Level: 3, Labels: []string{}}}})
	e.refuses(`{"nick":"x","children":[null,{"by":"","scores":{"k":{"sku":"a","qty":0},"l":{"sku":"a","qty":1}}}]}`, "nick must have", "children[0] must not be null",
		"children[1].by must have", "children[1].scores.k.qty must be at least", "children[1].scores must have at most 1", "by is required", "scores is required with nick")
	e.refuses(`{"by":"a","children":[{"by":"b","level":3},{"by":"b"}]}`, "children must not have the same")
	deep := strings.Repeat(`{"by":"a","children":[`, 101) + strings.Repeat("]}", 101)
	wantResponse(t, e.Call("POST", "/", deep), 400, `{"error":"the body is nested too deeply"}`)
}

func TestAClosedStructRefusesUnknownMembers(t *testing.T) {
	newEcho[struct {
		_ struct{} `additionalProperties:"false"`
	}](t).refuses(`{"x":1}`, "x is not a known field")
}

func TestAPointerBodyIsOptional(t *testing.T) {
	e := newEcho[*line](t)
	e.accepts(`{"sku":"a","qty":1}`, &line{"a", 1})
	e.accepts("", nil)
}

func TestAPatchTellsAbsentFromNull(t *testing.T) {
	type patch struct {
		A, B api.Optional[int] `minimum:"1"`
		C    api.Optional[int] `nullable:"false"`
	}
	e := newEcho[patch](t)
	e.accepts(`{"A":2,"B":null}`, patch{A: api.Optional[int]{Value: 2, Present: true}, B: api.Optional[int]{Present: true, Null: true}})
	e.refuses(`{"A":0,"C":null}`, "A must be at least 1", "C must not be null")
}

type user struct {
	ID       int     `json:"id" readOnly:"true"`
	Name     string  `json:"name" minLength:"1"`
	Role     string  `json:"role" default:"guest"`
	Nick     *string `json:"nick"`
	Password string  `json:"password" writeOnly:"true"`
	Owner    string  `json:"owner" hidden:"true"`
}

func TestAClientCannotSetReadOnlyOrHiddenFields(t *testing.T) {
	e, want := newEcho[user](t), user{Name: "a", Role: "guest", Nick: new("n"), Password: "p"}
	e.accepts(`{"id":7,"ID":8,"owner":"me","name":"a","nick":"n","password":"p"}`, want)
	e.check(e.Call("POST", "/", "id=7&Owner=me&name=a&nick=n&password=p", asForm), want)
}

func TestAPartialListsTheMembersThatWereSent(t *testing.T) {
	e := newEcho[api.Partial[user]](t)
	e.accepts(`{"nick":null,"id":7,"NAME":"b"}`, api.Partial[user]{Value: user{Name: "b"}, Present: []string{"name", "nick"}})
	stored := user{ID: 1, Name: "a", Role: "admin", Nick: new("n")}
	if e.got.ApplyTo(&stored); stored != (user{ID: 1, Name: "b", Role: "admin"}) {
		t.Errorf("got %+v", stored)
	}
	e.refuses(`{"name":"","role":null}`, "name must have", "role must not be null")
}

func TestBindsLimitsApply(t *testing.T) {
	e := newEcho[[]struct {
		Large [1 << 20]int64 `json:"-"`
	}](t)
	if result := e.Call("POST", "/", "["+strings.Repeat("{},", 100)+"{}]"); result.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("800 MB of elements gave %d", result.Status)
	}
	api.Post(e, "/small", func(*zero.Context, body[string]) (int, error) { return 1, nil }, zero.MaxBodySize(3))
	if result := e.Call("POST", "/small", `"long"`); result.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("a long body gave %d", result.Status)
	}
	if result := e.Call("POST", "/", "[]", zerotest.Header("Content-Type", "text/xml")); result.Status != http.StatusUnsupportedMediaType {
		t.Errorf("XML gave %d", result.Status)
	}
}

type period struct {
	From int `query:"from" minimum:"0"`
	To   int `query:"to"`
}

func (p *period) Validate() error {
	switch {
	case p.From == p.To:
		return zero.NewError(http.StatusBadRequest, "the period is empty")
	case p.From > p.To:
		return fmt.Errorf("a private reason")
	}
	return nil
}

type checkedBody struct{ OK bool }

func (b checkedBody) Validate() error { return (&period{To: map[bool]int{true: 1}[b.OK]}).Validate() }

func TestValidateRunsLastAndKeepsItsTextPrivate(t *testing.T) {
	e := newEcho[checkedBody](t)
	api.Get(e, "/", func(*zero.Context, period) (bool, error) { return true, nil })
	wantResponse(t, e.Call("GET", "/?to=1", nil), 200, `{"data":true}`)
	wantFaults(t, e.Call("GET", "/?from=-1&to=-1", nil), "from must be at least 0")
	wantResponse(t, e.Call("GET", "/", nil), 400, `{"error":"the period is empty"}`)
	wantResponse(t, e.Call("GET", "/?from=1", nil), 422, `{"error":"the request is not valid"}`)
	wantResponse(t, e.Call("POST", "/", `{"OK":false}`), 400, `{"error":"the period is empty"}`)
}

// cents ignores null, as encoding/json asks of an unmarshaler.
type cents struct{ amount float64 }

func (c *cents) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &c.amount) }

type rating struct{ cents }

func (rating) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{Type: huma.TypeNumber, Maximum: new(5.0)}
}

func TestAJSONUnmarshalerKeepsItsSchemaAndGetsNoNull(t *testing.T) {
	type review struct {
		Price   cents
		Tip     cents    `nullable:"true"`
		Ratings []rating `minimum:"1" uniqueItems:"true"`
	}
	e := newEcho[review](t)
	e.accepts(`{"Price":2,"Tip":null,"Ratings":[1,5]}`, review{Price: cents{2}, Ratings: []rating{{cents{1}}, {cents{5}}}})
	e.refuses(`{"Price":null,"Tip":"x","Ratings":[0,6]}`, "Price must not be null", "Tip ", "Ratings[0] must be at least 1", "Ratings[1] must be at most 5")
	wantParts(t, e.App, map[string]string{"components schemas Review properties Price": `{"not":{"type":"null"}}`})
}

func TestTheEdgesOfCommonRules(t *testing.T) {
	type edges struct {
		Text  string    `json:"text,omitempty" minLength:"2" maxLength:"5"`
		Small int8      `json:"small,omitempty"`
		Count int32     `json:"count,omitempty" minimum:"1" maximum:"9"`
		Price float64   `json:"price,omitempty" maximum:"2.5"`
		At    time.Time `json:"at,omitzero"`
	}
	e := newEcho[edges](t)
	e.accepts(`{"text":"abcde","small":127,"count":9,"price":2.5,"at":"2026-01-02T03:04:05Z"}`, edges{"abcde", 127, 9, 2.5, time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)})
	e.accepts(`{"text":"ééééé","small":-128,"count":1,"price":-1}`, edges{Text: "ééééé", Small: -128, Count: 1, Price: -1})
	e.refuses(`{"text":"😀","count":0,"price":1e999,"at":"2026-01-02"}`, "text must have at least 2", "count must be at least", "price must be a number", "at must be a valid")
	e.refuses(`{"text":"abcdef","count":10,"price":2.51}`, "text must have at most 5", "count must be at most", "price must be at most")
}
