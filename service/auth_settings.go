package service

import (
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/setting"
)

const (
	keyAuthMode          = "AUTH_MODE"
	keyBasicUser         = "BASIC_USER"
	keyBasicPass         = "BASIC_PASS"
	keyAPIKey            = "API_KEY"
	keyOAuthTokenURL     = "OAUTH_TOKEN_URL"
	keyOAuthClientID     = "OAUTH_CLIENT_ID"
	keyOAuthClientSecret = "OAUTH_CLIENT_SECRET"
	keyOAuthScope        = "OAUTH_SCOPE"
	keyOAuthAudience     = "OAUTH_AUDIENCE"
	keyOAuthStyle        = "OAUTH_AUTH_STYLE"
)

const (
	authNone   = "none"
	authBasic  = "basic"
	authAPIKey = "apiKey"
	authOAuth  = "oauth"
)

type authSettings struct {
	mode                             string
	user, password                   string
	apiKey                           string
	tokenURL, clientID, clientSecret string
	scope, audience, style           string
}

// readAuth takes a user in the base URL, as net/http does, for Basic
// credentials, unless the settings give any.
func readAuth(r *setting.Reader, urlUser *url.Userinfo) authSettings {
	a := authSettings{
		mode:         r.Choice(keyAuthMode, "", authBasic, authAPIKey, authOAuth, authNone),
		user:         r.Secret(keyBasicUser), // some services take their key as the user
		password:     r.Secret(keyBasicPass),
		apiKey:       strings.TrimSpace(r.Secret(keyAPIKey)),
		tokenURL:     strings.TrimSpace(r.Secret(keyOAuthTokenURL)),
		clientID:     strings.TrimSpace(r.Secret(keyOAuthClientID)),
		clientSecret: strings.TrimSpace(r.Secret(keyOAuthClientSecret)),
		scope:        r.String(keyOAuthScope, ""),
		audience:     r.String(keyOAuthAudience, ""),
		style:        r.Choice(keyOAuthStyle, "", "header", "body"),
	}
	kinds := a.kindsGiven()
	if urlUser != nil && a.user+a.password == "" && (a.mode == authBasic || a.mode == "" && len(kinds) == 0) {
		a.mode, a.user = authBasic, urlUser.Username()
		a.password, _ = urlUser.Password()
		return a
	}
	if a.mode == "" {
		if len(kinds) > 1 {
			r.Fail(keyAuthMode, "must choose among the credentials that are set: "+strings.Join(kinds, ", "))
			return a
		}
		a.mode = append(kinds, authNone)[0]
	}
	a.check(r)
	return a
}

func (a *authSettings) kindsGiven() (kinds []string) {
	if a.user+a.password != "" {
		kinds = append(kinds, authBasic)
	}
	if a.apiKey != "" {
		kinds = append(kinds, authAPIKey)
	}
	if a.tokenURL+a.clientID+a.clientSecret+a.scope+a.audience != "" {
		kinds = append(kinds, authOAuth)
	}
	return kinds
}

func (a *authSettings) check(r *setting.Reader) {
	require := func(key, value string) {
		if value == "" {
			r.Fail(key, "must be set for auth mode "+a.mode)
		}
	}
	switch a.mode {
	case authBasic:
		require(keyBasicUser, a.user) // the password may be empty
		if strings.Contains(a.user, ":") {
			r.Fail(keyBasicUser, "cannot hold a colon")
		}
	case authAPIKey:
		require(keyAPIKey, a.apiKey)
		if !httpguts.ValidHeaderFieldValue(a.apiKey) {
			r.Fail(keyAPIKey, "cannot hold a control character")
		}
	case authOAuth:
		require(keyOAuthTokenURL, a.tokenURL)
		require(keyOAuthClientID, a.clientID)
		require(keyOAuthClientSecret, a.clientSecret)
		if _, err := parseURL(a.tokenURL); err != nil && a.tokenURL != "" {
			r.Fail(keyOAuthTokenURL, err.Error())
		}
	}
}
