package zero_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/zerotest"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data; boundary=b"
)

type order struct {
	Name     string                  `json:"name,omitempty"`
	Count    int                     `json:"count,omitempty"`
	Price    float64                 `json:"price,omitempty"`
	Gift     bool                    `json:"gift,omitempty" form:"is_gift"`
	Note     *string                 `json:"note,omitempty"`
	Limit    *uint8                  `json:"limit,omitempty"`
	Tags     []string                `json:"tags,omitempty"`
	Pair     [2]int                  `json:"pair,omitzero"`
	Grid     [][][]int               `json:"grid,omitempty"`
	Labels   map[string]string       `json:"labels,omitempty"`
	ByID     map[int]order           `json:"by_id,omitempty"`
	Due      time.Time               `json:"due,omitzero"`
	From     netip.Addr              `json:"from,omitzero"`
	Lines    []order                 `json:"lines,omitempty"`
	Left     *order                  `json:"left,omitempty"`
	Right    *order                  `json:"right,omitempty"`
	Extra    any                     `json:"extra,omitempty"`
	Scan     *multipart.FileHeader   `json:"-" form:"scan"`
	Photos   []*multipart.FileHeader `json:"-" form:"photos"`
	Approved bool                    `json:"-"`
}

func echoesOrder(ctx *zero.Context) error {
	var o order
	if err := ctx.Bind(&o); err != nil {
		return err
	}
	if o.Approved {
		return errors.New("a hidden field was set")
	}
	return ctx.RawJSON(o)
}

func servesOrders(t *testing.T) *running {
	t.Parallel()
	return serve(t, nil, func(app *zero.App) { app.Post("/", echoesOrder) })
}

// multipartOf takes pairs of a name and a value; a name that starts with @ is a file's.
func multipartOf(parts ...string) string {
	var body strings.Builder
	for i := 0; i < len(parts); i += 2 {
		name, isFile := strings.CutPrefix(parts[i], "@")
		fmt.Fprintf(&body, "--b\r\nContent-Disposition: form-data; name=%q", name)
		if isFile {
			body.WriteString(`; filename="../upload.bin"`)
		}
		body.WriteString("\r\n\r\n" + parts[i+1] + "\r\n")
	}
	return body.String() + "--b--\r\n"
}

func TestABadJSONBodyGets400NamingTheCause(t *testing.T) {
	app := servesOrders(t)
	for body, cause := range map[string]string{
		`{"name":`:                    "malformed JSON",
		`{"name":"a"} junk`:           "malformed JSON",
		`{"count":"private"}`:         `field \"count\" must be a whole number`,
		`{"left":{"tags":"private"}}`: `field \"left.tags\" must be an array`,
		`{"due":"private"}`:           `field \"due\"`,
		`[]`:                          "must be an object",
		`null`:                        "null",
		``:                            "empty",
	} {
		app.post("/", jsonType, body).has(400, cause)
	}
	if log := app.wholeLog(); strings.Contains(log, "private") {
		t.Error("a value reached the log")
	}
}

func TestBindGoesByTheContentType(t *testing.T) {
	app := servesOrders(t)
	const body = `{"name":"a"}`
	for _, taken := range []string{"", jsonType, "application/json; charset=UTF-8", "Application/JSON", "application/merge-patch+json"} {
		app.post("/", taken, body).is(200, body)
	}
	for _, refused := range []string{"text/plain", "application/xml", "application/json; charset=utf-16", ";", formType} {
		app.post("/", refused, body).has(415)
	}
	app.do(app.request("POST /", strings.NewReader(body), "Content-Encoding", "gzip")).has(415, "Content-Encoding")
	app.do(app.request("POST /", io.MultiReader(strings.NewReader(strings.Repeat(" ", 8<<20+1))))).has(413)
}

func TestMisusingBindIsThePrograms500(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Post("/value", func(ctx *zero.Context) error { return ctx.Bind(order{}) })
		app.Post("/twice", func(ctx *zero.Context) error { return errors.Join(ctx.Bind(new(order)), ctx.Bind(new(order))) })
	})
	app.post("/value", jsonType, "{}").has(500)
	app.logged("needs a pointer")
	app.post("/twice", jsonType, "{}").has(500)
	app.logged("can be called once")
}

func TestAFormFillsAStruct(t *testing.T) {
	app := servesOrders(t)
	for body, want := range map[string]string{
		"name=a+%C3%A9&count=-2&price=1.5&is_gift=on&unknown=1": `{"name":"a é","count":-2,"price":1.5,"gift":true}`,
		"count=&limit=&due=&note=&scan=&pair=":                  `{"note":""}`,
		"tags=a&tags=b&pair[]=1&pair[]=2":                       `{"tags":["a","b"],"pair":[1,2]}`,
		"lines[1].name=b&lines[0][name]=a&lines[0].count=1":     `{"lines":[{"name":"a","count":1},{"name":"b"}]}`,
		"labels[a.b]=c&by_id[7].name=a&by_id[7].count=1":        `{"labels":{"a.b":"c"},"by_id":{"7":{"name":"a","count":1}}}`,
		"due=2030-01-02T03:04:05Z&from=10.0.0.1":                `{"due":"2030-01-02T03:04:05Z","from":"10.0.0.1"}`,
		"left.right.name=deep&extra=x":                          `{"left":{"right":{"name":"deep"}},"extra":"x"}`,
		"Approved=true&-=true&stray]=1&stray[=1":                `{}`,
	} {
		app.post("/?name=from-the-query", formType, body).is(200, want)
	}
	app.post("/", multipartType, multipartOf("name", "a", "tags", "b", "scan", "")).is(200, `{"name":"a","tags":["b"]}`)
}

func TestABadFormGets400NamingTheField(t *testing.T) {
	app := servesOrders(t)
	for _, body := range []string{
		"count=private", "limit=256", "price=NaN", "is_gift=private", "due=private", "from=private", "name=%FF", "left=private", "name[0]=private",
		"tags[x]=private", "tags[-1]=private", "tags[10000]=private", "tags[9223372036854775807]=private", "grid[5000][5000][0]=1", "pair[2]=1", "pair=1&pair=2&pair=3",
		"by_id[x].name=private", "scan=private", "scan.Filename=private", strings.Repeat("left.", 17) + "name=private",
	} {
		key, _, _ := strings.Cut(body, "=")
		app.post("/", formType, body).has(400, `field \"`+key+`\"`)
	}
	app.post("/", formType, "name=%zz").has(400, "malformed")
	app.post("/", formType, strings.Repeat("a=1&", 10_001)).has(400, "too many fields")
	app.post("/", multipartType, multipartOf("@scan", "1", "@scan", "2")).has(400, "one file")
	app.post("/", multipartType, multipartOf("@name", "private")).has(400, "not a file")
	app.post("/", multipartType, strings.TrimSuffix(multipartOf("name", "a"), "--b--\r\n")).has(400, "malformed")
	app.post("/", "multipart/form-data", "").has(400, "malformed")
	app.post("/", multipartType, strings.Repeat(strings.TrimSuffix(multipartOf("a", ""), "--b--\r\n"), 1001)+"--b--").has(413)
	if log := app.wholeLog(); strings.Contains(log, "private") {
		t.Error("a value reached the log")
	}
}

func TestAFormThatMiddlewareParsedStillBinds(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Token", r.FormValue("token"))
				next.ServeHTTP(w, r)
			})
		})
		app.Post("/", echoesOrder)
	})
	app.post("/", formType, "token=t&name=a").is(200, `{"name":"a"}`).with("Token", "t")
	app.post("/", multipartType, multipartOf("token", "t", "name", "a")).is(200, `{"name":"a"}`).with("Token", "t")
}

func TestUploadsCanBeReadAndLeaveNoTemporaryFile(t *testing.T) {
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	stored := func() int { files, _ := os.ReadDir(temporary); return len(files) }
	big := strings.Repeat("x", 1<<20+1)
	app := serve(t, env{"ZERO_HTTP_MAX_BODY_SIZE": "2000000"}, func(app *zero.App) {
		app.Use(marks("so that the handler's request is a copy"))
		app.Post("/bind", func(ctx *zero.Context) error {
			var o order
			if err := ctx.Bind(&o); err != nil {
				return err
			}
			if o.Name == "panic" {
				panic(o.Name)
			}
			file, err := o.Scan.Open()
			if err != nil {
				return err
			}
			defer file.Close()
			size, err := io.Copy(io.Discard, file)
			return errors.Join(err, ctx.Text(fmt.Sprintln(o.Scan.Filename, size, len(o.Photos), stored())))
		})
		app.Post("/stock", func(ctx *zero.Context) error { return ctx.Request().ParseMultipartForm(1) })
	})
	app.post("/bind", multipartType, multipartOf("@scan", big, "@photos", "1", "@photos", "2")).is(200, "upload.bin 1048577 2 1\n")
	app.post("/bind", multipartType, multipartOf("@scan", big, "name", "panic")).has(500)
	app.post("/bind", multipartType, multipartOf("@scan", big, "count", "x")).has(400)
	app.post("/stock", multipartType, multipartOf("@scan", big)).has(200)
	app.do(app.request("POST /bind", io.MultiReader(strings.NewReader(multipartOf("@scan", big, "@photos", big))), "Content-Type", multipartType))
	app.logged(" 413 ", "POST /bind")
	if app.wholeLog(); stored() > 0 {
		t.Errorf("%d temporary files are left", stored())
	}
}

func FuzzBind(f *testing.F) {
	var manyIndexes, sharedPrefix strings.Builder
	for i := range 300 {
		fmt.Fprintf(&manyIndexes, "lines[%d].lines[999].lines[999].name=a&", i)
		fmt.Fprintf(&sharedPrefix, "grid[0][0][%d]=1&", i)
	}
	for kind, seeds := range [][]string{
		{`{"name":"a","lines":[{"left":{"due":"2030-01-02T03:04:05Z"}}],"by_id":{"1":{}},"extra":[1e9,{}]}`, `{"pair":[1,2,3]}`, strings.Repeat(`{"left":`, 20_000)},
		{"a]=1", "tags[=1", "tags[999]=a&labels[a]=b&by_id[1].pair[1]=2", "price=Inf", strings.Repeat("x", 300) + "=1", manyIndexes.String(), sharedPrefix.String()},
		{multipartOf("name", "a", "@scan", "text", "@lines[0].photos[]", "text"), multipartOf("a]", "1")},
	} {
		for _, seed := range seeds {
			f.Add(uint8(kind), []byte(seed))
		}
	}
	app := zerotest.NewApp(f, env{"LOG_LEVEL": "none"})
	app.Post("/", func(ctx *zero.Context) error { return ctx.Bind(new(order)) })
	f.Fuzz(func(t *testing.T, kind uint8, body []byte) {
		request := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body))
		request.Header.Set("Content-Type", []string{jsonType, formType, multipartType}[kind%3])
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := app.Do(request)
		runtime.ReadMemStats(&after)
		if got.Status >= 500 || got.Aborted {
			t.Errorf("got %d %s", got.Status, got.Body)
		}
		if spent := after.TotalAlloc - before.TotalAlloc; spent > 32<<20+1000*uint64(len(body)) {
			t.Errorf("%d bytes of body took %d MiB", len(body), spent>>20)
		}
	})
}

// A role checks itself, but only as JSON.
type role string

func (r *role) UnmarshalJSON(text []byte) error {
	if *r = role(strings.Trim(string(text), `"`)); *r != "user" {
		return errors.New("unknown role")
	}
	return nil
}

func TestAFormMeetsTheChecksAndNamesOfJSON(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Post("/", func(ctx *zero.Context) error {
			var member struct {
				Name string
				Role role
			}
			if err := ctx.Bind(&member); err != nil {
				return err
			}
			return ctx.Text(member.Name + " is a " + string(member.Role))
		})
	})
	app.post("/", "application/x-www-form-urlencoded", "name=ann&ROLE=user").is(200, "ann is a user")
	app.post("/", "application/x-www-form-urlencoded", "role=root").has(400, "role")
}

func TestBindFailsAfterMultipartReader(t *testing.T) {
	t.Parallel()
	r := serve(t, nil, func(app *zero.App) {
		app.Post("/", func(ctx *zero.Context) error {
			if _, err := ctx.Request().MultipartReader(); err != nil {
				return err
			}
			return ctx.Bind(new(struct{ Name string }))
		})
	})
	r.post("/", "multipart/form-data; boundary=b", "--b\r\nContent-Disposition: form-data; name=Name\r\n\r\nAda\r\n--b--\r\n").has(500)
	r.logged("Bind", "MultipartReader")
}
