package middleware

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/zero/zero/internal/httperror"
	"github.com/zero/zero/internal/identity"
)

// Roles lets a request through only if its caller's roles satisfy rules. It
// goes after JWT, whose RolesClaim says where a token has them.
//
// The most specific endpoint that matches the whole path decides, and refuses
// methods that none of its rules list. A path that matches none needs no role.
//
// Routers, mounted handlers and file servers each read a path their own way,
// so a request must pass under every variant. A path with a ".." segment gets
// 400, since where it leads depends on the prefix that a handler strips.
func Roles(rules ...Rule) (Func, error) {
	policy, err := compileRules(rules)
	if err != nil {
		return nil, err
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			route := chi.RouteContext(r.Context())
			paths := pathVariants(make([]string, 0, 4), r, route)
			caller := identity.FromContext(r.Context())
			switch {
			case slices.ContainsFunc(paths, hasDotDotSegment):
				httperror.Write(w, r, http.StatusBadRequest, `the path has a ".." segment`)
			case policy.permits(caller, paths, methodVariants(make([]string, 0, 4), r, route)):
				next.ServeHTTP(w, r)
			case caller == nil:
				unauthorized(w, r, "Bearer", "a bearer token is required")
			default:
				httperror.Write(w, r, http.StatusForbidden, "the caller's role does not allow this")
			}
		})
	}, nil
}

// A policy is a list of endpoints, the most specific first.
type policy []*endpoint

func (p policy) permits(caller *identity.Caller, paths, methods []string) bool {
	for _, name := range paths {
		for _, endpoint := range [...]*endpoint{
			p.find(name, func(a, b string) bool { return a == b }),
			p.find(name, strings.EqualFold), // as some file systems compare
		} {
			if endpoint != nil && slices.ContainsFunc(methods, func(method string) bool { return !endpoint.permits(caller, method) }) {
				return false
			}
		}
		if slices.Contains(methods, http.MethodGet) && !p.permitsIndexPage(caller, name) {
			return false
		}
	}
	return true
}

func (p policy) find(name string, equal func(a, b string) bool) *endpoint {
	for _, endpoint := range p {
		if endpoint.matches(name, equal) {
			return endpoint
		}
	}
	return nil
}

// permitsIndexPage applies a rule on a directory to its index.html, and the other
// way around: a file server gives the same page for both.
func (p policy) permitsIndexPage(caller *identity.Caller, name string) bool {
	return !slices.ContainsFunc(p, func(e *endpoint) bool { return e.matchesOtherName(name) && !e.permits(caller, http.MethodGet) })
}

const indexPage = "index.html"

// matchesOtherName reports whether e is for the index page of the directory name,
// or for the directory of the index page name. A prefix that covers the whole
// directory does not count, as it matches both names.
func (e *endpoint) matchesOtherName(name string) bool {
	if !e.prefix {
		return isIndexPage(name, e.path) || isIndexPage(e.path, name)
	}
	directory, start := path.Split(e.path)
	return start != "" && strings.EqualFold(directory, name) && strings.HasPrefix(indexPage, strings.ToLower(start))
}

func isIndexPage(name, directory string) bool {
	parent, file := path.Split(name)
	return strings.EqualFold(file, indexPage) && strings.EqualFold(strings.TrimSuffix(parent, "/"), strings.TrimSuffix(directory, "/"))
}
