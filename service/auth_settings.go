package service

import (
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/zero/zero/internal/setting"
	"github.com/zero/zero/internal/wire"
)

const (
	keyAuthMode          = "AUTH_MODE"
	keyBasicUser         = "BASIC_USER"
	keyBasicPass         = "BASIC_PASS"
	keyAPIKey            = "API_KEY"
	keyAPIKeyHeader      = "API_KEY_HEADER"
	keyBearerToken       = "BEARER_TOKEN"
	keyBearerTokenFile   = "BEARER_TOKEN_FILE"
	keyOAuthTokenURL     = "OAUTH_TOKEN_URL"
	keyOAuthClientID     = "OAUTH_CLIENT_ID"
	keyOAuthClientSecret = "OAUTH_CLIENT_SECRET"
	keyOAuthScope        = "OAUTH_SCOPE"
	keyOAuthAudience     = "OAUTH_AUDIENCE"
	keyOAuthParams       = "OAUTH_PARAMS"
	keyOAuthStyle        = "OAUTH_AUTH_STYLE"
)

const (
	authNone    = "none"
	authBasic   = "basic"
	authAPIKey  = "apiKey"
	authOAuth   = "oauth"
	authBearer  = "bearer"
	authForward = "forward"
)

type authSettings struct {
	mode                             string
	user, password                   string
	apiKey, apiKeyHeader             string
	bearer, bearerFile               string
	tokenURL, clientID, clientSecret string
	scope, audience, style           string
	params                           url.Values
}

// readAuth takes a user in the base URL, as net/http does, for Basic
// credentials, unless the settings give any.
func readAuth(r *setting.Reader, urlUser *url.Userinfo) authSettings {
	a := authSettings{
		mode:         r.Choice(keyAuthMode, "", authBasic, authAPIKey, authOAuth, authNone, authBearer, authForward),
		user:         r.Secret(keyBasicUser), // some services take their key as the user
		password:     r.Secret(keyBasicPass),
		apiKey:       strings.TrimSpace(r.Secret(keyAPIKey)),
		apiKeyHeader: r.String(keyAPIKeyHeader, "X-Api-Key"),
		bearer:       strings.TrimSpace(r.Secret(keyBearerToken)),
		bearerFile:   strings.TrimSpace(r.Secret(keyBearerTokenFile)), // the token itself may be put here by mistake
		params:       readOAuthParams(r),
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
	if a.bearer+a.bearerFile != "" {
		kinds = append(kinds, authBearer)
	}
	if a.tokenURL+a.clientID+a.clientSecret+a.scope+a.audience != "" || len(a.params) > 0 {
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
		if !httpguts.ValidHeaderFieldName(a.apiKeyHeader) || wire.IsTransportHeader(a.apiKeyHeader) {
			r.Fail(keyAPIKeyHeader, "must be the name of a header that can carry a key")
		}
	case authBearer:
		require(keyBearerToken, a.bearer+a.bearerFile)
		if a.bearer != "" && a.bearerFile != "" {
			r.Fail(keyBearerToken, "cannot be set together with "+keyBearerTokenFile)
		} else if a.bearer != "" && !isBearerToken(a.bearer) {
			r.Fail(keyBearerToken, `must be the token alone, without "Bearer", spaces or control characters`)
		}
	case authOAuth:
		if a.audience != "" && a.params.Has("audience") {
			r.Fail(keyOAuthParams, "cannot hold audience while "+keyOAuthAudience+" is set")
		}
		require(keyOAuthTokenURL, a.tokenURL)
		require(keyOAuthClientID, a.clientID)
		require(keyOAuthClientSecret, a.clientSecret)
		if _, err := parseURL(a.tokenURL); err != nil && a.tokenURL != "" {
			r.Fail(keyOAuthTokenURL, err.Error())
		}
	}
}

func readOAuthParams(r *setting.Reader) url.Values {
	params, err := url.ParseQuery(strings.TrimSpace(r.Secret(keyOAuthParams)))
	if err != nil {
		r.Fail(keyOAuthParams, "must be written as a URL's query is: name=value&name=value")
	}
	if slices.ContainsFunc([]string{"client_id", "client_secret", "scope"}, params.Has) {
		r.Fail(keyOAuthParams, "cannot hold client_id, client_secret or scope, which have their own settings")
	}
	return params
}

// header returns the name of the header that carries the credential, if there is one.
func (a *authSettings) header() string {
	switch a.mode {
	case authNone, "":
		return ""
	case authAPIKey:
		return a.apiKeyHeader
	}
	return "Authorization"
}

// fixedValue returns the header's value in a mode where it never changes.
func (a *authSettings) fixedValue() string {
	switch a.mode {
	case authAPIKey:
		return a.apiKey
	case authBearer:
		return "Bearer " + a.bearer
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(a.user+":"+a.password))
}
