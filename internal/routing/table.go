// Package routing finds a request's route in chi's tree. It adds what chi does
// not keep: which route a pattern is, and whether a pattern is taken.
package routing

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"
)

// AnyMethod stands for the methods of a mount.
const AnyMethod = "*"

var usualMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// A Table holds routes of type R. Add them from one goroutine; after that it is
// safe for concurrent use.
type Table[R any] struct {
	tree    *chi.Mux // only searched, so its handlers are placeholders
	entries map[key]*entry[R]
	shapes  map[string][]string // the methods of each pattern, its parameters' names aside
	methods []string            // that some route has
}

type key struct{ method, pattern string }

type entry[R any] struct {
	route   *R
	pattern string
	mounted bool
}

// NewTable returns an empty Table.
func NewTable[R any]() *Table[R] {
	return &Table[R]{tree: chi.NewMux(), entries: map[key]*entry[R]{}, shapes: map[string][]string{}}
}

// Tree is for chi.Context.Routes, which some middleware searches.
func (t *Table[R]) Tree() chi.Routes { return t.tree }

// Add adds a route. One for GET also takes HEAD, unless that gets a route of
// its own. Add panics if the pattern is bad or taken.
func (t *Table[R]) Add(method, text string, route *R) {
	p := parsePattern(text)
	t.claim(method, p)
	methods := []string{method}
	if method == http.MethodGet && !slices.Contains(t.shapes[p.shape], http.MethodHead) {
		methods = append(methods, http.MethodHead)
	}
	for _, method := range methods {
		t.tree.Method(method, p.anchored, http.NotFoundHandler())
		t.entries[key{method, p.anchored}] = &entry[R]{route: route, pattern: text}
		t.noteMethod(method)
	}
}

// noteMethod keeps t.methods in the usual order, with any others last.
func (t *Table[R]) noteMethod(method string) {
	rank := func(method string) uint { return uint(slices.Index(usualMethods, method)) }
	if !slices.Contains(t.methods, method) {
		t.methods = append(t.methods, method)
		slices.SortStableFunc(t.methods, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	}
}

// Mount adds a route for prefix and all below it. It panics as Add does.
func (t *Table[R]) Mount(prefix string, route *R) {
	for _, text := range []string{prefix, prefix + "/", prefix + "/*"} {
		if prefix != "" || text == "/*" { // at the root, chi adds only the last
			p := parsePattern(text)
			t.claim(AnyMethod, p)
			t.entries[key{AnyMethod, p.anchored}] = &entry[R]{route: route, pattern: text, mounted: true}
		}
	}
	t.tree.Mount(cmp.Or(parsePattern(prefix).anchored, "/"), http.NotFoundHandler())
	for _, method := range usualMethods {
		t.noteMethod(method)
	}
}

func (t *Table[R]) claim(method string, p pattern) {
	taken := t.shapes[p.shape]
	if slices.Contains(taken, method) || slices.Contains(taken, AnyMethod) || method == AnyMethod && len(taken) > 0 {
		panic("zero: " + method + " " + p.text + " is already a route")
	}
	t.shapes[p.shape] = append(taken, method)
}

// A Match is the result of a search. Its Route is nil if there is none.
type Match[R any] struct {
	Target
	Route *R

	entry  *entry[R]
	params chi.RouteParams
}

// searches holds chi's scratch state, which no handler sees.
var searches = sync.Pool{New: func() any { return chi.NewRouteContext() }}

// Find returns the route that a request for target reaches.
func (t *Table[R]) Find(target Target) Match[R] {
	search := searches.Get().(*chi.Context)
	defer searches.Put(search)
	search.Reset()
	pattern := t.tree.Find(search, target.Method, target.Path)
	found := t.entries[key{target.Method, pattern}]
	if found == nil {
		found = t.entries[key{AnyMethod, pattern}]
	}
	if found == nil || spansSegments(search.URLParams) {
		return Match[R]{Target: target}
	}
	match := Match[R]{Target: target, Route: found.route, entry: found}
	if n := len(search.URLParams.Keys); n > 0 {
		both := slices.Concat(search.URLParams.Keys, search.URLParams.Values[:n])
		match.params = chi.RouteParams{Keys: both[:n:n], Values: both[n:]}
	}
	return match
}

// spansSegments finds what chi allows in /{name:.+}.json: a slash in a parameter.
func spansSegments(params chi.RouteParams) bool {
	for i, name := range params.Keys {
		if name != Wildcard && strings.Contains(params.Values[i], "/") {
			return true
		}
	}
	return false
}

// Allowed lists the methods that path has a route for.
func (t *Table[R]) Allowed(path string) (methods []string) {
	for _, method := range t.methods {
		if t.Find(Target{Method: method, Path: path}).Route != nil {
			methods = append(methods, method)
		}
	}
	return methods
}

// Apply records the match in r and its chi context as chi's own router would,
// for chi.URLParam, r.PathValue and a mounted chi router.
func (m *Match[R]) Apply(r *http.Request, state *chi.Context) {
	state.RouteMethod, state.RoutePath = m.Method, m.Path
	if m.entry == nil {
		return
	}
	params := &state.URLParams
	if params.Keys == nil {
		*params = m.params
	} else { // middleware has added some
		params.Keys, params.Values = append(params.Keys, m.params.Keys...), append(params.Values, m.params.Values...)
	}
	for i, name := range params.Keys {
		r.SetPathValue(name, params.Values[i])
	}
	state.RoutePatterns = append(state.RoutePatterns, m.entry.pattern)
	r.Pattern = state.RoutePattern()
	if m.entry.mounted {
		state.RoutePath = "/"
		if last := len(params.Keys) - 1; last >= 0 && params.Keys[last] == Wildcard {
			state.RoutePath += params.Values[last]
			params.Values = append(params.Values[:last:last], "")
		}
	}
}
