package zero_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero"
)

// A quantity says in its own words what is wrong with it, if that is its size.
type quantity uint8

func (q *quantity) UnmarshalJSON(text []byte) error {
	switch digits := strings.Trim(string(text), `"`); {
	case strings.Trim(digits, "0123456789") != "":
		return io.ErrUnexpectedEOF
	case len(digits) > 1:
		return zero.NewError(http.StatusUnprocessableEntity, "at most 9")
	}
	*q = 1
	return nil
}

func TestBindNamesTheElementAndKeepsAnUnmarshalersStatus(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Post("/", func(ctx *zero.Context) error {
			return ctx.Bind(new(struct {
				Lines []struct {
					Price int
					Qty   quantity
				}
			}))
		})
	})
	app.post("/", jsonType, `{"lines":[{"price":1},{"price":"x"}]}`).has(400, `field \"lines[1].price\" must be a whole number`)
	app.post("/", jsonType, `{"lines":[{"qty":1},{"qty":"x"}]}`).has(400, `field \"lines[1].qty\"`)
	app.post("/", formType, `lines[0].qty=1&lines[1].qty=x`).has(400, `field \"lines[1].qty\"`)
	app.post("/", multipartType, multipartOf("lines", `[{"qty":1},{"qty":"x"}]`)).has(400, `field \"lines[1].qty\"`)

	app.post("/", jsonType, `{"lines":[{"qty":1},{"qty":10}]}`).has(422, `{"error":"at most 9"}`)
	app.post("/", formType, `lines[1].qty=10`).has(422, `{"error":"at most 9"}`)
	app.post("/", multipartType, multipartOf("lines[0]", `{"qty":10}`)).has(422, `{"error":"at most 9"}`)
}

func TestBindReadsABodyThatWasPutBack(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		putsBack := func(count int64) zero.Handler {
			return func(ctx *zero.Context) error {
				r := ctx.Request()
				start, err := io.ReadAll(io.LimitReader(r.Body, count))
				if err != nil {
					return err
				}
				r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(start), r.Body))
				return echoesOrder(ctx)
			}
		}
		app.Post("/all", putsBack(1<<20))
		app.Post("/start", putsBack(3))
	})
	for _, path := range []string{"/all", "/start"} {
		app.post(path, jsonType, `{"name":"a"}`).is(200, `{"name":"a"}`)
		app.post(path, formType, "name=a").is(200, `{"name":"a"}`)
		app.post(path, multipartType, multipartOf("name", "a")).is(200, `{"name":"a"}`)
	}
}

func TestAFormTakesEveryHTMLDateAndTime(t *testing.T) {
	app := servesOrders(t)
	for text, want := range map[string]string{
		"2030-01-02":                  "2030-01-02T00:00:00Z",
		"2030-01-02T03:04":            "2030-01-02T03:04:00Z",
		"2030-01-02+03:04":            "2030-01-02T03:04:00Z",
		"2030-01-02T03:04:05":         "2030-01-02T03:04:05Z",
		"2030-01-02T03:04:05.678":     "2030-01-02T03:04:05.678Z",
		"2030-01-02T03:04%2B02:00":    "2030-01-02T03:04:00+02:00",
		"2030-01-02T03:04:05%2B02:00": "2030-01-02T03:04:05+02:00",
		"2030-02":                     "2030-02-01T00:00:00Z",
		"2030-W01":                    "2029-12-31T00:00:00Z",
		"2026-W53":                    "2026-12-28T00:00:00Z",
		"03:04":                       "0000-01-01T03:04:00Z",
		"03:04:05.6":                  "0000-01-01T03:04:05.6Z",
	} {
		app.post("/", formType, "due="+text).is(200, `{"due":"`+want+`"}`)
	}
	for _, text := range []string{"2030-02-30", "2030-W53", "2030-W00", "2030-W1", "2030-W01x", "24:00", "2030"} {
		app.post("/", formType, "due="+text).has(400, `field \"due\"`)
	}
}

func TestASemicolonInAFormIsText(t *testing.T) {
	servesOrders(t).post("/", formType, "name=red;count=1&tags=;").is(200, `{"name":"red;count=1","tags":[";"]}`)
}

// jsonPart is a multipart form of one JSON part. A browser gives a Blob a file name, and curl -F does not.
func jsonPart(name, parameters, content string) string {
	return "--b\r\nContent-Disposition: form-data; name=\"" + name + "\"" + parameters +
		"\r\nContent-Type: application/json\r\n\r\n" + content + "\r\n--b--\r\n"
}

func TestAJSONPartFillsAField(t *testing.T) {
	app := servesOrders(t)
	for _, parameters := range []string{"", `; filename="blob"`} {
		for name, content := range map[string]string{"left": `{"name":"a"}`, "labels": `{"a":"b"}`, "lines": `[{"count":1},{"count":2}]`, "pair": `[1,2]`} {
			app.post("/", multipartType, jsonPart(name, parameters, content)).is(200, `{"`+name+`":`+content+`}`)
		}
		app.post("/", multipartType, jsonPart("lines", parameters, `{"count":1}`)).is(200, `{"lines":[{"count":1}]}`)
		app.post("/", multipartType, jsonPart("left", parameters, `{"count":"x"}`)).has(400, `field \"left.count\" must be`)
		app.post("/", multipartType, jsonPart("left", parameters, `{`)).has(400, `field \"left\"`, "malformed JSON")
	}
	app.post("/", multipartType, jsonPart("tags", `; filename="blob"`, `["a","b"]`)).is(200, `{"tags":["a","b"]}`)
	app.post("/", multipartType, jsonPart("photos", `; filename="list.json"`, `["an upload"]`)).is(200, `{}`)
}

func TestTextIsRefusedRatherThanChanged(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Post("/", echoesOrder)
		app.Post("/cut", func(ctx *zero.Context) error { return ctx.JSON(order{Name: "Jürgen"[:2]}) })
	})
	app.post("/", jsonType, "{\"name\":\"J\xfcrgen\"}").has(400, `field \"name\"`, "UTF-8")
	app.post("/", jsonType, `{"tags":["a","\ud83d"]}`).has(400, `field \"tags[1]\"`)
	app.post("/", jsonType, `{"name":"\ud83d\ude00 \ufffd"}`).is(200, "{\"name\":\"😀 \ufffd\"}")
	app.post("/cut", "", "").has(500)
	app.logged("name", "UTF-8")
}

func TestABodyThatWouldTakeTooMuchMemoryGets413(t *testing.T) {
	t.Parallel()
	app := serve(t, nil, func(app *zero.App) {
		app.Post("/", func(ctx *zero.Context) error {
			return ctx.Bind(new(struct {
				Pages []struct{ Dots [32 << 10]byte }
			}))
		})
	})
	pages := "[" + strings.Repeat("{},", 2500) + "{}]"
	app.post("/", jsonType, `{"pages":`+pages+`}`).has(413, "memory")
	app.post("/", multipartType, multipartOf("pages", pages)).has(413, "memory")
	app.post("/", formType, "pages[2500].dots=1").has(413, "memory")
}
