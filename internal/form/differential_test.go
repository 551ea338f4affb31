package form_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// checkKey gives one text to a form's key, and to the JSON member at the same path.
func checkKey(t *testing.T, typ reflect.Type, key string) {
	t.Helper()
	names := strings.Split(key, ".")
	document := `{"` + strings.Join(names, `":{"`) + `":"x"` + strings.Repeat("}", len(names))
	got, want := reflect.New(typ).Interface(), reflect.New(typ).Interface()
	wantErr := json.Unmarshal([]byte(document), want)
	err := decode(t, key+"=x", got)
	if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(got, want) {
		t.Fatalf("%s into %v\n got %+v, %v\nwant %+v, %v", key, typ, got, err, want, wantErr)
	}
}

func randomStruct(random *rand.Rand, depth int) reflect.Type {
	names := []string{"A", "B", "Ab", "AB", "K"}
	tags := []string{"", "", "", "", "a", "A", "B", "ab", "-", "-,", ",omitempty"}
	fields := make([]reflect.StructField, 1+random.IntN(3))
	for i, name := range random.Perm(len(names))[:len(fields)] {
		tag := fmt.Sprintf("json:%q", tags[random.IntN(len(tags))])
		fields[i] = reflect.StructField{Name: names[name], Type: reflect.TypeFor[string](), Tag: reflect.StructTag(tag)}
		if depth > 0 && random.IntN(2) == 0 {
			fields[i].Type, fields[i].Anonymous = randomStruct(random, depth-1), random.IntN(4) > 0
			if random.IntN(3) == 0 {
				fields[i].Type = reflect.PointerTo(fields[i].Type)
			}
		}
	}
	return reflect.StructOf(fields)
}

func TestAFormReachesTheFieldsThatJSONDoes(t *testing.T) {
	names := []string{"A", "a", "B", "Ab", "ab", "\u212a", "-"}
	for seed := range uint64(200) {
		typ := randomStruct(rand.New(rand.NewPCG(seed, 0)), 2)
		for _, outer := range names {
			checkKey(t, typ, outer)
			for _, inner := range names {
				checkKey(t, typ, outer+"."+inner)
			}
		}
	}
}

type (
	User  struct{ Name, Role string }
	Buyer struct{ User }
	Payer struct{ User }
	Label string
	label string
	Chain struct {
		*Chain
		Name string
	}
)

// These are the types that reflect.StructOf cannot make.
func TestAFormReachesTheFieldsThatJSONDoesInNamedTypes(t *testing.T) {
	for _, v := range []any{
		struct {
			User
			Role string
		}{},
		struct {
			User
			Role string `json:"-"`
		}{},
		struct {
			Buyer
			Payer
		}{},
		struct {
			Label
			label
			*unmade
		}{},
		struct {
			private `json:"user"`
			Role    string `json:"-" form:",omitempty"`
		}{},
		Chain{},
	} {
		for _, key := range []string{"Name", "Role", "User", "User.Role", "User.Zip", "Buyer.Role", "Buyer.User.Role", "Label", "Zip", "Unreachable", "Chain.Name"} {
			checkKey(t, reflect.TypeOf(v), key)
		}
	}
}

func TestAFormTagUncoversNoOtherField(t *testing.T) {
	var got struct {
		User
		Role string `form:"r"`
		Name string `form:"-"`
	}
	if err := decode(t, "Role=admin&Name=n&r=guest", &got); err != nil || got.User != (User{}) || got.Role != "guest" || got.Name != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

// A guarded decides itself what JSON may set.
type guarded struct{ Role string }

func (*guarded) UnmarshalJSON([]byte) error { return nil }

func TestAFormDoesNotBypassAStructsUnmarshaler(t *testing.T) {
	var got guarded
	if err := decode(t, "Role=admin", &got); err == nil || got.Role != "" {
		t.Errorf("got %+v, %v", got, err)
	}
	var tagged struct {
		guarded
		Name string `form:"name"`
	}
	if err := decode(t, "name=n", &tagged); err != nil || tagged.Name != "n" {
		t.Errorf("with a form tag: got %+v, %v", tagged, err)
	}
}
