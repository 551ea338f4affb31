package crud

import (
	"context"
	"net/http"

	"github.com/zero/zero"
	"github.com/zero/zero/api"
	"github.com/zero/zero/internal/identity"
)

var (
	errNoCaller  = zero.NewError(http.StatusUnauthorized, "authentication is required")
	errNoSubject = zero.NewError(http.StatusForbidden, "the token has neither sub nor client_id, so it cannot own rows")
)

type ownerColumnKey struct{}

// OwnedBy ties every statement of [Add] to the rows whose column holds the
// caller's [Owner]. Another caller's row is a 404, and a request with no caller
// gets 401. The column needs no field in T; if it has one, that must be read-only
// or hidden. OwnedBy has no effect on routes that Add did not add.
func OwnedBy(column string) zero.RouteOption {
	if column == "" {
		panic("crud: OwnedBy needs the name of a column")
	}
	return func(route *zero.Route) { route.Metadata[ownerColumnKey{}] = column }
}

// Owner returns the 64 hex digits that [OwnedBy] stores for the caller, for use
// in your own statements. Its error answers 401 if there is no caller, and 403
// for a token that names nobody.
func Owner(ctx context.Context) (string, error) {
	switch caller := identity.FromContext(ctx); {
	case caller == nil:
		return "", errNoCaller
	case caller.Name == "": // its ID is the token's, so its rows would be lost when that expires
		return "", errNoSubject
	default:
		return caller.ID, nil
	}
}

// An ownership is what OwnedBy says of the routes of one Add.
type ownership struct {
	column, quoted string // empty if the rows have no owners
	configured     bool
}

// configure is each route's last option, so it also sees those of the group.
func (o *ownership) configure(route *zero.Route) {
	column, _ := route.Metadata[ownerColumnKey{}].(string)
	if o.configured && column != o.column {
		panic("OwnedBy must apply to all five routes, so it cannot be within Reads or Writes")
	}
	o.column, o.configured = column, true
	if column != "" {
		o.quoted = quote(column)
		route.Middleware = append(route.Middleware, requireOwner)
		api.Errors(http.StatusUnauthorized)(route)
	}
}

// of returns the ID of the caller that requireOwner admitted, or "" if the rows have no owners.
func (o *ownership) of(ctx context.Context) string {
	if o.column == "" {
		return ""
	}
	return identity.FromContext(ctx).ID
}

// requireOwner refuses a request before its input is read.
func requireOwner(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := Owner(r.Context()); err != nil {
			w.Header().Set("WWW-Authenticate", "Bearer")
			zero.WriteError(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}
