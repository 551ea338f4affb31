package httpcache_test

import (
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
	"unsafe"
	"weak"

	"github.com/zero/zero/internal/httpcache"
)

func TestAnEntryDoesNotHoldTheHeadThatItCameFrom(t *testing.T) {
	head := "Cache-Control" + "max-age=9" + strings.Repeat("c", 4000)
	held := weak.Make(unsafe.StringData(head))
	entry := httpcache.NewEntry(http.StatusOK, http.Header{head[:13]: {head[13:22]}, "Set-Cookie": {head[22:]}}, time.Now())
	runtime.GC()
	if held.Value() != nil {
		t.Error("the entry holds memory that the store does not count")
	}
	if got := entry.Response.Header.Get("Cache-Control"); got != "max-age=9" {
		t.Errorf("got Cache-Control %q", got)
	}
}
