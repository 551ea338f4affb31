package crudtest

import (
	"encoding/base64"
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/zero/zero/internal/identity"
	"github.com/zero/zero/internal/sqltext"
)

var tests = map[string]func(*fixture){
	"create, read, update and delete":      testLifeOfARow,
	"protected columns are never written":  testProtectedColumns,
	"bad input is a 4xx, and is not kept":  testBadInput,
	"a client's text stays text":           testTextStaysText,
	"concurrent updates are checked":       testConcurrentUpdates,
	"pages":                                testPages,
	"rows belong to their owner":           testOwners,
	"a request with no owner is refused":   testNoOwner,
	"a forged cursor is refused":           testForgedCursors,
	"options apply to reads and to writes": testOptions,
}

// ownedLists have a UUID key and an integer key. A row of either takes labelled's body.
var ownedLists = []string{"/notes", "/mine"}

func labelled(label string) map[string]string { return map[string]string{"name": label, "text": label} }

func testLifeOfARow(f *fixture) {
	const created = `{"active":true,"due":"2030-01-02T01:04:05Z","high":10,"low":3,"name":"a","order":"first","state":"new"}`
	got := f.want(201, "POST", "/items", `{"name":"a","low":3,"order":"first","due":"2030-01-02T03:04:05+02:00"}`)
	f.wantItem(got, created)
	row, other := got.Header.Get("Location"), f.create("/items", `{"name":"other"}`)
	f.wantItem(f.want(200, "GET", row, nil), created)
	f.wantItem(f.want(200, "PATCH", row, `{}`), created)
	f.wantItem(f.want(200, "PATCH", row, `{"name":"a"}`), created)

	const updated = `{"active":false,"due":"2030-01-02T01:04:05Z","high":10,"low":3,"name":"a","state":"new"}`
	f.wantItem(f.want(200, "PATCH", row, `{"active":false,"order":null}`), updated)
	f.wantItem(f.want(200, "GET", row, nil), updated)

	f.want(204, "DELETE", row, nil)
	for _, missing := range []string{row, "/items/3000000000", "/items/-1", "/notes/" + uuid.NewString()} {
		f.wantEach(404, missing)
	}
	f.wantItem(f.want(200, "GET", other, nil), `{"active":true,"high":10,"low":1,"name":"other","state":"new"}`)
}

// wantEach checks the three routes of one row.
func (f *fixture) wantEach(status int, row string) {
	f.Helper()
	f.want(status, "GET", row, nil)
	f.want(status, "PATCH", row, labelled("changed"))
	f.want(status, "PATCH", row, `{}`)
	f.want(status, "DELETE", row, nil)
}

func testProtectedColumns(f *fixture) {
	const protected = `"id":987654,"state":"forged","Secret":"forged","secret":"forged","cost":1`
	const stored = "select concat(state, ' ', secret, ' ', cost, ' ', pin) from items where id <> 987654"
	row := f.create("/items", `{"name":"a","pin":"1234",`+protected+`}`)
	f.wantStored(stored, "new kept 7 1234")

	f.exec("update items set state = 'sold', secret = 'changed', cost = 8")
	f.wantItem(f.want(200, "PATCH", row, `{"name":"b",`+protected+`}`), `{"active":true,"high":10,"low":1,"name":"b","state":"sold"}`)
	f.wantStored(stored, "sold changed 8 1234")
	if list := f.want(200, "GET", "/items", nil).Body; strings.Contains(list, "changed") || strings.Contains(list, "cost") || strings.Contains(list, "pin") {
		f.Errorf("the list shows a hidden field: %s", list)
	}
}

func testBadInput(f *fixture) {
	f.create("/items", `{"name":"taken"}`)
	row := f.create("/items", `{"name":"a"}`)
	refused := map[string]int{
		`{"name":""}`: 422, `{"name":null}`: 422, `{"name":"taken"}`: 409, `{"name":`: 400,
		`{"name":"b","low":11}`:                          422, // by Validate
		`{"name":"b","low":-1}`:                          422, // by the table's check
		`{"name":"b","due":"9999-12-31T23:00:00-09:00"}`: 422,
	}
	if f.db.Dialect() != sqltext.SQLite { // which has no such limits
		refused[`{"name":"b","high":3000000000}`], refused[`{"name":"`+strings.Repeat("b", 51)+`"}`] = 422, 422
	}
	if f.db.Dialect() == sqltext.Postgres {
		refused[`{"name":"b\u0000"}`] = 422
	}
	for body, status := range refused {
		f.want(status, "POST", "/items", body)
		f.want(status, "PATCH", row, body)
	}
	f.want(422, "POST", "/items", `{"low":2}`)
	f.want(409, "POST", "/notes", `{"text":"a","item_id":987654}`)
	f.create("/notes", `{"text":"a","item_id":`+path.Base(row)+`}`)
	f.want(409, "DELETE", row, nil)
	f.wantPages("/items", "", "taken a")
}

func testTextStaysText(f *fixture) {
	const text = `'); delete from items; -- ? $1 " \`
	row := f.create("/items", map[string]string{"name": text, text: text})
	f.want(200, "PATCH", row, map[string]string{"order": text, "state = 'x', name": text})
	f.wantStored("select concat(name, state, "+sqltext.Rebind(f.db.Dialect(), `"order"`)+") from items", text+"new"+text)
	for _, list := range ownedLists {
		f.wantEach(422, list+"/"+url.PathEscape("1 or true"))
	}
}

// Each update is valid alone, but not after the other.
func testConcurrentUpdates(f *fixture) {
	var requests sync.WaitGroup
	for i := range 8 {
		row := f.create("/items", labelled(fmt.Sprint(i)))
		for _, patch := range []map[string]int{{"low": 8}, {"high": 3}} {
			requests.Go(func() { f.app.Call("PATCH", row, patch) })
		}
	}
	requests.Wait()
	f.wantStored("select count(*) from items where low = 8 and high = 10 or low = 1 and high = 3", "8")
}

func testPages(f *fixture) {
	for _, list := range ownedLists {
		if got := f.want(200, "GET", list, nil).Body; got != `{"data":{"items":[]}}` {
			f.Errorf("an empty list is %s", got)
		}
		rows := map[string]string{}
		for label := range strings.SplitSeq("abcde", "") {
			rows[label] = f.create(list, labelled(label))
		}
		f.wantPages(list, "", "a b", "c d", "e")

		_, cursor := f.page(list, 2, "")
		f.want(204, "DELETE", rows["b"], nil) // the row that the cursor names
		f.create(list, labelled("f"))
		f.wantPages(list, cursor, "c d", "e f")
		for _, limit := range []string{"0", "201", "x"} {
			f.want(422, "GET", list+"?limit="+limit, nil)
		}
	}
	f.wantPages("/items", "", "a c", "d e", "f")
}

func testOwners(ann *fixture) {
	others := []*fixture{
		ann.as(map[string]any{"sub": "bob"}),
		ann.as(map[string]any{"sub": "ANN"}),
		ann.as(map[string]any{"sub": "ann", "iss": "https://b.test"}),
		ann.as(map[string]any{"sub": nil, "client_id": "ann"}),
	}
	annID, bobID := identity.NewID("sub", "https://a.test", "ann"), identity.NewID("sub", "https://a.test", "bob")
	for _, list := range ownedLists {
		gift := labelled("a")
		gift["owner"] = bobID
		row := ann.create(list, gift)
		ann.want(200, "PATCH", row, gift)
		for i, other := range others {
			other.create(list, labelled(fmt.Sprint(i)))
			other.wantEach(404, row)
			other.wantPages(list, "", fmt.Sprint(i))
			ann.create(list, labelled(fmt.Sprint("a", i)))
		}
		ann.as(map[string]any{"sub": "ann", "jti": "another token"}).wantPages(list, "", "a a0", "a1 a2", "a3")
	}
	ann.wantStored("select owner from notes where text = 'a'", annID)
}

func testNoOwner(f *fixture) {
	row := f.create("/notes", labelled("a"))
	for list, status := range map[string]int{"/public-notes": 401, "/notes": 403} {
		nobody := f.as(map[string]any{"sub": nil})
		nobody.wantEach(status, list+"/"+path.Base(row))
		nobody.want(status, "GET", list, nil)
		if got := nobody.want(status, "POST", list, `{`); got.Header.Get("WWW-Authenticate") == "" {
			f.Errorf("the %d has no challenge", status)
		}
	}
	f.wantPages("/notes", "", "a")
}

func testForgedCursors(ann *fixture) {
	bob, cursors := ann.as(map[string]any{"sub": "bob"}), map[string]string{}
	for _, list := range ownedLists {
		ann.create(list, labelled("a"))
		last := ann.create(list, labelled("b"))
		_, cursor := ann.page(list, 1, "")
		cursors[list] = cursor
		bob.want(400, "GET", list+"?cursor="+cursor, nil)

		text, _ := base64.RawURLEncoding.DecodeString(cursor)
		withKey := func(key string) string {
			return base64.RawURLEncoding.EncodeToString([]byte("1." + key + string(text[strings.LastIndex(string(text), "."):])))
		}
		for _, forged := range []string{"x", "%00", "1", cursor[1:], cursor + "A", withKey(path.Base(last)), withKey("0 or true"), withKey("")} {
			ann.want(400, "GET", list+"?cursor="+forged, nil)
		}
	}
	ann.want(400, "GET", "/notes?cursor="+cursors["/mine"], nil)
	ann.want(400, "GET", "/items?cursor="+cursors["/mine"], nil)
}

func testOptions(f *fixture) {
	reader, writer := f.as(map[string]any{"scope": "items read"}), f.as(map[string]any{"scope": "items write"})
	row := writer.create("/scoped", labelled("a"))
	f.as(map[string]any{"scope": "read write"}).wantEach(403, row)
	for _, target := range []string{"/scoped", row} {
		reader.want(200, "GET", target, nil)
		writer.want(403, "GET", target, nil)
		writer.want(403, "HEAD", target, nil)
	}
	reader.want(403, "POST", "/scoped", labelled("b"))
	reader.want(403, "PATCH", row, labelled("b"))
	reader.want(403, "DELETE", row, nil)
	writer.want(200, "PATCH", row, labelled("b"))
	writer.want(204, "DELETE", row, nil)
}
