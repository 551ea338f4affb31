package jsonbody

import (
	"strings"
	"testing"
	"time"
)

func TestAnErrorNamesThePlaceAndNotTheValue(t *testing.T) {
	type order struct {
		Count int8      `json:"count"`
		Paid  bool      `json:"paid"`
		When  time.Time `json:"when"`
		Buyer struct {
			Tags []string `json:"tags"`
		} `json:"buyer"`
	}
	for body, want := range map[string]string{
		"\ufeff \n":                  "the body is empty",
		"null":                       "the body is null",
		`["4242"]`:                   "the body must be an object",
		`{"count":4242}`:             `field "count" must be a whole number that fits int8`,
		`{"paid":"4242"}`:            `field "paid" must be true or false`,
		`{"buyer":{"tags":"4242"}}`:  `field "buyer.tags" must be an array`,
		`{"count":1,"when":"4242x"}`: `field "when" has a value that is not valid`,
		`{"count":1} 4242`:           "malformed JSON at byte 13",
	} {
		if err := Decode([]byte(body), new(order)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "4242") {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestABodyThatMatchesCostsMissesMemberNoAllocation(t *testing.T) {
	body, out := []byte(`{"other":1,"name":"a"}`), new(struct{ Name string })
	if allocs := testing.AllocsPerRun(10, func() { MissesMember(body, "data", out) }); allocs > 0 {
		t.Errorf("got %v allocations", allocs)
	}
}

func TestNullFillsWhatCanHoldIt(t *testing.T) {
	pointer := new(struct{})
	if err := Decode([]byte("null"), &pointer); err != nil || pointer != nil {
		t.Errorf("got %v and %v", pointer, err)
	}
}
