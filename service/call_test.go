package service_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/zero/zero/internal/testport"
	"github.com/zero/zero/service"
)

func TestAParamIsOneSegmentEscapedOnce(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c := newClient(t, s.URL, nil)
	for value, want := range map[string]string{"a/b": "a%2Fb", "a?b": "a%3Fb", "a#b": "a%23b", "50%": "50%25", "é": "%C3%A9", "%2F": "%252F", "{id}": "%7Bid%7D", "a b": "a%20b"} {
		must(t, c.Get(t.Context(), "/users/{id}/x", nil, service.Param("id", value)))
		wantEqual(t, "the target", s.last(t).Target, "/users/"+want+"/x")
	}
	must(t, c.Get(t.Context(), "/files/{name...}?v={v}", nil, service.Param("name", "a b/c?d"), service.Param("v", "1&2"), service.Query("q r", "&="), service.Query("q r", "")))
	wantEqual(t, "the target", s.last(t).Target, "/files/a%20b/c%3Fd?v=1%262&q+r=%26%3D&q+r=")
}

func TestAPathJoinsItsBaseWithOneSlash(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	for _, tc := range [][3]string{
		{"/v1", "items/", "/v1/items/"}, {"/v1", "/items", "/v1/items"}, {"/v1", "items?x=1", "/v1/items?x=1"}, {"/v1", "", "/v1"},
		{"/v1/", "items/", "/v1/items/"}, {"/v1/", "/items", "/v1/items"}, {"/v1/", "items?x=1", "/v1/items?x=1"}, {"/v1/", "", "/v1/"},
		{"", "", "/"}, {"", "?x=1", "/?x=1"}, {"/v1?key=k", "items?x=1", "/v1/items?key=k&x=1"}, {"/a%2Fb", "c d/%2F", "/a%2Fb/c%20d/%2F"},
		{"", `/find?q={"a":1}`, "/find?q=%7B%22a%22:1%7D"}, {"", "/a\r\nb", "/a%0D%0Ab"},
	} {
		for _, send := range []entryPoint{viaVerbs, viaDo} {
			for _, body := range []string{"1", largeJSON} { // each takes its own transport
				send(t.Context(), newClient(t, s.URL+tc[0], nil), request{method: http.MethodPut, path: tc[1], body: body}).wantStatus(t, 200)
				wantEqual(t, tc[0]+" + "+tc[1], s.last(t).Target, tc[2])
			}
		}
	}
}

func TestNoPathLeavesTheRegisteredHost(t *testing.T) {
	t.Parallel()
	s, other := newServer(t, answerOK), newServer(t, answerOK)
	c := newClient(t, s.URL, nil)
	wantText(t, c.Get(t.Context(), other.URL+"/", nil), "whole URL")
	for _, path := range []string{"//" + other.address() + "/", "@" + other.address(), "HTTP://" + other.address(), `\\` + other.address()} {
		must(t, c.Get(t.Context(), path, nil))
		wantEqual(t, "the host", s.last(t).Host, s.address())
	}
	s.wantCount(t, 4)
	other.wantCount(t, 0)
}

type user struct {
	Name string `json:"name"`
}

func TestMistakesThatCompileFailBeforeAnythingIsSent(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c, ctx := newClient(t, s.URL+"/v1", nil), t.Context()
	query, id := service.Query("a", "b"), func(value string) service.CallOption { return service.Param("id", value) }
	for i, tc := range []struct {
		err  error
		says string
	}{
		{c.Get(ctx, "/", query), "where out belongs"},
		{c.Get(ctx, "/", []service.CallOption{query}), "where out belongs"},
		{c.Delete(ctx, "/", service.WithTimeout(time.Second)), "where out belongs"},
		{c.Post(ctx, "/", query, nil), "where the body belongs"},
		{c.Post(ctx, "/", service.Data(new(user)), nil), "where the body belongs"},
		{c.Get(ctx, "/", user{}), "must be a pointer"},
		{c.Get(ctx, "/", (*user)(nil)), "must be a pointer"},
		{c.Get(ctx, "/", map[string]any{}), "must be a pointer"},
		{c.Get(ctx, "/", service.Data(user{})), "must be a pointer"},
		{c.Get(ctx, "/", service.Data(nil)), "must be a pointer"},
		{c.Put(ctx, "/", []byte("{}"), nil), "use Do"},
		{c.Patch(ctx, "/", strings.NewReader("{}"), nil), "use Do"},
		{c.Post(ctx, "/", math.NaN(), nil), "encoding the body"},
		{c.Get(ctx, "/{id}", nil), "{id} in the path needs one"},
		{c.Get(ctx, "/{id}", nil, id("1"), id("2")), "has 2"},
		{c.Get(ctx, "/users", nil, id("1")), "has no {id}"},
		{c.Get(ctx, "/{id}", nil, id("")), "is empty"},
		{c.Get(ctx, "/{id}", nil, id("..")), `".." segment`},
		{c.Get(ctx, "/{id...}", nil, id("a/../../b")), `".." segment`},
		{c.Get(ctx, "/../admin", nil), `".." segment`},
		{c.Get(ctx, "/%2e%2E/admin", nil), `".." segment`},
		{c.Get(ctx, "/..;/admin", nil), `".." segment`},
		{c.Get(ctx, "/", nil, service.Header("X-A", marker+"\r\nX-B: 1")), "control character"},
		{c.Get(ctx, "/", nil, service.Header("X A", "1")), "header's name"},
		{c.Get(ctx, "/", nil, service.Timeout(0)), "must be positive"},
		{c.Get(nil, "/", nil), "context is nil"}, //nolint:staticcheck // the mistake under test
		{outcomeOf(c.Do(ctx, "GET /x", "/", nil)).err, "method"},
	} {
		wantText(t, tc.err, "service api", tc.says)
		wantNoMarker(t, tc.err)
		if _, blamed := errors.AsType[*service.Error](tc.err); blamed {
			t.Errorf("mistake %d is blamed on the service", i)
		}
	}
	wantEqual(t, "connections", s.conns.Load(), 0)
}

func TestHowEachKindOfBodyIsSent(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	c := newClient(t, s.URL, nil)
	for _, tc := range []struct {
		in                any
		body, contentType string
	}{
		{user{"Ada"}, `{"name":"Ada"}`, "application/json"},
		{"text", `"text"`, "application/json"},
		{json.RawMessage(`{ "a" : 1 }`), `{ "a" : 1 }`, "application/json"},
		{url.Values{"a": {"1 2"}}, "a=1+2", "application/x-www-form-urlencoded"},
		{nil, "", ""},
	} {
		must(t, c.Post(t.Context(), "/", tc.in, nil))
		wantEqual(t, "the body", s.last(t).Body, tc.body)
		wantEqual(t, "the type", s.last(t).Header.Get("Content-Type"), tc.contentType)
	}
	must(t, c.Patch(t.Context(), "/", user{}, nil, service.Header("content-type", "application/merge-patch+json")))
	wantEqual(t, "the caller's type", fmt.Sprint(s.last(t).Header["Content-Type"]), "[application/merge-patch+json]")
}

func TestNothingDecodesSilentlyToZeros(t *testing.T) {
	t.Parallel()
	type Data struct{ Name string }
	type embedsData struct{ Data }
	type holdsData struct {
		User user `json:"data"`
	}
	type inherits struct{ holdsData }
	type nests struct {
		holdsData `json:"inner"`
	}
	for _, tc := range []struct {
		body       string
		out        any
		unwrap     bool
		want, says string
	}{
		{body: `{"name":"Ada"}`, out: new(user), want: "&{Ada}"},
		{body: "\ufeff {\"name\":\"Ada\"}\n", out: new(user), want: "&{Ada}"},
		{body: `{"data":{"name":"Ada"}}`, out: new(user), unwrap: true, want: "&{Ada}"},
		{body: `{"data":{"name":"Ada"},"page":{"n":1}}`, out: new(user), unwrap: true, want: "&{Ada}"},
		{body: `{ "page":1, "data": [1,2] }`, out: new([]int), unwrap: true, want: "&[1 2]"},
		{body: `{"data":{"name":"Ada"}}`, out: new(holdsData), want: "&{{Ada}}"},
		{body: `{"data":{"name":"Ada"}}`, out: new(inherits), want: "&{{{Ada}}}"},
		{body: `{"data":{"name":"Ada"}}`, out: new(nests), says: "service.Data"},
		{body: `{"data":1}`, out: new(map[string]int), want: "&map[data:1]"},
		{body: `{"data":1,"name":"Ada"}`, out: new(user), want: "&{Ada}"},
		{body: `{"data":{"name":"Ada"}}`, out: new(user), says: "service.Data"},
		{body: `{ "data" : {"name":"Ada"} }`, out: new(*user), says: "service.Data"},
		{body: `{"data":{"name":"Ada"}}`, out: new(embedsData), says: "service.Data"},
		{body: `{"data":[{"name":"Ada"}]}`, out: new([]user), says: "service.Data"},
		{body: `{"name":"Ada"}`, out: new(user), unwrap: true, says: `no "data" member`},
		{body: `{"data":null}`, out: new(user), unwrap: true, says: "null"},
		{body: `{"data":{"name":"Ada"}} {}`, out: new(user), unwrap: true, says: "malformed"},
		{body: `null`, out: new(user), says: "null"},
		{body: " ", out: new(user), says: "empty"},
		{body: "", out: new(user), unwrap: true, says: "empty"},
		{body: `{"name":1}`, out: new(user), says: `field "name" must be a string`},
		{body: `{"name":"Ada"}x`, out: new(user), says: "malformed"},
		{body: "<html>" + marker, out: new(user), says: `200 response of content type "text/html"`},
	} {
		out := tc.out
		if tc.unwrap {
			out = service.Data(out)
		}
		err := newClient(t, newServer(t, answer(200, tc.body)).URL, nil).Get(t.Context(), "/", out)
		if tc.says == "" {
			must(t, err)
			wantEqual(t, tc.body, fmt.Sprint(tc.out), tc.want)
		} else {
			wantText(t, err, "service api", tc.says)
			wantNoMarker(t, err)
		}
	}
}

func TestA204LeavesOutUntouchedAndNilIgnoresTheBody(t *testing.T) {
	t.Parallel()
	c, out := newClient(t, newServer(t, inTurn(answer(200, "<html>"), answer(204, ""))).URL, nil), user{"before"}
	must(t, c.Get(t.Context(), "/", nil))
	must(t, c.Get(t.Context(), "/", &out))
	must(t, c.Get(t.Context(), "/", service.Data(&out)))
	wantEqual(t, "out", out.Name, "before")
}

func TestADecodedValueOutlivesLaterCalls(t *testing.T) {
	t.Parallel()
	c := newClient(t, newServer(t, inTurn(answer(200, `{"name":"Ada"}`), answer(200, `{"name":"Bob"}`), answer(400, "first"), answer(400, "other"))).URL, nil)
	var first user
	var raw json.RawMessage
	must(t, c.Get(t.Context(), "/", &first))
	must(t, c.Get(t.Context(), "/", &raw))
	refusal, _ := errors.AsType[*service.StatusError](c.Get(t.Context(), "/", nil))
	wantText(t, c.Get(t.Context(), "/", nil), "status 400")
	wantEqual(t, "what was kept", first.Name+string(raw)+string(refusal.Body), `Ada{"name":"Bob"}first`)
}

func TestAStatusErrorHoldsTheResponseButDoesNotPrintIt(t *testing.T) {
	t.Parallel()
	s := newServer(t, answer(429, marker+largeJSON, "Retry-After", "7", "X-Reason", marker))
	err := newClient(t, s.URL, nil).Get(t.Context(), "/users/1?key="+marker, nil)
	wantEqual(t, "the text", err.Error(), "service api: GET "+s.URL+"/users/1: status 429 Too Many Requests")
	refusal, _ := errors.AsType[*service.StatusError](err)
	wantEqual(t, "the body", string(refusal.Body), (marker + largeJSON)[:64<<10])
	wantEqual(t, "the header", refusal.Header.Get("X-Reason"), marker)
	wantEqual(t, "RetryAfter", refusal.RetryAfter, 7*time.Second)
	wantEqual(t, "matches ErrEntityNotFound", errors.Is(err, service.ErrEntityNotFound), false)
}

func TestTheCallersHeadersAndBodyAreLeftAlone(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, inTurn(answer503, answerOK))
		c := newClient(t, s.URL, retrying(), service.WithAPIKey("real"))
		header, raw := http.Header{"X-Api-Key": {"real"}, "X-Own": {"1", "2"}}, []byte(post.body)
		for range 2 {
			send(t.Context(), c, request{header: header}).wantStatus(t, 200)
			wantEqual(t, "the headers sent", fmt.Sprint(s.last(t).Header["X-Api-Key"], s.last(t).Header["X-Own"]), "[real] [1 2]")
			must(t, c.Put(t.Context(), "/", json.RawMessage(raw), nil))
			outcomeOf(c.Do(t.Context(), http.MethodPut, "/", bytes.NewReader(raw))).wantStatus(t, 200)
		}
		wantEqual(t, "the caller's own", fmt.Sprint(header)+string(raw), "map[X-Api-Key:[real] X-Own:[1 2]]"+post.body)
	})
}

type closeCounter struct {
	io.Reader
	closes atomic.Int64
}

func (c *closeCounter) Close() error {
	c.closes.Add(1)
	return nil
}

func TestARequestBodyIsClosedOnceHoweverTheCallEnds(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	closed, spent := newClient(t, s.URL, nil), newClient(t, s.URL, keys{"RATE_LIMIT": "1"})
	closed.Close()
	must(t, spent.Get(t.Context(), "/", nil))
	for name, c := range map[string]client{
		"sent": newClient(t, s.URL, nil), "closed": closed, "refused": spent,
		"unreachable": newClient(t, "http://"+testport.Address(t), retrying()),
	} {
		first, second := &closeCounter{Reader: oneShot("x")}, &closeCounter{Reader: oneShot("x")}
		outcomeOf(c.Do(t.Context(), http.MethodPost, "/", first))
		outcomeOf(c.HTTPClient().Post(c.url, "text/plain", second))
		waitUntil(t, name+": both are closed once", func() bool { return first.closes.Load() == 1 && second.closes.Load() == 1 })
	}
}

func TestABodyThatFailsIsNoFailureOfTheService(t *testing.T) {
	t.Parallel()
	c, broken := newClient(t, newServer(t, answerOK).URL, keys{"CB_FAILURE_THRESHOLD": "1"}), errors.New("disk failed")
	outcomeOf(c.Do(t.Context(), http.MethodPut, "/", io.MultiReader(oneShot("x"), iotest.ErrReader(broken)))).wantError(t, broken)
	c.wantBreaker(t, "closed", 0)
}

func TestAResponsesRequestHoldsNoCredential(t *testing.T) {
	t.Parallel()
	c := newClient(t, newServer(t, answerOK).URL, nil, service.WithAPIKey(marker))
	for _, get := range []func() (*http.Response, error){
		func() (*http.Response, error) { return c.Do(t.Context(), http.MethodGet, "/x", nil) },
		func() (*http.Response, error) { return c.HTTPClient().Get("/x") },
	} {
		response, err := get()
		must(t, err)
		wantEqual(t, "the URL", response.Request.URL.String(), c.url+"/x")
		wantNoMarker(t, response.Request.Header)
		must(t, response.Body.Close())
	}
}

func TestSlashesAloneAreNoValueForAParam(t *testing.T) {
	t.Parallel()
	s := newServer(t, answerOK)
	outcome{err: newClient(t, s.URL, nil).Delete(t.Context(), "/files/{name...}", nil, service.Param("name", "/"))}.wantError(t, service.ErrBadPath)
	s.wantCount(t, 0)
}
