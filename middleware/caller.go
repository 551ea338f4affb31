package middleware

import (
	"context"
	"net/http"

	"github.com/zero/zero/internal/identity"
)

// A Caller is whoever an authenticated request came from.
type Caller struct {
	// Name is the Basic user, a token's sub (or else client_id) claim, or an
	// API key's place in its list: "key-1", "key-2" and so on. Two issuers may
	// use the same name, so with several, identify a caller by [CallerID].
	Name string
	// Claims holds a token's claims, and is nil in the other modes. Numbers
	// are json.Number values, so that a 64-bit ID keeps every digit.
	Claims map[string]any
}

// CallerFrom returns the caller that Basic, APIKey or JWT admitted. The result
// is a copy: changing it affects no role check and no other request.
func CallerFrom(ctx context.Context) (Caller, bool) {
	shared := identity.FromContext(ctx)
	if shared == nil {
		return Caller{}, false
	}
	caller := Caller{Name: shared.Name}
	if shared.Claims != nil {
		caller.Claims = cloneJSON(shared.Claims).(map[string]any)
	}
	return caller, true
}

// CallerID returns 64 hex digits that stand for the caller, on every replica and
// in every release. Unlike [Caller.Name], it tells apart the users of two issuers,
// and a user from a client of the same name. It reports false if there is no
// caller, or if the token has neither sub nor client_id.
func CallerID(ctx context.Context) (string, bool) {
	caller := identity.FromContext(ctx)
	if caller == nil || caller.Name == "" {
		return "", false
	}
	return caller.ID, true
}

func withCaller(r *http.Request, caller *identity.Caller) *http.Request {
	return r.WithContext(identity.NewContext(r.Context(), caller))
}

func cloneJSON(value any) any {
	switch value := value.(type) {
	case map[string]any:
		clone := make(map[string]any, len(value))
		for name, member := range value {
			clone[name] = cloneJSON(member)
		}
		return clone
	case []any:
		clone := make([]any, len(value))
		for i, item := range value {
			clone[i] = cloneJSON(item)
		}
		return clone
	}
	return value
}
