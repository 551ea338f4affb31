package service

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/wire"
)

// A baseURL is where a service lives, taken apart once.
type baseURL struct {
	origin   *url.URL
	path     string // escaped, with no slash at its end
	slash    bool   // it had one
	query    string
	redacted string // for logs and errors
}

// parseURL's errors continue a sentence that names the URL, and do not quote it.
func parseURL(raw string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(raw))
	switch {
	case strings.TrimSpace(raw) == "":
		return nil, errors.New("is empty")
	case err != nil:
		return nil, errors.New("does not parse; special characters in a password must be percent-encoded")
	case u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must begin with http:// or https://")
	case u.Hostname() == "":
		return nil, errors.New("has no host")
	case !validPort(wire.Port(u)):
		return nil, errors.New("has a port outside 1 to 65535")
	case u.Fragment != "":
		return nil, errors.New("has a #fragment, which is never sent")
	}
	if u.Host, err = httpguts.PunycodeHostPort(u.Host); err != nil || !httpguts.ValidHostHeader(u.Host) {
		return nil, errors.New("has a host name that is not valid")
	}
	return u, nil
}

func validPort(text string) bool {
	port, err := strconv.ParseUint(text, 10, 16)
	return err == nil && port > 0
}

func newBaseURL(u *url.URL) baseURL {
	return baseURL{
		origin:   originOf(u),
		path:     strings.TrimRight(escapedPath(u), "/"),
		slash:    strings.HasSuffix(u.Path, "/"),
		query:    escapeInvalid(u.RawQuery),
		redacted: redact.URL(u.String()),
	}
}

// escapedPath keeps the escapes that u was written with. EscapedPath alone drops
// them all, %2F included, if any character is left to escape.
func escapedPath(u *url.URL) string {
	escaped := url.URL{Path: u.Path, RawPath: escapeInvalid(u.RawPath)}
	return escaped.EscapedPath()
}

// requestURI is u's path and query, valid for a request line.
func requestURI(u *url.URL) string {
	escaped := *u
	escaped.RawPath = escapedPath(u)
	return escapeInvalid(escaped.RequestURI())
}

func originOf(u *url.URL) *url.URL { return &url.URL{Scheme: u.Scheme, Host: u.Host} }

// sameOrigin reports whether u has the base URL's scheme, host and port.
func (b *baseURL) sameOrigin(u *url.URL) bool {
	return u.Scheme == b.origin.Scheme &&
		(u.Host == b.origin.Host || strings.EqualFold(u.Hostname(), b.origin.Hostname()) && wire.Port(u) == wire.Port(b.origin))
}

// target joins a caller's path, parameters and query to the base.
func (b *baseURL) target(template string, options []CallOption) (string, error) {
	template, whole, err := b.trimBase(template)
	if err != nil {
		return "", err
	}
	path, query, _ := strings.Cut(template, "?")
	// Braces in a URL that a service gave are its own.
	filler := paramFiller{options: options, literal: whole && !slices.ContainsFunc(options, CallOption.isParam)}
	path, query = filler.fill(path, url.PathEscape), filler.fill(query, url.QueryEscape)
	if err := filler.finish(); err != nil {
		return "", err
	}
	if hasDotSegment(path) {
		return "", fmt.Errorf(`%w: it has a "." or ".." segment`, ErrBadPath)
	}

	baseQuery := b.query
	switch {
	case whole && b.path+path != "":
	case path == "" && b.path != "" && !b.slash:
	case !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//"):
		path = "/" + strings.TrimLeft(path, "/")
	}
	if whole {
		baseQuery = b.queryMissingFrom(query)
	}
	if query = joinQuery(baseQuery, query, options); query == "" {
		return b.path + path, nil
	}
	return b.path + path + "?" + query, nil
}

// trimBase returns what follows the base URL in a whole URL, and any other template as it is.
func (b *baseURL) trimBase(template string) (rest string, whole bool, err error) {
	if !strings.HasPrefix(template, "http://") && !strings.HasPrefix(template, "https://") {
		return template, false, nil
	}
	template, _, _ = strings.Cut(template, "#")
	start := strings.Index(template, "//") + len("//")
	end := start + strings.IndexAny(template[start:]+"/", "/?")
	origin, err := parseURL(template[:end])
	rest, within := strings.CutPrefix(template[end:], b.path)
	if err != nil || origin.User != nil || !b.sameOrigin(origin) || !within || rest != "" && rest[0] != '/' && rest[0] != '?' {
		return "", true, errors.New("the path is a whole URL that is not within the service's base URL")
	}
	return rest, true, nil
}

// queryMissingFrom returns the parameters of the base URL that a service did not repeat in its own query.
func (b *baseURL) queryMissingFrom(own string) string {
	given, _ := url.ParseQuery(own) // what does not parse is not the base URL's
	return strings.Join(slices.DeleteFunc(strings.Split(b.query, "&"), func(pair string) bool {
		escaped, _, _ := strings.Cut(pair, "=")
		name, _ := url.QueryUnescape(escaped)
		return given.Has(name)
	}), "&")
}

// withOwnQuery adds the base URL's query to a target that the service gave.
func (b *baseURL) withOwnQuery(target string) string {
	path, query, _ := strings.Cut(target, "?")
	if missing := b.queryMissingFrom(query); missing != "" {
		return path + "?" + joinQuery(missing, query, nil)
	}
	return target
}

// shownTemplate returns a template's path below the base, with its braces.
func (b *baseURL) shownTemplate(template string) string {
	template, _, _ = b.trimBase(template) // target reports the error
	path, _, _ := strings.Cut(template, "?")
	return "/" + strings.TrimLeft(path, "/")
}

// secretParams remembers the answer for each of a program's few Param names.
var secretParams sync.Map

func isSecretParam(name string) bool {
	if secret, ok := secretParams.Load(name); ok {
		return secret.(bool)
	}
	secret := redact.HasSecretParam("{" + name + "}")
	secretParams.Store(strings.Clone(name), secret)
	return secret
}

func (o CallOption) isParam() bool { return o.kind == paramOption }

func joinQuery(base, own string, options []CallOption) string {
	parts := append(make([]string, 0, 8), base, own)
	for _, option := range options {
		if option.kind == queryOption {
			parts = append(parts, url.QueryEscape(option.name)+"="+url.QueryEscape(option.value))
		}
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "&")
}

// hasDotSegment looks for dot segments as the laxest server would: after decoding,
// with backslashes as slashes, and ignoring what follows a semicolon.
func hasDotSegment(escaped string) bool {
	path, _ := url.PathUnescape(escaped) // escapeInvalid left no bad escape
	if !strings.Contains(path, ".") {
		return false
	}
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment, _, _ = strings.Cut(segment, ";"); segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

// A paramFiller puts Param values in the place of {name} and {name...}.
type paramFiller struct {
	options []CallOption
	literal bool // the template has no placeholders
	used    []string
	err     error
}

func (f *paramFiller) fill(template string, escape func(string) string) string {
	if f.literal || !strings.Contains(template, "{") {
		return escapeInvalid(template)
	}
	var filled strings.Builder
	for {
		before, rest, _ := strings.Cut(template, "{")
		placeholder, after, closed := strings.Cut(rest, "}")
		if !closed {
			return filled.String() + escapeInvalid(template)
		}
		if name, keepSlashes := strings.CutSuffix(placeholder, "..."); !httpguts.ValidHeaderFieldName(name) {
			filled.WriteString(escapeInvalid(before + "{" + placeholder + "}")) // such as JSON in a query
		} else if value := escape(f.value(name, keepSlashes)); keepSlashes {
			filled.WriteString(escapeInvalid(before) + strings.ReplaceAll(value, "%2F", "/"))
		} else {
			filled.WriteString(escapeInvalid(before) + value)
		}
		template = after
	}
}

func (f *paramFiller) value(name string, keepSlashes bool) (value string) {
	f.used = append(f.used, name)
	given := 0
	for _, option := range f.options {
		if option.kind == paramOption && option.name == name {
			value = option.value
			given++
		}
	}
	switch {
	case given != 1:
		f.err = fmt.Errorf("{%s} in the path needs one service.Param, and has %d", name, given)
	case value == "", keepSlashes && strings.Trim(value, "/") == "": // it would name the whole collection
		f.err = fmt.Errorf("%w: service.Param %q is empty", ErrBadPath, name)
	}
	return value
}

func (f *paramFiller) finish() error {
	for _, option := range f.options {
		if f.err == nil && option.kind == paramOption && !slices.Contains(f.used, option.name) {
			return fmt.Errorf("service.Param %q has no {%s} in the path", option.name, option.name)
		}
	}
	return f.err
}

// escapeInvalid percent-encodes what is not allowed in a URL, and leaves escapes
// that are already there.
func escapeInvalid(text string) string {
	var escaped []byte
	for i := range len(text) {
		if mustEscape(text, i) {
			if escaped == nil {
				escaped = append(make([]byte, 0, len(text)+16), text[:i]...)
			}
			escaped = fmt.Appendf(escaped, "%%%02X", text[i])
		} else if escaped != nil {
			escaped = append(escaped, text[i])
		}
	}
	if escaped == nil {
		return text
	}
	return string(escaped)
}

func mustEscape(text string, i int) bool {
	switch text[i] {
	case '"', '#', '<', '>', '\\', '^', '`', '{', '|', '}':
		return true
	case '%':
		_, err := url.PathUnescape(text[i:min(i+3, len(text))])
		return err != nil
	}
	return text[i] <= ' ' || text[i] > '~'
}
