package form_test

import (
	"encoding/json"
	"errors"
	"mime/multipart"
	"net/netip"
	"net/url"
	"reflect"
	"testing"

	"github.com/zero/zero/internal/form"
)

type (
	Promoted struct{ City, Name string }
	Nested   struct{ Street string }
	Hidden   struct{ Admin bool }
	private  struct{ Zip string }
	unmade   struct{ Unreachable string }
	endless  []endless
)

type account struct {
	*Promoted
	Nested `json:"address"`
	Hidden `json:"-"`
	private
	*unmade
	Name    string
	Dotted  string `form:"a.b[c]"`
	Raw     []byte
	Roles   []string
	IDs     []int
	Endless endless
}

func decode(t *testing.T, query string, out any) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		t.Fatal(err)
	}
	return form.Decode(&multipart.Form{Value: values}, out)
}

func TestEmbeddedStructsAndDefaultsBehaveAsInJSON(t *testing.T) {
	got := account{Roles: []string{"default"}, Dotted: "default", Nested: Nested{"default"}}
	err := decode(t, "City=c&Name=n&Street=x&address.Street=s&Admin=1&Hidden.Admin=1&Zip=z&a.b[c]=d&Raw=r&Roles=a&Roles=&IDs=&IDs=1", &got)
	want := account{
		Promoted: &Promoted{City: "c"}, Nested: Nested{"s"}, private: private{"z"}, unmade: nil,
		Name: "n", Dotted: "d", Raw: []byte("r"), Roles: []string{"a", ""}, IDs: []int{1},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestTextIsJSONOnlyWhereTheFieldCannotTakeItAsText(t *testing.T) {
	type target struct {
		Tags  []string
		Peers []netip.AddrPort
		IDs   []int
		Raw   json.RawMessage
	}
	var got target
	err := decode(t, `Tags=["a"]&Peers=[::1]:80&IDs=[1,2]&Raw={"a":1}`, &got)
	want := target{[]string{`["a"]`}, []netip.AddrPort{netip.MustParseAddrPort("[::1]:80")}, []int{1, 2}, json.RawMessage(`{"a":1}`)}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestTypesThatCannotHoldAFormAreRefused(t *testing.T) {
	if err := decode(t, "a=1", new([]string)); !errors.Is(err, form.ErrNoStruct) {
		t.Errorf("a slice gave %v", err)
	}
	if err := decode(t, "Endless=1", new(account)); err == nil {
		t.Error("a list of itself took a value")
	}
}
