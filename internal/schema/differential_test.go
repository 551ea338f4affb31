package schema

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/zero/zero/internal/fields"
	"github.com/zero/zero/internal/jsonbody"
)

type sample struct {
	S string             `json:"s,omitempty"`
	I int16              `json:"i,omitempty"`
	F float64            `json:"f,omitempty"`
	B *bool              `json:"b,omitempty"`
	L []sample           `json:"l,omitempty"`
	M map[string]float32 `json:"m,omitempty"`
	A any                `json:"a,omitempty"`
}

// The decoder has a scanner of its own, so encoding/json judges it on documents with random damage.
func TestDecodingAndEncodingAgreeWithEncodingJSON(t *testing.T) {
	const whole = ` {"s":"a\"\\\u00e9\ud83d\ude00é", "i":-12,"f":1.5e3,"b":true,"x":[{"y":"}"},null,0.1],"l":[{"b":null},{"l":[]}],"m":{"k":10,"<":2},"a":[1,{"z":"w"}]}`
	const alphabet = "{}[]\",:\\ \n\x00\xff-+.0123eEutnS"
	typ := reflect.TypeFor[sample]()
	body, result := Body(&fields.Field{Name: "Body", Type: typ}), Result(typ)
	random, accepted := rand.New(rand.NewPCG(1, 2)), 0
	for range 6000 {
		text := []byte(whole)
		for range 1 + random.IntN(2) {
			at := random.IntN(len(text))
			text = slices.Replace(text, at, at+random.IntN(2), []byte{alphabet[random.IntN(len(alphabet))]}[:random.IntN(2)]...)
		}
		if random.IntN(10) == 0 {
			text = text[:random.IntN(len(text))]
		}
		var got, want sample
		d := NewDecoder()
		d.JSON(body, reflect.ValueOf(&got).Elem(), text)
		if (d.Err() == nil) != json.Valid(text) {
			t.Fatalf("%q gave %v", text, d.Err())
		}
		if d.Err() == nil && len(d.Faults()) == 0 {
			accepted++
			if err := jsonbody.Decode(text, &want); err != nil && got.I == want.I || err == nil && !reflect.DeepEqual(got, want) {
				t.Fatalf("%q gave %+v, want %+v (%v)", text, got, want, err)
			}
			encoded, err := result.AppendJSON(nil, reflect.ValueOf(&got).Elem())
			if standard, _ := json.Marshal(got); err != nil || string(encoded) != string(standard) {
				t.Fatalf("got %s (%v), want %s", encoded, err, standard)
			}
		}
		d.Release()
	}
	if accepted < 600 {
		t.Errorf("only %d documents were accepted", accepted)
	}
}
