package middleware

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/zero/zero/internal/identity"
)

const (
	wildcard          = "*"
	defaultRolesClaim = "role"
	// missingRolesInterval is the least time between two warnings of a missing roles claim.
	missingRolesInterval = time.Minute
)

var errIDToken = errors.New("the token is an ID token")

// A claimReader checks the claims of a token whose signature is good, and finds
// its caller in them.
type claimReader struct {
	audience   string
	issuers    []string
	rolesClaim string

	warn        func(error)
	nextWarning atomic.Int64 // Unix nanoseconds
}

func parseIssuers(list string) ([]string, error) {
	var issuers []string
	for issuer := range strings.SplitSeq(list, ",") {
		if issuer = strings.TrimSpace(issuer); issuer != "" {
			issuers = append(issuers, issuer)
		}
	}
	switch {
	case issuers == nil:
		return nil, invalid("Issuer", "must be set, since tenants may share signing keys; give the iss claim, a comma list of them, or * for any")
	case len(issuers) > 1 && slices.Contains(issuers, wildcard):
		return nil, invalid("Issuer", "must be either * or a list of issuers")
	}
	return issuers, nil
}

func (c *claimReader) check(claims jwt.MapClaims) error {
	// An ID token tells a client who signed in, and grants no access. Cognito and Keycloak mark theirs.
	if claims["token_use"] == "id" || claims["typ"] == "ID" {
		return errIDToken
	}
	if err := c.checkAudience(claims); err != nil {
		return err
	}
	switch issuer, _ := claims["iss"].(string); {
	case c.issuers[0] == wildcard || slices.Contains(c.issuers, issuer):
		return nil
	case issuer == "":
		return jwt.ErrTokenRequiredClaimMissing
	}
	return jwt.ErrTokenInvalidIssuer
}

func (c *claimReader) checkAudience(claims jwt.MapClaims) error {
	audience := claims["aud"]
	// Only for Cognito: elsewhere a token with the app's own client_id is one that the app sent out.
	if audience == nil && claims["token_use"] == "access" {
		audience = claims["client_id"]
	}
	switch {
	case c.audience == wildcard || slices.Contains(stringsOf(audience), c.audience):
		return nil
	case audience == nil:
		return jwt.ErrTokenRequiredClaimMissing
	}
	return jwt.ErrTokenInvalidAudience
}

func (c *claimReader) caller(token string, claims jwt.MapClaims) identity.Caller {
	caller := identity.Caller{Claims: claims}
	// A subject is unique only within its issuer.
	issuer, subject, client := textOf(claims["iss"]), textOf(claims["sub"]), textOf(claims["client_id"])
	switch {
	case subject != "":
		caller.Name, caller.ID = subject, identity.NewID("sub", issuer, subject)
	case client != "":
		caller.Name, caller.ID = client, identity.NewID("client_id", issuer, client)
	default:
		// Not the signature, of which ECDSA allows two spellings.
		caller.ID = identity.NewID("token", token[:strings.LastIndexByte(token, '.')])
	}
	for _, scopes := range slices.Concat(stringsOf(claims["scope"]), stringsOf(claims["scp"])) {
		caller.Scopes = slices.AppendSeq(caller.Scopes, strings.FieldsSeq(scopes))
	}
	if roles, found := findClaim(claims, c.rolesClaim); found {
		caller.Roles = stringsOf(roles)
	} else {
		caller.OnMissingRoles = func() { c.warnOfMissingRoles(claims) }
	}
	return caller
}

func (c *claimReader) warnOfMissingRoles(claims jwt.MapClaims) {
	now, due := time.Now(), c.nextWarning.Load()
	if now.UnixNano() >= due && c.nextWarning.CompareAndSwap(due, now.Add(missingRolesInterval).UnixNano()) {
		c.warn(fmt.Errorf("a token has no roles claim %q (OAUTH_ROLES_CLAIM or JWTConfig.RolesClaim names it); its claims are %q",
			c.rolesClaim, slices.Sorted(maps.Keys(claims))))
	}
}

// findClaim follows a dotted path through nested objects. Names may hold dots
// too, as URLs do, so it tries each dot as a separator, longest name first.
func findClaim(object map[string]any, path string) (value any, found bool) {
	if value, found = object[path]; found {
		return value, true
	}
	for dot := strings.LastIndexByte(path, '.'); dot > 0; dot = strings.LastIndexByte(path[:dot], '.') {
		if nested, ok := object[path[:dot]].(map[string]any); ok {
			if value, found = findClaim(nested, path[dot+1:]); found {
				return value, true
			}
		}
	}
	return nil, false
}

// stringsOf reads a claim that is a string or a list of them.
func stringsOf(claim any) []string {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	var texts []string
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// textOf reads a claim that is a string, or a number as some issuers' subjects are.
func textOf(claim any) string {
	if number, ok := claim.(json.Number); ok {
		return number.String()
	}
	text, _ := claim.(string)
	return text
}
