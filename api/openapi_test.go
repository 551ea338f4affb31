package api_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/zerotest"
)

// wantParts checks the JSON at each place in app's document. A place is names with spaces between.
func wantParts(t *testing.T, app *zerotest.App, want map[string]string) {
	t.Helper()
	text, err := api.OpenAPI(app.App)
	var document any
	if err != nil || json.Unmarshal(text, &document) != nil {
		t.Fatal(err, string(text))
	}
	for place, want := range want {
		part := document
		for name := range strings.FieldsSeq(place) {
			members, _ := part.(map[string]any)
			part = members[name]
		}
		if got, _ := json.Marshal(part); string(got) != want {
			t.Errorf("%s is %s, want %s", place, got, want)
		}
	}
}

func nothing(*zero.Context) error { return nil }

func TestTheDocumentDescribesTypedAndPlainRoutes(t *testing.T) {
	app := zerotest.NewApp(t, map[string]string{"APP_NAME": "shop", "APP_VERSION": "1.2"})
	users := app.Group("/users").With(api.Tags("users"))
	api.Post(users, "", func(*zero.Context, body[user]) (user, error) { return user{}, nil }, api.Status(201), api.Errors(409), api.Summary("Add"))
	api.Patch(users, "/{id}", func(*zero.Context, struct {
		paging
		ID   int `path:"id"`
		Body api.Partial[user]
	}) (line, error) {
		return line{}, nil
	}, api.Bare(), api.Deprecated())
	users.Delete("/{name:[a-z]+}", nothing, api.OperationID("remove"))
	adding[body[line], struct{}]("/lines")(&app.Router)
	adding[body[upload], struct{}]("/photos")(&app.Router)
	app.Get("/secret", nothing, api.Hidden())

	const ref = `{"$ref":"#/components/schemas/`
	wantParts(t, app, map[string]string{
		"openapi": `"3.1.0"`, "info": `{"title":"shop","version":"1.2"}`, "paths /secret": "null",
		"paths /users post tags": `["users"]`, "paths /users post summary": `"Add"`, "paths /users post security": "null",
		"paths /users post requestBody content application/json schema":                   ref + `UserInput"}`,
		"paths /users post responses 201 content application/json schema properties data": ref + `User"}`,
		"paths /users post responses 409 content application/json schema":                 ref + `ErrorResponse"}`,
		"paths /users/{id} patch requestBody content application/json schema":             ref + `UserPatch"}`,
		"paths /users/{id} patch responses 200 content application/json schema":           ref + `Line"}`,
		"paths /lines post requestBody content application/json schema":                   ref + `Line"}`,
		"paths /lines post responses 204":                                                 `{"description":"No Content"}`,
		"paths /photos post requestBody content multipart/form-data schema required":      `["caption","photo"]`,
		"paths /users/{id} patch operationId":                                             `"patchUsersByID"`,
		"paths /users/{id} patch deprecated":                                              "true",
		"paths /users/{id} patch parameters": `[{"in":"path","name":"id","required":true,"schema":{"format":"int64","type":"integer"}},` +
			`{"in":"query","name":"limit","schema":{"default":20,"format":"int64","maximum":100,"type":"integer"}}]`,
		"paths /users/{id} delete operationId": `"remove"`,
		"paths /users/{id} delete parameters":  `[{"in":"path","name":"id","required":true,"schema":{"pattern":"^(?:[a-z]+)$","type":"string"}}]`,
		"components schemas User required":     `["id","name","role","nick"]`, "components schemas User properties id readOnly": "true",
		"components schemas User properties nick type": `["string","null"]`, "components schemas User properties owner": "null",
		"components schemas UserInput required": `["name","nick","password"]`, "components schemas UserPatch required": "null",
	})
}

func TestSecurityFollowsTheSettingsAndTheRoutes(t *testing.T) {
	app := zerotest.NewApp(t, zerotest.NewIssuer(t).Settings(nil))
	app.Get("/open", nothing, zero.Public())
	adding[body[line], int]("/write")(app.With(zero.Scopes("orders:write")))
	wantParts(t, app, map[string]string{
		"paths /open get security": "null", "paths /write post security": `[{"bearer":["orders:write"]}]`,
		"paths /write post responses 403 description": `"Forbidden"`, "components securitySchemes bearer scheme": `"bearer"`,
	})
	if result := app.Call("POST", "/write", "{}"); result.Status != http.StatusUnauthorized {
		t.Errorf("no token gave %d", result.Status)
	}
	for scheme, settings := range map[string]map[string]string{
		"apiKey": {"AUTH_MODE": "apikey", "AUTH_API_KEYS": "k"}, "basic": {"AUTH_MODE": "Basic", "AUTH_KEYS": "YTpi"},
	} {
		app := zerotest.NewApp(t, settings)
		app.Get("/", nothing)
		wantParts(t, app, map[string]string{"paths / get security": `[{"` + scheme + `":[]}]`})
	}
}

func TestTheDocumentHasTheErrorShapeInUse(t *testing.T) {
	app := zerotest.NewApp(t, nil, zero.WithErrorWriter(zero.ProblemJSON))
	app.Get("/", nothing)
	wantParts(t, app, map[string]string{"paths / get responses default content": `{"application/problem+json":{"schema":{"$ref":"#/components/schemas/Problem"}}}`})

	app = zerotest.NewApp(t, nil, zero.WithErrorWriter(func(http.ResponseWriter, *http.Request, *zero.Error) {}))
	app.Get("/", nothing)
	app.Put("/", nothing, api.ErrorBody[string]("text/plain"))
	wantParts(t, app, map[string]string{
		"paths / get responses default content": "null", "paths / put responses default content": `{"text/plain":{"schema":{"type":"string"}}}`,
	})
}

func TestTheDocumentIsServedWithNoStaticDirectory(t *testing.T) {
	app := zerotest.NewApp(t, nil)
	adding[struct{}, int]("/")(&app.Router)
	app.Get("/*", nothing)
	want, _ := api.OpenAPI(app.App)
	wantResponse(t, app.Call("GET", "/.well-known/openapi.json", nil), 200, string(want))
	if page := app.Call("GET", "/.well-known/swagger", nil); !strings.Contains(page.Body, "swagger-ui") {
		t.Errorf("got %d %s", page.Status, page.Body)
	}
}

func TestADocumentThatCannotBeRightStopsStartUp(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "openapi.json"), []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, static := range map[string]string{"remove the one in the static directory": dir, `operation ID "same"`: ""} {
		app := zerotest.NewApp(t, map[string]string{"STATIC_DIR": static, "HTTP_HOST": "127.0.0.1", "HTTP_PORT": "0"})
		adding[struct{}, int]("/a")(app.With(api.OperationID("same")))
		adding[struct{}, int]("/b")(app.With(api.OperationID("same")))
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		if err := app.RunContext(ctx); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		cancel()
	}
}
