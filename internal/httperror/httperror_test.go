package httperror_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/zero/zero/internal/httperror"
)

func TestAMessageStaysText(t *testing.T) {
	for message, want := range map[string]string{"": "bad gateway", "\",\"x\":\"<b>\n": "\",\"x\":\"<b>\n", "\xff": "\uFFFD"} {
		w := httptest.NewRecorder()
		httperror.Write(w, httptest.NewRequest(http.MethodGet, "/", nil), http.StatusBadGateway, message)
		var got map[string]string
		if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil || w.Code != http.StatusBadGateway || len(got) != 1 || got["error"] != want {
			t.Errorf("%q: got %d %s", message, w.Code, w.Body)
		}
	}
}

func TestOnlyTheHandlersOwnContentHeadersAreDropped(t *testing.T) {
	w := httptest.NewRecorder()
	w.Header().Set("Cache-Control", "no-store")
	before := httperror.Save(w.Header())
	for _, name := range []string{"Allow", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Length", "Content-Type", "ETag", "Expires", "Last-Modified"} {
		w.Header().Set(name, "planned")
	}
	before.Restore(w.Header())
	httperror.Write(w, httptest.NewRequest(http.MethodGet, "/", nil), http.StatusMethodNotAllowed, "")
	want := http.Header{"Cache-Control": {"no-store"}, "Allow": {"planned"}, "Content-Type": {"application/json"}, "X-Content-Type-Options": {"nosniff"}}
	if got := w.Result().Header; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRetryAfterRoundsUpToAtLeastASecond(t *testing.T) {
	for wait, want := range map[time.Duration]string{-time.Hour: "1", 0: "1", time.Second: "1", time.Second + 1: "2", time.Minute: "60"} {
		w := httptest.NewRecorder()
		httperror.SetRetryAfter(w, wait)
		if got := w.Header().Get("Retry-After"); got != want {
			t.Errorf("%v: got %s, want %s", wait, got, want)
		}
	}
}
