package service

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/zero/zero/internal/redact"
)

// HTTPClient returns a client for generated and vendor SDKs. Its requests pass
// through every policy, and its responses are streams as in [Client.Do].
//
// A request must be for the service's scheme, host and port, or have only a
// path, which is joined to the base URL.
//
// Many SDKs insist on a credential, so the service's own replaces a placeholder.
// It is an error if that header holds the credential of the request being served.
func (s *Client) HTTPClient() *http.Client {
	return &http.Client{
		Transport: roundTripper(s.roundTrip),
		CheckRedirect: func(request *http.Request, _ []*http.Request) error {
			if !s.mayFollow(request) {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// roundTrip leaves redirects to the http.Client, since some SDKs want to see
// them. An SDK may replace CheckRedirect, so the rules are kept here too.
func (s *Client) roundTrip(request *http.Request) (*http.Response, error) {
	barePath := request.URL.Host == ""
	request, c, err := s.callFor(request)
	if err != nil {
		closeBody(request)
		return nil, s.usageError(request.Method, err)
	}
	if err := c.adoptBody(request); err != nil {
		return nil, s.usageError(c.Method, err)
	}
	defer c.closeUnreadBody()
	c.setURL(request.URL)
	if err := s.checkFollowed(c, request); err != nil {
		return nil, c.fail(err)
	}
	r, err := s.run(c)
	if err != nil {
		return nil, err
	}
	r.Request = request
	if r.StatusCode/100 == 3 {
		rewriteLocation(r.Response, barePath)
	}
	return r.Response, nil
}

// rewriteLocation makes the http.Client read a redirect as the verbs do. It would
// quote a Location that does not parse, query and all, and would resolve one
// against a bare path that it never saw joined to the base URL.
func rewriteLocation(resp *http.Response, barePath bool) {
	location := normalizeLocation(resp.Header.Get("Location"))
	to, err := resp.Request.URL.Parse(location)
	switch {
	case location == "" || err != nil:
		resp.Header.Del("Location")
	case barePath:
		resp.Header.Set("Location", to.String())
	default:
		resp.Header.Set("Location", location)
	}
}

// callFor also returns the request with an absolute URL.
func (s *Client) callFor(request *http.Request) (*http.Request, *call, error) {
	c, err := s.newBareCall(request.Context(), request.Method)
	if err != nil {
		return request, nil, err
	}
	c.Streamed = true
	if c.Method == "" {
		c.Method = http.MethodGet
	}
	c.addRequestHeaders(request)
	credentials := &s.pipeline.credentials
	for _, field := range c.Header {
		if credentials.replaces(field) && !credentials.forwarded && c.scope.IsInboundCredential(field.Value) {
			return request, nil, credentials.replacedError()
		}
	}
	c.addFixedHeaders()
	if request.Close {
		c.set("Connection", "close")
	}

	switch {
	case request.URL.Host == "" && request.URL.Scheme == "":
		if c.Target, err = s.base.target(requestURI(request.URL), nil); err != nil {
			return request, nil, err
		}
		request = request.WithContext(c.Context)
		request.URL = c.url()
	case request.Response == nil && !s.base.sameOrigin(request.URL):
		return request, nil, fmt.Errorf("the request is for %s, but this client calls only %s", redact.URL(request.URL.String()), s.base.redacted)
	}
	// After a hop that left the origin, another host chose this one.
	for earlier := request.Response; earlier != nil; earlier = earlier.Request.Response {
		c.crossOrigin = c.crossOrigin || !s.base.sameOrigin(earlier.Request.URL)
		c.writeAccepted = c.writeAccepted || cmp.Or(earlier.Request.Method, http.MethodGet) != c.Method
	}
	return request, c, nil
}

func (s *Client) mayFollow(request *http.Request) bool {
	previous := request.Response
	_, ok := s.redirectMethod(cmp.Or(previous.Request.Method, http.MethodGet), previous.StatusCode, request.URL)
	return ok
}

// checkFollowed applies the redirect rules to a request that a redirect led to.
func (s *Client) checkFollowed(c *call, request *http.Request) error {
	if request.Response == nil {
		return nil
	}
	if !s.mayFollow(request) {
		return errors.New("refused a redirect that would drop a write or send it elsewhere")
	}
	c.remove("Referer") // net/http made it from the last URL, query and all
	hops := 0
	for earlier := request.Response; earlier != nil; earlier = earlier.Request.Response {
		hops++
	}
	return checkRedirect(request.Response.Request.URL, request.URL, hops)
}
