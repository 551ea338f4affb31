package middleware

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/zero/zero/internal/routing"
)

// methodVariants appends each method that a handler might take r to have.
// route may be nil.
func methodVariants(variants []string, r *http.Request, route *chi.Context) []string {
	forms := [...]string{r.Method, ""}
	if route != nil {
		forms[1] = route.RouteMethod
	}
	for _, method := range forms {
		for _, variant := range [...]string{method, strings.ToUpper(method)} {
			if variant == http.MethodHead {
				variant = http.MethodGet
			}
			variants = appendNew(variants, variant)
		}
	}
	return variants
}

// pathVariants appends each path that a handler might take r to have: as sent,
// as decoded, as middleware told the router to see it, and each of those
// cleaned. route may be nil.
func pathVariants(variants []string, r *http.Request, route *chi.Context) []string {
	forms := append(make([]string, 0, 8), cmp.Or(r.URL.Path, "/"))
	forms = appendDecodings(forms, r.URL.RawPath)
	if route != nil && route.RoutePath != "" {
		for _, routed := range routedPaths(route) {
			forms = appendDecodings(forms, routed)
		}
	}
	for _, name := range forms {
		variants = appendNew(variants, name)
		name = strings.ReplaceAll(name, `\`, "/") // as Windows reads it
		if !strings.HasPrefix(name, "/") {
			name = "/" + name
		}
		if !hasDotDotSegment(name) { // cleaning would hide it
			name = path.Clean(name)
		}
		variants = appendNew(variants, name)
	}
	return variants
}

// appendDecodings appends name as it is, decoded, and decoded but for its
// slashes, as a router that decodes each segment reads it.
func appendDecodings(forms []string, name string) []string {
	forms = appendNew(forms, name)
	slashesKept := strings.ReplaceAll(strings.ReplaceAll(name, "%2F", "%252F"), "%2f", "%252F")
	for _, encoded := range [...]string{name, slashesKept} {
		if decoded, err := url.PathUnescape(encoded); err == nil { // else it is decoded already, and holds a "%"
			forms = appendNew(forms, decoded)
		}
	}
	return forms
}

func hasDotDotSegment(name string) bool {
	return strings.Contains(name, "/../") || strings.HasSuffix(name, "/..")
}

func appendNew(list []string, item string) []string {
	if item == "" || slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// routedPaths rebuilds the whole path that chi is routing by. RoutePath alone
// will not do: below a mount, it is only the part that is left.
func routedPaths(route *chi.Context) []string {
	var matched, pattern string
	values := route.URLParams.Values
	for _, pattern = range route.RoutePatterns {
		var part string
		part, values = fillPattern(pattern, values)
		matched = strings.TrimSuffix(matched, "/") + part
	}
	// A mount empties its wildcard, and leaves what that matched in RoutePath.
	if pattern != "" && (!strings.HasSuffix(pattern, "/*") || !strings.HasSuffix(matched, "/")) {
		return []string{matched}
	}
	below := strings.TrimSuffix(matched, "/") + route.RoutePath
	if route.RoutePath != "/" && strings.HasSuffix(matched, route.RoutePath) {
		return []string{matched, below} // perhaps no mount, but a wildcard route that matched a directory
	}
	return []string{below}
}

// fillPattern puts values in the places of a chi pattern's parameters, and
// returns those left over.
func fillPattern(pattern string, values []string) (filled string, rest []string) {
	var text strings.Builder
	for part := range routing.Parts(pattern) {
		if part.IsParameter && len(values) > 0 {
			part.Text, values = values[0], values[1:]
		}
		text.WriteString(part.Text)
	}
	return text.String(), values
}
