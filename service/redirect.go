package service

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

const maxRedirects = 10

// follow runs a call and each redirect that it may follow.
func (s *Client) follow(c *call) (response, error) {
	for hops := 1; ; hops++ {
		r, err := s.run(c)
		if err != nil || r.StatusCode/100 != 3 {
			return r, err
		}
		to, ok := c.resolve(r.Header.Get("Location"))
		if !ok {
			return r, nil
		}
		method, ok := s.redirectMethod(c.Method, r.StatusCode, to)
		keepsBody := r.StatusCode == http.StatusTemporaryRedirect || r.StatusCode == http.StatusPermanentRedirect
		if !ok || keepsBody && !c.canResend() {
			return r, nil
		}
		r.discard()
		if err := checkRedirect(c.url(), to, hops); err != nil {
			return response{}, c.fail(err)
		}
		if c.originOnly && !s.base.sameOrigin(to) {
			return response{}, c.fail(errors.New("refused a redirect of a page that leaves the service's origin"))
		}
		if !keepsBody {
			c.dropBody()
		}
		c.Method, c.writeAccepted, c.attempts = method, c.writeAccepted || method != c.Method, 0
		c.setURL(to)
	}
}

// resolve returns the URL that a reference in the call's response names.
func (c *call) resolve(reference string) (to *url.URL, ok bool) {
	if reference = normalizeLocation(reference); reference == "" {
		return nil, false
	}
	to, err := c.url().Parse(reference)
	return to, err == nil
}

// extraSlashes matches more than two slashes before a host.
var extraSlashes = regexp.MustCompile(`^((?i:https?:)?//)/+`)

// normalizeLocation rewrites a Location so that net/url resolves it as a browser
// does (https://url.spec.whatwg.org/#concept-basic-url-parser). Above all, one
// character that needs escaping makes net/url escape the whole path anew, which
// turns %2F into a slash. It returns "" for a Location that does not parse.
func normalizeLocation(location string) string {
	location, fragment, hasFragment := strings.Cut(strings.ReplaceAll(location, "\t", ""), "#")
	path, _, _ := strings.Cut(location, "?")
	query := location[len(path):]
	path = extraSlashes.ReplaceAllString(strings.ReplaceAll(path, `\`, "/"), "$1")
	if _, err := url.Parse(path); err != nil {
		return ""
	}
	segments := strings.Split(escapeInvalid(path), "/")
	for i, segment := range segments {
		if dots, _ := url.PathUnescape(segment); dots == "." || dots == ".." {
			segments[i] = dots
		}
	}
	location = strings.Join(segments, "/") + query
	if hasFragment {
		location += "#" + escapeInvalid(fragment)
	}
	return location
}

// redirectMethod returns the method with which a redirect is followed, if it
// is. A write that silently became a GET would report a false success.
func (s *Client) redirectMethod(method string, status int, to *url.URL) (next string, ok bool) {
	reads := method == http.MethodGet || method == http.MethodHead
	switch status {
	case http.StatusMovedPermanently, http.StatusFound:
		return method, reads
	case http.StatusSeeOther:
		if reads {
			return method, true
		}
		return http.MethodGet, true
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return method, reads || s.base.sameOrigin(to)
	}
	return "", false
}

func checkRedirect(from, to *url.URL, hops int) error {
	switch {
	case hops > maxRedirects:
		return fmt.Errorf("stopped after %d redirects", maxRedirects)
	case to.Scheme != "https" && to.Scheme != "http" || to.Hostname() == "":
		return errors.New("refused a redirect to a URL that is not http or https, or has no host")
	case from.Scheme == "https" && to.Scheme == "http":
		return errors.New("refused a redirect from https to http")
	}
	return nil
}

// setURL points the call at to. Once it has left the registered origin it has no
// headers or body, even on coming back, because another host chose the URL.
func (c *call) setURL(to *url.URL) {
	c.Target = requestURI(to)
	if c.crossOrigin = c.crossOrigin || !c.client.base.sameOrigin(to); c.crossOrigin {
		c.dropBody()
		c.Origin, c.Header, c.endpoint = originOf(to), c.Header[:0], nil
	}
}
