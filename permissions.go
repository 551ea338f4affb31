package zero

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zero/zero/internal/identity"
)

// Scopes lets a caller use a route only if its token has all of scopes, in the
// claim scope or scp. They add to those of the route's group. A request with no
// caller gets 401, and a caller that lacks one gets 403.
//
// The app does not start if the route is also [Public], or if it has neither
// AUTH_MODE=OAuth nor middleware that could authenticate it. Scopes panics if
// given none, or a name that OAuth does not allow, such as one with a space.
func Scopes(scopes ...string) RouteOption {
	notAllowed := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' } // RFC 6749, section 3.3
	if len(scopes) == 0 || slices.ContainsFunc(scopes, func(scope string) bool { return scope == "" || strings.ContainsFunc(scope, notAllowed) }) {
		panic("zero: Scopes needs one or more names, each with no space or quote")
	}
	return func(r *Route) {
		for _, scope := range scopes {
			if !slices.Contains(r.Scopes, scope) {
				r.Scopes = append(r.Scopes, scope)
			}
		}
	}
}

// Roles lets a caller use a route only if it has at least one of roles, in the
// claim that OAUTH_ROLES_CLAIM names. If the route's group has Roles too, the
// caller must satisfy both. It is otherwise like [Scopes].
func Roles(roles ...string) RouteOption {
	if len(roles) == 0 || slices.Contains(roles, "") {
		panic("zero: Roles needs one or more names")
	}
	return func(r *Route) { r.Roles = append(r.Roles, slices.Clone(roles)) }
}

func (r *Route) needsPermission() bool { return len(r.Scopes)+len(r.Roles) > 0 }

// checkPermission returns the refusal, if any, and sets its challenge (RFC 6750, section 3).
func (r *Route) checkPermission(caller *identity.Caller, response http.Header) error {
	switch {
	case !r.needsPermission():
		return nil
	case caller == nil:
		response.Set("WWW-Authenticate", "Bearer")
		return NewError(http.StatusUnauthorized, "a bearer token is required")
	case !caller.HasScopes(r.Scopes):
		response.Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="`+strings.Join(r.Scopes, " ")+`"`)
		return NewError(http.StatusForbidden, "the token lacks a scope that this route needs")
	case slices.ContainsFunc(r.Roles, func(anyOf []string) bool { return !caller.HasAnyRole(anyOf) }):
		return NewError(http.StatusForbidden, "the caller's role does not allow this")
	}
	return nil
}

// validateRoutePermissions finds routes that no request could ever use, or that were
// perhaps meant to be open.
func (a *App) validateRoutePermissions() error {
	var errs []error
	for _, rt := range a.routes.added {
		switch {
		case !rt.needsPermission():
		case rt.Public:
			errs = append(errs, fmt.Errorf("route %s %s is Public, so it cannot have Scopes or Roles", rt.Method, rt.Pattern))
		case a.protection.checkReady == nil && !rt.grouped && len(a.routes.use) == 0:
			errs = append(errs, fmt.Errorf("route %s %s has Scopes or Roles, which need AUTH_MODE=OAuth, or middleware.JWT in Use or its Group", rt.Method, rt.Pattern))
		}
	}
	return errors.Join(errs...)
}
