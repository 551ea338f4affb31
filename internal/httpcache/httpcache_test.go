package httpcache_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero/internal/httpcache"
)

// entry has the header that headerOf makes. In a bubble, now is the start of 2000.
func entry(lines string) *httpcache.Entry {
	return httpcache.NewEntry(http.StatusOK, headerOf(lines), time.Now())
}

// headerOf reads lines that are separated by |. One with no name is a Cache-Control.
func headerOf(lines string) http.Header {
	header := http.Header{}
	for line := range strings.SplitSeq(lines, "|") {
		name, value, ok := strings.Cut(line, ": ")
		if !ok {
			name, value = "Cache-Control", line
		}
		header.Add(name, value)
	}
	return header
}

func TestForHowManySecondsAnEntryIsUsed(t *testing.T) {
	const minuteOn = "Expires: Sat, 01 Jan 2000 00:01:00 GMT"
	for _, tc := range []struct {
		response, request string
		fresh, onError    int
	}{
		{"max-age=60", "", 60, 0},
		{`private|MAX-AGE="60"`, "", 60, 0},
		{"max-age=60, max-age=5", "", 5, 0},
		{`x="a, max-age=60"`, "", 0, 0},
		{"s-maxage=60", "", 0, 0},
		{"max-age=-1|" + minuteOn, "", 0, 0},
		{"max-age=99999999999999999999", "max-stale", 100, 0},
		{"max-age=60|Age: 45", "", 15, 0},
		{"max-age=60|Date: Fri, 31 Dec 1999 23:59:40 GMT", "", 40, 0},
		{minuteOn, "", 60, 0},
		{minuteOn + "|Date: Sat, 01 Jan 2000 00:00:50 GMT", "", 10, 0},
		{minuteOn + "|max-age=5", "", 5, 0},
		{"Expires: 0", "", 0, 0},
		{"Expires: Saturday, 01-Jan-00 00:01:00 GMT", "", 60, 0},
		{"Expires: Sat Jan  1 00:01:00 2000", "", 60, 0},
		{"Expires: Saturday, 01-Jan-00 00:01:00 JST", "", 0, 0},
		{"Last-Modified: Mon, 01 Jan 1990 00:00:00 GMT", "", 0, 0},
		{`max-age=60, no-cache="X", stale-if-error=9`, "max-stale", 0, 0},
		{"max-age=60, stale-if-error=9", "", 60, 69},
		{"max-age=60, stale-if-error=9, must-revalidate", "max-stale", 60, 0},
		{"max-age=60, stale-if-error=9", "no-cache", 0, 0},
		{"max-age=60", "max-age=0", 0, 0},
		{"max-age=60", "max-age=9", 10, 0},
		{"max-age=60", "min-fresh=20", 40, 0},
		{"max-age=60", "max-stale=20", 80, 0},
		{"max-age=60", "min-fresh=20, max-stale", 40, 0},
		{"max-age=60", "stale-if-error=5", 60, 65},
	} {
		synctest.Test(t, func(t *testing.T) {
			e, fresh, onError := entry(tc.response), 0, 0
			var request httpcache.Directives
			request.Add(tc.request)
			for range 100 {
				if e.Satisfies(&request) {
					fresh++
				}
				if e.SatisfiesOnError(&request) {
					onError++
				}
				time.Sleep(time.Second)
			}
			if fresh != tc.fresh || onError != tc.onError {
				t.Errorf("%+v: got %d and %d", tc, fresh, onError)
			}
		})
	}
}

func TestWhatIsStored(t *testing.T) {
	for lines, want := range map[string]bool{
		"max-age=1": true, `Etag: "a"`: true, "max-age=1|Vary: Accept": true, "public": false, "max-age=1, no-store": false,
		"max-age=1|Vary: Accept, *": false, "max-age=1|Vary: x-correlation-id": false,
	} {
		if got := entry(lines).Storable(); got != want {
			t.Errorf("%s: got %t", lines, got)
		}
	}
}

func TestA304UpdatesOnlyTheVersionThatItNames(t *testing.T) {
	const monday, tuesday = "Last-Modified: Mon, 01 Jan 1990 00:00:00 GMT", "Last-Modified: Tue, 02 Jan 1990 00:00:00 GMT"
	for _, tc := range []struct {
		stored, notModified string
		updates             bool
	}{
		{`Etag: "a"`, `Etag: "a"`, true},
		{`Etag: "a"`, `Etag: "b"`, false},
		{`Etag: W/"a"`, `Etag: "a"`, true},
		{`Etag: "a"`, "max-age=1", true},
		{`Etag: "a"|` + monday, `Etag: "a"|` + tuesday, true},
		{monday, monday, true},
		{monday, "Last-Modified: Monday, 01-Jan-90 00:00:00 GMT", true},
		{monday, `Etag: "b"|` + monday, false}, // it may have changed within that second
		{tuesday, monday, false},               // a rollback
	} {
		e := entry(tc.stored)
		updated, ok := e.UpdatedHeader(headerOf(tc.notModified))
		if ok != tc.updates || ok && updated.Get("Etag") != e.Response.Header.Get("Etag") {
			t.Errorf("%+v: got %v, %t", tc, updated, ok)
		}
	}
}

func TestHeadersOfOneCallerConnectionOrProxyAreNotStored(t *testing.T) {
	e := entry("X-Kept: 1|Set-Cookie: a=1|Connection: x-hop|X-Hop: 1|Keep-Alive: 1|Proxy-Authenticate: 1|Proxy-Authentication-Info: 1|Proxy-Authorization: 1")
	if h := e.Response.Header; len(h) != 1 || h["X-Kept"] == nil {
		t.Errorf("got %v", h)
	}
}

func TestAFloodOfURLsStaysWithinTheSize(t *testing.T) {
	const size = 2 << 20
	heap := func() int {
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, store, popular := heap(), httpcache.NewStore(size), sha256.Sum256([]byte("/items/0"))
	for i := range 8_000 {
		url := fmt.Sprint("/items/", i)
		f, _ := store.Begin(url, sha256.Sum256([]byte(url)), nil, httpcache.Policy{}, true)
		store.End(f, httpcache.Result{Store: entry("max-age=60|Content-Type: application/json|Etag: 1")})
		if store.Get(popular) == nil {
			t.Fatal("the entry in use was dropped")
		}
	}
	if grown := heap() - before; grown > size || store.Bytes() > size || store.Bytes() < size*9/10 {
		t.Errorf("the heap grew by %d and the store counts %d, with a limit of %d", grown, store.Bytes(), size)
	}
}
