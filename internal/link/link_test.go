package link_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero/internal/link"
)

func TestNext(t *testing.T) {
	for lines, want := range map[string]string{
		``:                       "",
		`</a>; rel="next"`:       "/a",
		`</a>;REL = Next`:        "/a",
		`</a>; rel="last next";`: "/a",
		`</p>; rel=prev , </a?x=1,2;3>; rel=next`:                                  "/a?x=1,2;3",
		"</p>; rel=prev\n</a>; rel=next":                                           "/a",
		`</p>; title="x\", </b>; rel=next"; rel=prev, </a>; crossorigin; rel=next`: "/a",
		`</p>; rel=prev; rel=next`:                                                 "",
		`</p>; rel="next-archive"`:                                                 "",
		`</p>; rel=next; anchor="/other"`:                                          "",
		`/a; rel=next`:                                                             "error",
		`</a>; rel="next`:                                                          "error",
	} {
		got, found, err := link.Next(http.Header{"Link": strings.Split(lines, "\n")})
		if found != (got != "") {
			t.Errorf("%s: got %q and %t", lines, got, found)
		}
		if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", lines, got, want)
		}
	}
}
