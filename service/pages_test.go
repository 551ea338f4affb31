package service_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero/service"
)

func pageWith(link string) http.HandlerFunc { return answer(200, "[1]", "Link", link) }

func TestPagesFollowsLinksWithinTheOrigin(t *testing.T) {
	t.Parallel()
	s := newServer(t, inTurn(
		pageWith("<?page=2>; rel=next"), redirect(302, "/v2/moved/"), pageWith("<more?key=k&page=3>; rel=next"), pageWith("</v1>; rel=first")))
	c := newClient(t, s.URL+"/v1?key=k", nil)
	var response service.Response
	var items []int
	for page, err := range service.Pages[[]int](t.Context(), c.Client, "/{kind}", service.Param("kind", "items"), service.Query("a", "1"), service.Header("X-A", "1"), service.Capture(&response)) {
		must(t, err)
		items = append(items, page...)
	}
	var targets []string
	for _, r := range s.requests() {
		targets = append(targets, r.Target+r.Header.Get("X-A"))
	}
	wantEqual(t, "the items and the last Link", fmt.Sprint(items, response.Header["Link"]), "[1 1 1] [</v1>; rel=first]")
	wantEqual(t, "the targets", strings.Join(targets, " "), "/v1/items?key=k&a=11 /v1/items?key=k&page=21 /v2/moved/1 /v2/moved/more?key=k&page=31")
}

func TestPagesEndsWithAnErrorOrWithItsLoop(t *testing.T) {
	t.Parallel()
	other := newServer(t, answer(200, "[1]"))
	for _, tc := range []struct {
		second http.HandlerFunc
		pages  int
		says   string
	}{
		{pageWith("</>; rel=next"), 2, "earlier one"},
		{inTurn(redirect(302, "/"), pageWith("</2>; rel=next")), 1, "earlier one"},
		{pageWith("<" + other.URL + ">; rel=next"), 2, "leaves the service's origin"},
		{pageWith("/3; rel=next"), 2, "does not parse"},
		{redirect(302, other.URL), 1, "leaves the service's origin"},
		{answer503, 1, "503"},
	} {
		c := newClient(t, newServer(t, inTurn(pageWith("</2>; rel=next"), tc.second)).URL, nil)
		var errs []error
		for _, err := range service.Pages[[]int](t.Context(), c.Client, "/") {
			errs = append(errs, err)
		}
		wantEqual(t, "the pages before "+tc.says, len(errs)-1, tc.pages)
		wantText(t, errs[len(errs)-1], tc.says)
	}
	other.wantCount(t, 0)

	s := newServer(t, pageWith("</2>; rel=next"))
	for _, err := range service.Pages[[]int](t.Context(), newClient(t, s.URL, nil).Client, "/") {
		must(t, err)
		break
	}
	s.wantCount(t, 1)
}

func TestAPathMayBeAWholeURLWithinTheBase(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c := newClient(t, s.URL+"/v1?key=k", nil)
	for rest, want := range map[string]string{
		"/v1": "/v1?key=k", "/v1/a%2Fb/?x={y}#z": "/v1/a%2Fb/?key=k&x=%7By%7D", "/v1//a?x=1&key=k": "/v1//a?x=1&key=k",
		"": "", "/v12": "", "/v1/../admin": "", "/v1/%2e%2e/admin": "", "@127.0.0.1:1/v1": "", "#/v1": "",
	} {
		if err := c.Get(t.Context(), s.URL+rest, nil); want == "" {
			wantText(t, err, "path")
		} else {
			must(t, err)
			wantEqual(t, rest, s.last(t).Target, want)
		}
	}
	s.wantCount(t, 3)
}
