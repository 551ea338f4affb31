package api_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/zerotest"
)

func TestAPatchKeepsTheNestedFieldsThatAClientCannotSend(t *testing.T) {
	type card struct {
		Label  string `json:"label"`
		Note   string `json:"note,omitempty"`
		Locked bool   `json:"locked" readOnly:"true"`
		Owner  string `json:"owner" hidden:"true"`
		Hash   string `json:"-"`
	}
	type wallet struct {
		Main           card
		Spare, New, No *card `json:",omitempty"`
	}
	e := newEcho[api.Partial[wallet]](t)
	wantResponse(t, e.Call("POST", "/", `{"Main":{"label":"a"},"Spare":{"label":"b"},"New":{"label":"c"},"No":null}`), 204, "")
	old := card{"old", "note", true, "ann", "hash"}
	stored := wallet{Main: old, Spare: &old, No: &old}
	e.got.ApplyTo(&stored)
	want := wallet{card{"a", "", true, "ann", "hash"}, &card{"b", "", true, "ann", "hash"}, &card{Label: "c"}, nil}
	if !reflect.DeepEqual(stored, want) || old.Label != "old" {
		t.Errorf("got %+v with %+v, from %+v", stored, stored.Spare, old)
	}
}

func TestNullAsTextIsNoSilentZero(t *testing.T) {
	type price struct {
		Price cents `query:"price"`
	}
	e := newEcho[price](t)
	e.check(e.Call("POST", "/", "price=2", asForm), price{cents{2}})
	wantFaults(t, e.Call("POST", "/", "price=null", asForm), "price must not be null")
	api.Get(e, "/", func(*zero.Context, price) (bool, error) { return true, nil })
	wantFaults(t, e.Call("GET", "/?price=+null", nil), "price must not be null")
}

func TestABodyThatIsLeftOutGetsItsMembersDefaults(t *testing.T) {
	type input struct {
		Body struct {
			Copies int `default:"1" minimum:"1"`
		} `required:"false"`
	}
	app := zerotest.NewApp(t, nil)
	api.Post(app, "/", func(_ *zero.Context, in input) (int, error) { return in.Body.Copies, nil })
	wantResponse(t, app.Call("POST", "/", ""), 200, `{"data":1}`)
}

func TestATimeOfDayFillsATime(t *testing.T) {
	type opening struct {
		At time.Time `format:"time"`
	}
	newEcho[opening](t).accepts(`{"At":"09:30:00Z"}`, opening{time.Date(0, 1, 1, 9, 30, 0, 0, time.UTC)})
}
