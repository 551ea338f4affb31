// Package crudtest is the contract that crud keeps on every database.
package crudtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/zero/zero"
	"github.com/zero/zero/crud"
	"github.com/zero/zero/internal/sqltest"
	"github.com/zero/zero/internal/sqltext"
	"github.com/zero/zero/sqldb"
	"github.com/zero/zero/zerotest"
)

type item struct {
	ID     int        `json:"id" readOnly:"true"`
	Name   string     `json:"name" minLength:"1"`
	Low    int        `json:"low" default:"1"`
	High   int        `json:"high" default:"10"`
	Order  *string    `json:"order,omitempty"` // a reserved word
	Due    *time.Time `json:"due,omitempty"`
	Active bool       `json:"active" default:"true"`
	PIN    string     `json:"pin" writeOnly:"true" default:"0000"`
	State  string     `json:"state" readOnly:"true"`
	Secret string     `json:"-"`
	Cost   int        `json:"cost" hidden:"true"`
}

func (i item) Validate() error {
	if i.Low > i.High {
		return errors.New("low is above high")
	}
	return nil
}

type note struct {
	Ref    uuid.UUID `json:"ref" readOnly:"true" db:",key"`
	Text   string    `json:"text"`
	ItemID *int      `json:"item_id,omitempty"`
	Owner  string    `json:"owner" readOnly:"true"`
}

// An ownedItem has an integer key, and no field for its owner.
type ownedItem struct {
	ID   uint32 `json:"id" readOnly:"true"`
	Name string `json:"name"`
}

const tables = `create table items (id %[1]s, name varchar(50) not null unique, low integer not null default 0 check (low >= 0),
	high integer not null default 0, "order" varchar(50), due %[2]s, active boolean not null default false, pin varchar(10) not null default '',
	state varchar(10) not null default 'new', secret varchar(10) not null default 'kept', cost integer not null default 7, owner char(64));
create table notes (ref %[3]s primary key, text varchar(50) not null, item_id integer, owner char(64) not null, foreign key (item_id) references items (id) on delete restrict);`

var migrations = sqltest.Files(
	"migrations/sqlite/001_tables.sql", fmt.Sprintf(tables, "integer primary key autoincrement", "datetime", "text"),
	"migrations/postgres/001_tables.sql", fmt.Sprintf(tables, "integer generated always as identity primary key", "timestamptz", "uuid"),
	"migrations/mysql/001_tables.sql", sqltext.Rebind(sqltext.MySQL, fmt.Sprintf(tables, "integer auto_increment primary key", "datetime(6)", "char(36)")),
)

// Run checks the whole contract, in the empty database that settings name.
func Run(t *testing.T, driver sqldb.Option, settings map[string]string) {
	issuer := zerotest.NewIssuer(t)
	settings = issuer.Settings(maps.Clone(settings))
	settings["OAUTH_ISSUER"] = "https://a.test,https://b.test"
	open := func(t *testing.T) *fixture {
		f := &fixture{T: t, app: zerotest.NewApp(t, settings), issuer: issuer}
		var err error
		if f.db, err = sqldb.Open(f.app.App, driver, sqldb.Migrations(migrations)); err != nil {
			t.Fatal(err)
		}
		return f
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := open(t)
			crud.Add[item](f.app, f.db, "/items", "items", zero.Public())
			crud.Add[note](f.app, f.db, "/notes", "notes", crud.OwnedBy("owner"))
			crud.Add[ownedItem](f.app.Group("/mine").With(crud.OwnedBy("owner")), f.db, "/", "items")
			crud.Add[note](f.app, f.db, "/public-notes", "notes", crud.OwnedBy("owner"), zero.Public())
			crud.Add[item](f.app, f.db, "/scoped", "items", zero.Scopes("items"), crud.Reads(zero.Scopes("read")), crud.Writes(zero.Scopes("write")))
			f.app.Start()
			f.exec("delete from notes")
			f.exec("delete from items")
			test(f.as(map[string]any{"sub": "ann"}))
		})
	}
	t.Run("a missing column stops start-up", func(t *testing.T) {
		f := open(t)
		crud.Add[ownedItem](f.app, f.db, "/items", "items", crud.OwnedBy("onwer"))
		if err := f.app.App.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "onwer") {
			t.Errorf("got the error %v, want one that names the column", err)
		}
	})
}

// A fixture is one caller of an app.
type fixture struct {
	*testing.T
	app    *zerotest.App
	db     *sqldb.DB
	issuer *zerotest.Issuer
	token  string
}

func (f *fixture) as(claims map[string]any) *fixture {
	all := map[string]any{"iss": "https://a.test"}
	maps.Copy(all, claims)
	other := *f
	other.token = f.issuer.Token(all)
	return &other
}

func (f *fixture) exec(statement string) {
	f.Helper()
	if _, err := f.db.ExecContext(f.Context(), statement); err != nil {
		f.Fatal(err)
	}
}

// wantStored checks a query's only value.
func (f *fixture) wantStored(query, want string) {
	f.Helper()
	if got, err := sqldb.One[string](f.Context(), f.db, query); err != nil || got != want {
		f.Errorf("%s gave %q, %v; want %q", query, got, err, want)
	}
}

func (f *fixture) want(status int, method, target string, body any) *zerotest.Result {
	f.Helper()
	got := f.app.Call(method, target, body, zerotest.Bearer(f.token), zerotest.Header("Content-Type", "application/json"))
	if got.Status != status {
		f.Errorf("%s %s %v gave %d %s, want %d", method, target, body, got.Status, got.Body, status)
	}
	return got
}

// create returns the path of the new row.
func (f *fixture) create(path string, body any) string {
	f.Helper()
	return f.want(201, "POST", path, body).Header.Get("Location")
}

// wantItem checks all of an item but its key.
func (f *fixture) wantItem(got *zerotest.Result, want string) {
	f.Helper()
	var members map[string]json.RawMessage
	got.Data(&members)
	delete(members, "id")
	if text, _ := json.Marshal(members); string(text) != want {
		f.Errorf("got  %s\nwant %s", text, want)
	}
}

// page returns the names or texts of a page's rows.
func (f *fixture) page(path string, limit int, cursor string) (labels []string, next string) {
	f.Helper()
	var page struct {
		Items      []struct{ Name, Text string }
		NextCursor string `json:"next_cursor"`
	}
	f.want(200, "GET", fmt.Sprintf("%s?limit=%d&cursor=%s", path, limit, url.QueryEscape(cursor)), nil).Data(&page)
	for _, row := range page.Items {
		labels = append(labels, row.Name+row.Text)
	}
	return labels, page.NextCursor
}

// wantPages follows the cursors through pages of two rows, each given as "a b".
func (f *fixture) wantPages(path, cursor string, want ...string) {
	f.Helper()
	var got []string
	for more := true; more && len(got) <= len(want); more = cursor != "" {
		var labels []string
		labels, cursor = f.page(path, 2, cursor)
		got = append(got, strings.Join(labels, " "))
	}
	if !slices.Equal(got, want) {
		f.Errorf("%s has the pages %q, want %q", path, got, want)
	}
}
