package service

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/config"
	"github.com/zero/zero/internal/wire"
)

// No fuzz target opens a connection.

func fuzzedBase() *baseURL {
	u, _ := parseURL("https://localhost/v1?key=k")
	return new(newBaseURL(u))
}

// parseTarget checks that both transports would send target as it is.
func parseTarget(t *testing.T, target string) *url.URL {
	u, err := url.ParseRequestURI(target)
	if err != nil || u.Host != "" || u.RequestURI() != target || (&wire.Request{Method: http.MethodGet, Target: target}).Validate() != nil {
		t.Fatalf("target %q reads back as %v, %v", target, u, err)
	}
	return u
}

func FuzzAPathStaysUnderItsBase(f *testing.F) {
	for _, seed := range []string{"", "items/", "//other/", "/a/../b", "/%2e%2e/", `\..\`, "/{id}/{id...}?q={id}", "/.{id}", "/%2{id}", "/a#b?c#d", "/é %zz"} {
		f.Add(seed, ".")
		f.Add(seed, "e/..")
	}
	f.Fuzz(func(t *testing.T, template, value string) {
		var options []CallOption
		if strings.Contains(template, "{id") {
			options = append(options, Param("id", value))
		}
		target, err := fuzzedBase().target(template, options)
		if err != nil {
			return
		}
		u := parseTarget(t, target)
		if !strings.HasPrefix(path.Clean(strings.ReplaceAll(u.Path, `\`, "/"))+"/", "/v1/") || !strings.HasPrefix(u.RawQuery+"&", "key=k&") {
			t.Fatalf("%q and %q give %q", template, value, target)
		}
	})
}

func FuzzParamAndQueryValuesArriveWhole(f *testing.F) {
	for _, seed := range []string{"a/b", "a?b#c", "50%", "%2F", "é", "a+b c&d=e;f", "{id}", "\xff\r\n", "...", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		target, err := fuzzedBase().target("/{id}/{id...}?p={id}", []CallOption{Param("id", value), Query("q"+value, value)})
		if err != nil {
			if value != "" && !strings.Contains(value, ".") {
				t.Fatalf("%q is refused: %v", value, err)
			}
			return
		}
		u := parseTarget(t, target)
		segments := strings.Split(u.EscapedPath(), "/")
		first, _ := url.PathUnescape(segments[2])
		if query := u.Query(); first != value || u.Path != "/v1/"+value+"/"+value || len(segments) != 4+strings.Count(value, "/") ||
			len(query) != 3 || query.Get("p") != value || query.Get("q"+value) != value {
			t.Fatalf("%q gives %q", value, target)
		}
	})
}

func FuzzARedirectKeepsSecretsWithinTheOrigin(f *testing.F) {
	for _, seed := range []string{"/next", "//other", "https://LOCALHOST:443/x", "https://localhost:444", "https://localhost@other/", "http://localhost/", "https://:1/", "https:x", "/%zz", "?a b", "//localhost//x"} {
		f.Add(seed, uint8(7), false)
		f.Add(seed, uint8(2), true)
	}
	f.Fuzz(func(t *testing.T, location string, status uint8, read bool) {
		s, hops := &Client{base: *fuzzedBase()}, 0
		s.pipeline.origin = func(c *call) (response, error) {
			parseTarget(t, c.Target)
			if c.Origin != s.base.origin || !read && hops > 0 && c.Method != http.MethodPost && status%10 != 3 {
				t.Fatalf("%s to %v has the credentials", c.Method, c.Origin)
			}
			if hops++; hops > 1 {
				return attemptResults[0].play(c)
			}
			return response{Response: &http.Response{StatusCode: 300 + int(status%10), Header: http.Header{"Location": {location}}, Body: http.NoBody}}, nil
		}
		s.pipeline.crossOrigin = func(c *call) (response, error) {
			parseTarget(t, c.Target)
			if len(c.Header) != 2 || c.hasBody() || c.Method != http.MethodGet || c.Origin.Scheme != "https" || c.Origin.Hostname() == "" || c.Origin.User != nil {
				t.Fatalf("%q leads to %+v", location, c.Request)
			}
			return attemptResults[0].play(c)
		}
		c, err := s.newCall(t.Context(), either(read, http.MethodGet, http.MethodPost), "/x", []CallOption{Header("X-Own", "secret")})
		if err != nil {
			t.Fatal(err)
		}
		c.Body = []byte("secret")
		_, _ = s.follow(c) // the steps above check where it goes
	})
}

func FuzzASettingIsUsableOrRefusedByName(f *testing.F) {
	defaults, err := readSettings("api", "https://localhost", nil, &Host{Config: config.FromMap(nil)})
	if err != nil {
		f.Fatal(err)
	}
	for i := range defaults.entries {
		f.Add(uint8(i), []string{"0", "-1", "31622400000", "9223372036854775807", " dns ", "on", "/a/../b", "\x00"}[i%8], "https://u:p@localhost:1/v1?a")
	}
	f.Fuzz(func(t *testing.T, which uint8, value, base string) {
		const secret = "s3cr3t"
		key := defaults.entries[int(which)%len(defaults.entries)].Key
		for _, value := range []string{value, value + secret} {
			s, err := readSettings("api", base, nil, &Host{Config: config.FromMap(map[string]string{"SERVICE_API_" + key: value})})
			if err != nil {
				if text := err.Error(); strings.Contains(text, secret) || !strings.Contains(text, "SERVICE_API_") && !strings.Contains(text, "base URL") {
					t.Fatalf("%s=%q: %v", key, value, err)
				}
				continue
			}
			if slices.Min([]time.Duration{s.timeout, s.breaker.cooldown, s.rateLimit.window, s.retry.backoff(100) + 1}) <= 0 {
				t.Fatalf("%s=%q gives %+v", key, value, s)
			}
			target, err := s.base.target("/x", nil)
			if err != nil {
				t.Fatal(err)
			}
			parseTarget(t, target)
		}
	})
}
