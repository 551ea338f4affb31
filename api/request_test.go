package api_test

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/zerotest"
)

var asForm = zerotest.Header("Content-Type", "application/x-www-form-urlencoded")

type paging struct {
	Limit int `query:"limit" default:"20" maximum:"100"`
}

type search struct {
	paging
	Shop    uuid.UUID  `path:"shop"`
	Rest    string     `path:"*"`
	DryRun  bool       `query:"dry_run"`
	Since   *time.Time `query:"since"`
	IDs     []int      `query:"id" minimum:"1"`
	Words   []string   `query:"word"`
	Columns []string   `query:"columns,comma"`
	From    netip.Addr `query:"from"`
	Lang    string     `header:"accept-language" default:"en"`
	Tags    []string   `header:"X-Tags"`
	Changed time.Time  `header:"If-Modified-Since"`
	Session string     `cookie:"session" required:"true"`
}

func TestParametersComeFromAllFourPlaces(t *testing.T) {
	app, shop, day := zerotest.NewApp(t, nil), uuid.New(), time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC)
	var got search
	api.Get(app.Group("/shops/{shop}"), "/*", func(_ *zero.Context, in search) (struct{}, error) { got = in; return struct{}{}, nil })

	result := app.Call("GET", "/shops/"+shop.String()+"/a/b?limit=&dry_run=true&since=2026-01-02T00:00:00Z&id=1,2&id=3&word=a,b;c&columns=a,b&from=::1", nil,
		zerotest.Header("X-Tags", "x, y"), zerotest.Header("Cookie", "session=s"), zerotest.Header("If-Modified-Since", "Fri, 02 Jan 2026 00:00:00 GMT"))
	want := search{paging{20}, shop, "a/b", true, &day, []int{1, 2, 3}, []string{"a,b;c"}, []string{"a", "b"}, netip.IPv6Loopback(), "en", []string{"x", "y"}, day, "s"}
	if wantResponse(t, result, 204, ""); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
	wantFaults(t, app.Call("GET", "/shops/7/?limit=101&dry_run=perhaps&since=2026&id=1&id=0&word=%ff&from=x", nil), "limit must be at most 100", "shop must be a valid uuid",
		"dry_run must be true or false", "since must be a valid date-time", "id[1] must be at least 1", "word[0] has text that is not", "from has a value", "session is required")
}

func TestAFormKeepsTheSameRules(t *testing.T) {
	e, want := newEcho[order](t), order{Email: "a@b.c", Lines: []line{{"a", 1}, {"b", 2}}}
	e.check(e.Call("POST", "/", "email=a@b.c&lines[0].sku=a&lines[0].qty=1&lines[1][sku]=b&lines[1][qty]=2&other=1", asForm), want)
	e.check(e.Call("POST", "/", `email=a@b.c&lines=[{"sku":"a","qty":1},{"sku":"b","qty":2}]`, asForm), want)
	wantFaults(t, e.Call("POST", "/", "lines[0].sku=&lines[0].qty=&lines[9].qty=1&note[x]=1", asForm),
		"lines[0].sku must have", "lines[0].qty is required", "lines[1] is required", "note does not match", "email is required")
	maps := newEcho[struct{ M map[string]int }](t)
	maps.check(maps.Call("POST", "/", "m[a]=1&m.b=2", asForm), struct{ M map[string]int }{map[string]int{"a": 1, "b": 2}})
}

type upload struct {
	Title string                  `json:"title" form:"caption"`
	Photo *multipart.FileHeader   `json:"photo"`
	More  []*multipart.FileHeader `json:"more,omitempty" maxItems:"1"`
}

func TestABodyMayCarryUploads(t *testing.T) {
	app := zerotest.NewApp(t, nil)
	api.Post(app, "/", func(_ *zero.Context, in body[upload]) (string, error) {
		file, err := in.Body.Photo.Open()
		if err != nil {
			return "", err
		}
		defer file.Close()
		content, err := io.ReadAll(file)
		return fmt.Sprint(in.Body.Title, " ", string(content), " ", len(in.Body.More)), err
	})
	send := func(text string, files ...string) *zerotest.Result {
		var sent bytes.Buffer
		parts := multipart.NewWriter(&sent)
		_ = parts.WriteField(text, "text")
		for _, name := range files {
			file, _ := parts.CreateFormFile(name, "a.png")
			_, _ = io.WriteString(file, "pixels")
		}
		_ = parts.Close()
		return app.Call("POST", "/", sent.Bytes(), zerotest.Header("Content-Type", parts.FormDataContentType()))
	}
	wantResponse(t, send("caption", "photo", "more"), 200, `{"data":"text pixels 1"}`)
	wantFaults(t, send("photo", "more", "more"), "photo must be one file", "more must have at most 1", "caption is required")
	wantFaults(t, app.Call("POST", "/", `{"title":"a","photo":{"Filename":"a.png"}}`), "photo must be a file")
}

type ownCodec struct {
	Secret string `hidden:"true"`
}

func (*ownCodec) UnmarshalJSON([]byte) error  { return nil }
func (ownCodec) MarshalJSON() ([]byte, error) { return []byte("{}"), nil }

func adding[In, Out any](pattern string) func(*zero.Router) {
	return func(to *zero.Router) {
		api.Post(to, pattern, func(*zero.Context, In) (out Out, err error) { return out, nil })
	}
}

func TestAMistakePanicsWhenTheRouteIsAdded(t *testing.T) {
	type loop []loop
	for want, add := range map[string]func(*zero.Router){
		`POST /{id}: the input has no field with the tag path:"id"`: adding[struct{}, int]("/{id}"),
		`no field with the tag path:"shop"`:                         func(to *zero.Router) { adding[struct{}, int]("/")(to.Group("/{shop:[a-z]{2}}")) },
		"the pattern has no {id}": adding[struct {
			ID int `path:"id"`
		}, int]("/"),
		"field Limit: it needs the tag": adding[struct{ Limit int }, int]("/"),
		"cannot be read from text": adding[struct {
			L line `query:"l"`
		}, int]("/"),
		"field N: invalid float tag": adding[body[struct {
			N int `minimum:"one"`
		}], int]("/"),
		"must be spelled minLength": adding[body[struct {
			S string `minlength:"1"`
		}], int]("/"),
		`do not apply to the JSON type "integer"`: adding[body[struct {
			N int `minLength:"1"`
		}], int]("/"),
		`the format "colour" cannot be checked`: adding[body[struct {
			S string `format:"colour"`
		}], int]("/"),
		`the format "regex" cannot be checked`: adding[body[struct {
			S string `format:"regex"`
		}], int]("/"),
		"additionalProperties belongs on": adding[struct {
			Body line `additionalProperties:"false"`
		}, int]("/"),
		"only a member of a body can have dependentRequired": adding[struct {
			A int `query:"a" dependentRequired:"b"`
		}, int]("/"),
		"error parsing regexp": adding[body[struct {
			S []string `pattern:"("`
		}], int]("/"),
		"the default must be at least 1": adding[body[struct {
			N int `minimum:"1" default:"0"`
		}], int]("/"),
		"cannot hold exactly": adding[body[struct {
			N int64 `maximum:"9007199254740993"`
		}], int]("/"),
		"no value can keep": adding[body[struct {
			N int `minimum:"2" maximum:"1"`
		}], int]("/"),
		"field Body: the tags of api_test.ownCodec": adding[body[ownCodec], int]("/"),
		"POST /: the tags of api_test.ownCodec":     adding[struct{}, ownCodec]("/"),
		"contains itself":                           adding[body[loop], int]("/"),
		"has no form in JSON":                       adding[struct{}, func()]("/"),
		"status 204 has no body":                    func(to *zero.Router) { adding[struct{}, int]("/")(to.With(api.Status(204))) },
	} {
		func() {
			app := zerotest.NewApp(t, nil)
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) || len(app.Routes()) > 0 {
					t.Errorf("got the panic %q, want %q", got, want)
				}
			}()
			add(&app.Router)
		}()
	}
}
