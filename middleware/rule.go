package middleware

import (
	"cmp"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/identity"
)

// A Rule grants some methods of an endpoint to some roles. The grants of rules
// for one endpoint add up.
type Rule struct {
	// Permissions lists roles, of which the caller needs one.
	Permissions []string `json:"permissions"`
	// Endpoint is a whole decoded path, or a prefix followed by "*".
	// "/admin/*" covers "/admin" too.
	Endpoint string `json:"endpoint"`
	// Methods may hold "*", for any. HEAD follows GET.
	Methods []string `json:"methods"`
	// Exempt opens Methods to every authenticated caller, whatever its role.
	// An exempt "*" leaves out the methods that other rules name.
	Exempt bool `json:"exempt"`
}

const anyMethod = "*"

// An endpoint gathers the rules for one path or prefix.
type endpoint struct {
	path   string
	prefix bool
	grants map[string]grant // by method
}

type grant struct {
	exempt bool
	roles  []string
}

func compileRules(rules []Rule) (policy, error) {
	if len(rules) == 0 {
		return nil, invalid("rules", "must hold at least one rule")
	}
	var endpoints policy
	for i, rule := range rules {
		name, prefix := strings.CutSuffix(rule.Endpoint, "*")
		if rule.Endpoint == "*" {
			name = "/"
		}
		at := slices.IndexFunc(endpoints, func(e *endpoint) bool { return e.path == name && e.prefix == prefix })
		if at < 0 {
			at, endpoints = len(endpoints), append(endpoints, &endpoint{path: name, prefix: prefix, grants: map[string]grant{}})
		}
		if err := cmp.Or(checkEndpoint(name, prefix), endpoints[at].add(rule)); err != nil {
			return nil, invalid("rules", "has a fault in rule %d: %v", i+1, err)
		}
	}
	slices.SortStableFunc(endpoints, func(a, b *endpoint) int {
		switch {
		case !a.prefix && !b.prefix:
			return cmp.Compare(len(a.path), len(b.path)) // "/a" before "/a/", which covers it too
		case !a.prefix:
			return -1
		case !b.prefix:
			return 1
		}
		return cmp.Compare(len(b.path), len(a.path))
	})
	return endpoints, nil
}

// checkEndpoint refuses what would silently match nothing, and so guard nothing.
func checkEndpoint(name string, prefix bool) error {
	whole := name
	if prefix || strings.HasSuffix(name, "/") {
		whole += "x"
	}
	switch {
	case !strings.HasPrefix(name, "/"):
		return errors.New("the endpoint must begin with /")
	case strings.ContainsAny(name, "*{}") || strings.Contains(name, "/:"):
		return errors.New("the endpoint takes no parameter, and * only at its end")
	case strings.ContainsAny(name, `%?#\`) || strings.TrimSpace(name) != name || path.Clean(whole) != whole:
		return errors.New("the endpoint must be a clean, decoded path with no query")
	}
	return nil
}

func (e *endpoint) add(rule Rule) error {
	if !rule.Exempt && (len(rule.Permissions) == 0 || slices.Contains(rule.Permissions, "")) {
		return errors.New("permissions must list roles, unless the rule is exempt")
	}
	if len(rule.Methods) == 0 {
		return errors.New(`methods must be listed; "*" is any`)
	}
	for _, method := range rule.Methods {
		method = strings.ToUpper(method)
		if !httpguts.ValidHeaderFieldName(method) { // both are HTTP tokens
			return errors.New("each of methods must be one HTTP method")
		}
		if method == http.MethodHead && !slices.ContainsFunc(rule.Methods, func(m string) bool { return strings.EqualFold(m, http.MethodGet) }) {
			return errors.New("HEAD follows GET, so list GET")
		}
		earlier, listed := e.grants[method]
		if listed && earlier.exempt != rule.Exempt {
			return errors.New("an earlier rule disagrees on whether one of its methods is exempt")
		}
		e.grants[method] = grant{rule.Exempt, slices.Concat(earlier.roles, rule.Permissions)}
	}
	return nil
}

func (e *endpoint) matches(name string, equal func(a, b string) bool) bool {
	if e.prefix && len(name) > len(e.path) {
		name = name[:len(e.path)]
	}
	// A mounted router or a directory answers with or without its final slash.
	return equal(name, e.path) || equal(name, strings.TrimSuffix(e.path, "/"))
}

func (e *endpoint) permits(caller *identity.Caller, method string) bool {
	if caller == nil {
		return false
	}
	named, listed := e.grants[method]
	others := e.grants[anyMethod]
	if named.exempt || others.exempt && !listed {
		return true
	}
	return caller.HasAnyRole(named.roles) || !others.exempt && caller.HasAnyRole(others.roles)
}
