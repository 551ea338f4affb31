package zero

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"
)

// anyMethod stands for a mount's methods.
const anyMethod = "*"

// A routeTable is chi's tree, with what chi does not keep: which route a
// pattern is, and whether it is taken.
type routeTable struct {
	mux       *chi.Mux
	byPattern map[routeKey]*route
	shapes    map[string][]string // the methods of each pattern, its parameters' names aside
	hasPublic bool

	use       []func(http.Handler) http.Handler
	handler   func() http.Handler // built when the app starts or first serves, as Use is then over
	probes    map[string]*route
	metrics   *route // nil if it has a port of its own
	unmatched *route
}

type routeKey struct{ method, pattern string }

func (t *routeTable) add(method, pattern string, rt *route) {
	if t.probes[pattern] != nil || t.metrics != nil && pattern == t.metrics.pattern {
		panic("zero: " + pattern + " is served by zero itself")
	}
	t.claim(method, pattern, rt)
	t.mux.Method(method, pattern, rt)
}

func (t *routeTable) mount(prefix string, rt *route) {
	for _, pattern := range []string{prefix, prefix + "/", prefix + "/*"} {
		if prefix != "" || pattern == "/*" { // at the root, chi adds only the last
			t.claim(anyMethod, pattern, rt)
		}
	}
	t.mux.Mount(cmp.Or(prefix, "/"), rt)
}

func (t *routeTable) claim(method, pattern string, rt *route) {
	shape := shapeOf(pattern)
	taken := t.shapes[shape]
	if slices.Contains(taken, method) || slices.Contains(taken, anyMethod) || method == anyMethod && len(taken) > 0 {
		panic("zero: " + method + " " + pattern + " is already a route")
	}
	t.shapes[shape], t.byPattern[routeKey{method, pattern}] = append(taken, method), rt
	t.hasPublic = t.hasPublic || rt.public
}

// shapeOf turns /users/{id:[0-9]{4}} into /users/{:[0-9]{4}}.
func shapeOf(pattern string) string {
	pattern = strings.NewReplacer(":^", ":", "$}", "}").Replace(pattern) // chi adds these anchors itself
	depth, inName := 0, false
	return strings.Map(func(r rune) rune {
		switch r {
		case '{':
			depth++
			inName = depth == 1
		case '}':
			depth--
			inName = false
		case ':':
			inName = false
		default:
			if inName {
				return -1
			}
		}
		return r
	}, pattern)
}

// find returns the route that method and path would reach, or nil.
func (t *routeTable) find(method, path string) *route {
	pattern := t.mux.Find(chi.NewRouteContext(), method, path)
	return cmp.Or(t.byPattern[routeKey{method, pattern}], t.byPattern[routeKey{anyMethod, pattern}])
}

// allowed lists the methods that path has a route for.
func (t *routeTable) allowed(path string) []string {
	methods := []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	return slices.DeleteFunc(methods, func(method string) bool { return t.find(method, path) == nil })
}

// A destination is the method and path that a request is routed by.
type destination struct {
	method, path string
	// escaped means that path still has %2F for a slash within a segment, and %25 for %.
	escaped bool
}

// destinationOf decodes the path as far as routing allows. Left alone, chi
// would match a path that has any unusual escape without decoding the others.
func destinationOf(r *http.Request, routing *chi.Context) destination {
	d := destination{method: cmp.Or(routing.RouteMethod, r.Method), path: cmp.Or(routing.RoutePath, r.URL.RawPath, r.URL.Path, "/")}
	// Middleware that sets RoutePath may have started from either form of the path.
	if r.URL.RawPath == "" || strings.HasPrefix(r.URL.Path, d.path) {
		return d
	}
	segments := strings.Split(d.path, "/")
	for i, segment := range segments {
		if decoded, err := url.PathUnescape(segment); err == nil {
			segment = decoded
		}
		segments[i] = strings.ReplaceAll(strings.ReplaceAll(segment, "%", "%25"), "/", "%2F")
	}
	d.path, d.escaped = strings.Join(segments, "/"), true
	return d
}
