package crud_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/crud"
	"github.com/zero/zero/internal/crudtest"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/sqldb/sqlite"
	"github.com/zero/zero/zerotest"
)

func newFile(t *testing.T) map[string]string {
	return map[string]string{"SQLITE_PATH": filepath.Join(t.TempDir(), "app.db")}
}

func open(t *testing.T) (*zerotest.App, *sqldb.DB) {
	app := zerotest.NewApp(t, newFile(t))
	db, err := sqldb.Open(app.App, sqlite.Driver())
	if err != nil {
		t.Fatal(err)
	}
	return app, db
}

func TestContract(t *testing.T) { crudtest.Run(t, sqlite.Driver(), newFile(t)) }

type Key struct {
	ID int64 `json:"id" readOnly:"true"`
}

type User struct {
	Key
	Name   string `json:"name"`
	Secret string `json:"-"`
}

func TestUsageErrorsPanic(t *testing.T) {
	type add = func(zero.RouteGroup, *sqldb.DB, string, string, ...zero.RouteOption)
	with := func(table string, opts ...zero.RouteOption) add {
		return func(to zero.RouteGroup, db *sqldb.DB, path, _ string, _ ...zero.RouteOption) {
			crud.Add[User](to, db, path, table, opts...)
		}
	}
	for want, add := range map[string]add{
		"must be a struct":      crud.Add[*User],
		"needs a key":           crud.Add[struct{ Name string }],
		`readOnly:"true"`:       crud.Add[struct{ ID, Age int }],
		"that a client can set": crud.Add[Key],
		"an integer or a uuid.UUID": crud.Add[struct {
			ID string `readOnly:"true"`
		}],
		"only one field": crud.Add[struct {
			A, B int `db:",key"`
		}],
		`no option "readonly"`: crud.Add[struct {
			User
			Role string `db:"role,readonly"`
		}],
		"has no column": crud.Add[struct {
			User
			Age int `db:"-"`
		}],
		"both have the column": crud.Add[struct {
			User
			Alias string `db:"name"`
		}],
		"sql.Scanner": crud.Add[struct {
			User
			Tags []string
		}],
		"field age can be left out": crud.Add[struct {
			User
			Age int `json:"age,omitempty"`
		}],
		"field Age can be left out": crud.Add[struct {
			User
			Age int `required:"false"`
		}],
		"field Age is nullable": crud.Add[struct {
			User
			Age int `nullable:"true"`
		}],
		"must be spelled readOnly": crud.Add[struct {
			User
			Role string `readonly:"true"`
		}],
		"cannot be the name":  with(`users"`),
		"owner's column NAME": with("users", crud.OwnedBy("NAME")),
		"owner's column id":   with("users", crud.OwnedBy("id")),
		"all five routes":     with("users", crud.Writes(crud.OwnedBy("owner"))),
	} {
		t.Run(want, func(t *testing.T) {
			app, db := open(t)
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("got the panic %s", got)
				}
			}()
			add(app, db, "/users", "users")
		})
	}
}

func TestTheRoutesAreInTheOpenAPIDocument(t *testing.T) {
	app, db := open(t)
	crud.Add[User](app, db, "/users", "users", crud.OwnedBy("owner"))
	text, err := api.OpenAPI(app.App)
	if err != nil {
		t.Fatal(err)
	}
	var document struct {
		Paths      map[string]map[string]struct{ Responses map[string]any }
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	if err := json.Unmarshal(text, &document); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			got[method+" "+path] = strings.Join(slices.Sorted(maps.Keys(operation.Responses)), " ")
		}
	}
	for name, schema := range document.Components.Schemas {
		got[name] = strings.Join(slices.Sorted(maps.Keys(schema.Properties)), " ")
	}
	for name, want := range map[string]string{
		"get /users":         "200 400 401 422 default",
		"post /users":        "201 400 401 409 422 default",
		"get /users/{id}":    "200 401 404 422 default",
		"patch /users/{id}":  "200 400 401 404 409 422 default",
		"delete /users/{id}": "204 401 404 409 422 default",
		"User":               "id name",
		"UserInput":          "name",
		"UserPatch":          "name",
		"PageUser":           "items next_cursor",
	} {
		if got[name] != want {
			t.Errorf("%s has %q, want %q, in %v", name, got[name], want, got)
		}
	}
}
