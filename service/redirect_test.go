package service_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/zero/zero/internal/certs/certtest"
	"github.com/zero/zero/service"
)

func redirect(status int, to string) http.HandlerFunc { return answer(status, "", "Location", to) }

func TestWhichRedirectsEachMethodFollows(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
			for _, status := range []int{300, 301, 302, 303, 304, 307, 308} {
				first := request{method: method}
				if method[0] == 'P' {
					first.body = post.body
				}
				var atOrigin, elsewhere string // the second request, if there is one
				switch {
				case status == 300 || status == 304:
				case method == "GET" || status == 303:
					atOrigin, elsewhere = "GET /next ", "GET /next "
				case status >= 307:
					atOrigin = method + " /next " + first.body
				}
				other := newServer(t, answerOK)
				for to, want := range map[string]string{"/next": atOrigin, other.URL + "/next": elsewhere} {
					s := newServer(t, inTurn(redirect(status, to), answerOK))
					got := send(t.Context(), newClient(t, s.URL, retrying()), first)
					var second string
					for _, r := range append(s.requests()[1:], other.requests()...) {
						if to != "/next" || r.Host == s.address() {
							second += r.Method + " " + r.Target + " " + r.Body
						}
					}
					wantEqual(t, fmt.Sprint("after ", method, " and ", status, " to ", to), second, want)
					if want == "" {
						got.wantStatus(t, status)
					} else {
						got.wantStatus(t, 200)
					}
				}
			}
		}
	})
}

func TestNothingOfTheCallFollowsARedirectElsewhere(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, auth := range []service.Option{service.WithBasicAuth("svc", marker), service.WithAPIKey(marker), oauthAt(newServer(t, issueTokens("3600")))} {
			for _, status := range []int{302, 307} {
				var origin *server
				otherPort := newServer(t, func(w http.ResponseWriter, r *http.Request) { redirect(status, origin.URL+"/back")(w, r) })
				origin = unstartedServer(t, func(w http.ResponseWriter, r *http.Request) {
					switch r.URL.Path {
					case "/start":
						redirect(status, "/hop?q="+marker)(w, r)
					case "/hop":
						redirect(status, "http://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1)+"/other-name")(w, r)
					case "/other-name":
						redirect(status, otherPort.URL)(w, r)
					default:
						answerOK(w, r)
					}
				})
				origin.Start()
				send(t.Context(), newClient(t, origin.URL, nil, auth), request{path: "/start", header: http.Header{"X-Own": {marker}, "Cookie": {marker}}}).wantStatus(t, 200)

				origin.wantCount(t, 4)
				hop := origin.requests()[1].Header
				if hop.Get("X-Own") != marker || hop.Get("Authorization")+hop.Get("X-Api-Key") == "" || hop.Get("Referer") != "" {
					t.Errorf("a redirect within the origin has the headers %v", hop)
				}
				for _, r := range append(origin.requests()[2:], otherPort.last(t)) {
					wantEqual(t, "the headers at "+r.Host+r.Target, fmt.Sprint(r.Header), "map[Accept-Encoding:[gzip] User-Agent:[zero]]")
				}
			}
		}
	})
}

func TestTenRedirectsAreFollowedAndNoMore(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, redirect(302, "/again"))
		wantText(t, send(t.Context(), newClient(t, s.URL, retrying()), request{}).err, "10 redirects")
		s.wantCount(t, 11)
	})
}

func TestARedirectToPlainHTTPOrToNoHostIsRefused(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		ca, plain := certtest.NewCA(t), newServer(t, answerOK)
		port := strings.TrimPrefix(plain.address(), "127.0.0.1")
		for _, to := range []string{plain.URL, "ftp://" + plain.address(), "https://" + port + "/"} {
			c := newClient(t, newTLSServer(t, ca, false, redirect(302, to)).URL, nil, service.WithCAFile(ca.File))
			wantText(t, send(t.Context(), c, request{}).err, "refused a redirect")
		}
		wantEqual(t, "connections", plain.conns.Load(), 0)
	})
}

func TestARedirectWithNoUsableLocationIsTheResponse(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for _, to := range []string{"", "/%zz?key=" + marker} {
			send(t.Context(), newClient(t, newServer(t, redirect(302, to)).URL, nil), request{}).wantStatus(t, 302)
		}
	})
}

func TestTheRulesHoldWhenAnSDKReplacesCheckRedirect(t *testing.T) {
	t.Parallel()
	other := newServer(t, answerOK)
	for status, to := range map[int]string{307: other.URL, 301: "/page"} {
		s := newServer(t, inTurn(redirect(status, to), answerOK))
		sdk := newClient(t, s.URL, nil).HTTPClient()
		sdk.CheckRedirect = nil
		wantText(t, outcomeOf(sdk.Post(s.URL, "application/json", strings.NewReader(post.body))).err, "refused a redirect")
		s.wantCount(t, 1)
	}
	other.wantCount(t, 0)
}

func TestHTTPClientJoinsABarePathButNotTheRedirectFromIt(t *testing.T) {
	t.Parallel()
	for to, want := range map[string]string{"/v1/next": "/v1/next", "/login": "/login", "next?a=1": "/v1/next?a=1"} {
		s := newServer(t, inTurn(redirect(307, to), answerOK))
		sdk := newClient(t, s.URL+"/v1", nil).HTTPClient()
		outcomeOf(sdk.Post("/items", "application/json", strings.NewReader(post.body))).wantStatus(t, 200)
		wantEqual(t, "the first target", s.requests()[0].Target, "/v1/items")
		wantEqual(t, "the second", s.last(t).Target+s.last(t).Body, want+post.body)
	}
}

func TestHTTPClientCallsOnlyItsService(t *testing.T) {
	t.Parallel()
	s, other := newServer(t, answerOK), newServer(t, answerOK)
	sdk := newClient(t, s.URL, nil, service.WithAPIKey(marker)).HTTPClient()
	for _, url := range []string{other.URL, "//" + other.address(), "https://" + s.address()} {
		wantText(t, outcomeOf(sdk.Get(url)).err, "calls only "+s.URL)
	}
	wantEqual(t, "connections", s.conns.Load()+other.conns.Load(), 0)
}

func TestAWriteThatWasAcceptedIsNeverReportedAsRefused(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s := newServer(t, answer(303, "", "Location", "/receipt"))
		got := send(t.Context(), newClient(t, s.URL, keys{"RATE_LIMIT": "1"}), request{method: "POST", body: "{}"})
		wantText(t, got.err, "the write was accepted", "rate limit")
		wantEqual(t, "it matches ErrRateLimited", errors.Is(got.err, service.ErrRateLimited), false)
	})
}

func TestARedirectFetchesWhatABrowserWould(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		for location, want := range map[string]string{
			"/a%2Fb/c d":              "/a%2Fb/c%20d",
			"http://HOST/a%2Fb/é?q=é": "/a%2Fb/%C3%A9?q=%C3%A9",
			"a%3Bb/{c}?x=a b#100%":    "/dir/a%3Bb/%7Bc%7D?x=a%20b",
			`..\a\b?c=\`:              "/a/b?c=%5C",
			"/a/b/%2E%2e/%2e/c":       "/a/c",
			"///HOST/a":               "/a",
			"/a\tb":                   "/ab",
		} {
			s := newServer(t, inTurn(func(w http.ResponseWriter, r *http.Request) {
				redirect(302, strings.Replace(location, "HOST", r.Host, 1))(w, r)
			}, answerOK))
			send(t.Context(), newClient(t, s.URL, nil), request{path: "/dir/start"}).wantStatus(t, 200)
			wantEqual(t, "the target after "+location, s.last(t).Target, want)
		}
	})
}

func TestAnEscapedSlashBesideASpaceSurvivesInEveryURL(t *testing.T) {
	eachEntryPoint(t, func(t *testing.T, send entryPoint) {
		s, issuer := newServer(t, answerOK), newServer(t, issueTokens("3600"))
		c := newClient(t, s.URL+"/a%2Fb c", nil, service.WithOAuth(issuer.URL+"/t%2Fu v", "svc", marker))
		send(t.Context(), c, request{path: "/d%2Fe f"}).wantStatus(t, 200)
		wantEqual(t, "the targets", s.last(t).Target+" "+issuer.last(t).Target, "/a%2Fb%20c/d%2Fe%20f /t%2Fu%20v")
	})
}
