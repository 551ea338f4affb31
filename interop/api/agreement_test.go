package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/interop/api/shop"
	"github.com/zero/zero/zerotest"
)

// A generator makes requests that are valid but for a few random changes. It
// knows nothing of which changes break a rule.
type generator struct{ *rand.Rand }

func pick[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// rarely returns usual, or now and then one of others.
func (g generator) rarely(usual string, others ...string) string {
	if g.IntN(8) == 0 {
		return pick(g, others...)
	}
	return usual
}

func (g generator) anyValue() any {
	return pick[any](g, nil, true, 0, 1, -1, 99, 100, 255, 256, 0.25, 0.3, 1e30, "", "A", "a", "ééééé", "éééééé", "ABCDEFGHI", "paid",
		"b@example.com", "2026-02-28T10:00:00+01:00", "0198c0de-0000-4000-8000-000000000000", []any{}, []any{"x", "x"}, []any{"x", "y"}, []any{nil},
		map[string]any{}, map[string]any{"city": "Ulm"}, map[string]any{"a": 1, "b": 2, "c": 3}, g.line(), []any{g.line(), g.line(), g.line()})
}

func (g generator) line() map[string]any {
	return map[string]any{"sku": "A-1", "qty": 1 + g.IntN(99), "price": 1.75}
}

// change replaces or removes some of the values within v.
func (g generator) change(v any) any {
	if g.IntN(40) == 0 {
		return g.anyValue()
	}
	switch v := v.(type) {
	case []any:
		for i := range v {
			v[i] = g.change(v[i])
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if v[name] = g.change(v[name]); g.IntN(25) == 0 {
				delete(v, name)
			}
		}
	}
	return v
}

func (g generator) order() []byte {
	nested := g.line()
	nested["parts"] = []any{g.line()}
	body, _ := json.Marshal(g.change(map[string]any{
		"id": 7, "owner": "me", "other": 1, "email": "a@example.com", "lines": []any{g.line(), nested}, "state": "paid", "tags": []any{"a", "b"},
		"counts": map[string]any{"a": 255}, "note": "hi", "ship": map[string]any{"city": "Bern"}, "due": "2026-01-02T03:04:05Z",
		"coupon": "0198c0de-0000-4000-8000-000000000001", "gift": true, "pin": "1",
	}))
	return body
}

func (g generator) request(base string) (_ *http.Request, body []byte) {
	method, query := pick(g, "POST", "POST", "PATCH", "GET", "DELETE"), url.Values{}
	path := "/shops/" + g.rarely("main", "m", "éé") + "/orders"
	switch method {
	case "POST":
		body = g.order()
		query.Set("dry_run", g.rarely("true", "false", "perhaps"))
	case "GET":
		query.Set("limit", g.rarely("2", "0", "3", "4", "-1", "1.5", "x"))
		query["state"] = []string{"new", g.rarely("paid", "lost"), "new"}[:g.IntN(4)]
	case "PATCH":
		body = g.order()
		fallthrough
	default:
		path += "/" + g.rarely("1", "2", "0", "x", "9223372036854775807", "9223372036854775808")
	}
	request, _ := http.NewRequest(method, base+path+"?"+query.Encode(), bytes.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("X-Language", g.rarely("en", "de", "fr"))
	request.Header.Set("Cookie", "session="+g.rarely("abc", "a"))
	request.Header.Set("X-Api-Key", "key")
	return request, body
}

func TestKinOpenAPIAgreesWithTheServer(t *testing.T) {
	// Formats are only annotations to it until they are defined.
	openapi3.DefineStringFormatValidator("email", openapi3.NewRegexpFormatValidator(openapi3.FormatOfStringForEmail))
	openapi3.DefineStringFormatValidator("uuid", openapi3.NewRegexpFormatValidator(openapi3.FormatOfStringForUUIDOfRFC4122))
	t.Run("default errors", func(t *testing.T) { checkAgreement(t, 1, 3000) })
	t.Run("ProblemJSON", func(t *testing.T) { checkAgreement(t, 2, 1000, zero.WithErrorWriter(zero.ProblemJSON)) })
}

func checkAgreement(t *testing.T, seed uint64, requests int, opts ...zero.Option) {
	app := zerotest.NewApp(t, map[string]string{"AUTH_MODE": "APIKey", "AUTH_API_KEYS": "key", "LOG_LEVEL": "error"}, opts...)
	shop.AddRoutes(app.App)
	server := httptest.NewServer(app)
	defer server.Close()
	document, err := openapi3.NewLoader().LoadFromData([]byte(app.Call("GET", "/.well-known/openapi.json", nil, zerotest.Header("X-Api-Key", "key")).Body))
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context()))
	router, err := gorillamux.NewRouter(document)
	require.NoError(t, err)

	g, statuses := generator{rand.New(rand.NewPCG(seed, 0))}, map[int]int{}
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, IncludeResponseStatus: true}
	for range requests {
		request, sent := g.request(server.URL)
		route, params, err := router.FindRoute(request)
		require.NoError(t, err)
		input := &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route, Options: options}
		verdict := openapi3filter.ValidateRequest(t.Context(), input)

		response, err := server.Client().Do(request)
		require.NoError(t, err)
		received, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		response.Body.Close()
		statuses[response.StatusCode]++

		summary := fmt.Sprintf("%s %s %v %s\ngave %d %s", request.Method, request.URL, request.Header, sent, response.StatusCode, received)
		require.Equal(t, verdict != nil, response.StatusCode == http.StatusUnprocessableEntity, "%s\nkin-openapi says: %v", summary, verdict)
		require.NotNil(t, route.Operation.Responses.Status(response.StatusCode), summary)
		require.NoError(t, openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(received)), Options: options,
		}), summary)
	}
	t.Log(statuses)
	for _, status := range []int{200, 201, 204, 422} {
		require.Greater(t, statuses[status], requests/20, "too few got %d", status)
	}
}
