// Package identity carries a request's caller from the middleware that
// authenticates it to the code that authorizes it.
package identity

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// A Caller is who an authenticated request came from. Requests share it, so it
// must not be changed.
type Caller struct {
	// ID, made by NewID, is the same for each of a caller's requests on every
	// replica, and differs between callers even where Name does not.
	ID     string
	Name   string
	Claims map[string]any // nil unless the caller sent a token
	Scopes []string
	Roles  []string
	// OnMissingRoles is set if the token has no roles claim. HasAnyRole calls it.
	OnMissingRoles func()
}

// NewID returns 64 hex digits that stand for parts, the first of which names
// the kind of credential. IDs may be stored, so the encoding must not change.
func NewID(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// HasScopes reports whether c has all of scopes.
func (c *Caller) HasScopes(scopes []string) bool {
	return !slices.ContainsFunc(scopes, func(scope string) bool { return !slices.Contains(c.Scopes, scope) })
}

// HasAnyRole reports whether c has at least one of roles.
func (c *Caller) HasAnyRole(roles []string) bool {
	if c.OnMissingRoles != nil && len(roles) > 0 {
		c.OnMissingRoles()
	}
	return slices.ContainsFunc(roles, func(role string) bool { return slices.Contains(c.Roles, role) })
}

type contextKey struct{}

// NewContext returns a context that carries caller.
func NewContext(ctx context.Context, caller *Caller) context.Context {
	return context.WithValue(ctx, contextKey{}, caller)
}

// FromContext returns the caller that was authenticated last, or nil.
func FromContext(ctx context.Context) *Caller {
	caller, _ := ctx.Value(contextKey{}).(*Caller)
	return caller
}
