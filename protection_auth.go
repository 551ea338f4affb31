package zero

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/zero/zero/internal/jwks"
	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/middleware"
)

const (
	authBasic  = "Basic"
	authAPIKey = "APIKey"
	authOAuth  = "OAuth"
	authNone   = "none"
)

func (s *protectionSettings) authMode() string {
	return s.Choice("AUTH_MODE", "", authBasic, authAPIKey, authOAuth, authNone)
}

// authentication sets p.authenticate, and for OAuth p.checkReady and p.stopFetchingKeys.
func (s *protectionSettings) authentication(p *protection, mode string) {
	users, apiKeys := s.Secret("AUTH_KEYS"), s.Secret("AUTH_API_KEYS")
	tokens := middleware.JWTConfig{
		JWKSURL:         strings.TrimSpace(s.Secret("AUTH_JWKS_URL")),
		RefreshInterval: s.Seconds("AUTH_REFRESH_INTERVAL", jwks.DefaultInterval, jwks.MinInterval),
		Audience:        s.String("OAUTH_AUDIENCE", ""),
		Issuer:          s.String("OAUTH_ISSUER", ""),
		RolesClaim:      s.String("OAUTH_ROLES_CLAIM", ""),
	}
	var err error
	switch mode {
	case authBasic:
		if credentials, ok := s.basicCredentials(users); ok {
			p.authenticate, err = middleware.Basic(credentials...)
		}
		s.logIfValid("Basic authentication is on")
	case authAPIKey:
		p.authenticate, err = middleware.APIKey(strings.Split(apiKeys, ",")...)
		s.logIfValid("API key authentication is on")
	case authOAuth:
		err = s.startJWT(p, tokens)
		s.logIfValid("JWT authentication is on", zap.String("keys", redact.URL(tokens.JWKSURL)),
			zap.String("audience", tokens.Audience), zap.String("issuer", tokens.Issuer))
	default:
		for _, stray := range [][2]string{
			{"AUTH_KEYS", users}, {"AUTH_API_KEYS", apiKeys}, {"AUTH_JWKS_URL", tokens.JWKSURL},
			{"OAUTH_AUDIENCE", tokens.Audience}, {"OAUTH_ISSUER", tokens.Issuer}, {"OAUTH_ROLES_CLAIM", tokens.RolesClaim},
		} {
			if mode != authNone && stray[1] != "" {
				s.Fail(stray[0], "is set, but guards nothing until AUTH_MODE is Basic, APIKey or OAuth")
			}
		}
		s.logIfValid("authentication is off")
	}
	s.reportConfigError(err, map[string]string{
		"credentials": "AUTH_KEYS", "keys": "AUTH_API_KEYS",
		"JWKSURL": "AUTH_JWKS_URL", "Audience": "OAUTH_AUDIENCE", "Issuer": "OAUTH_ISSUER", "RefreshInterval": "AUTH_REFRESH_INTERVAL",
	})
}

func (s *protectionSettings) startJWT(p *protection, config middleware.JWTConfig) (err error) {
	if config.Transport, err = jwks.NewTransport(s.Secret); err != nil {
		return &middleware.ConfigError{Field: "JWKSURL", Problem: "cannot be fetched: " + err.Error()}
	}
	var hasKeys atomic.Bool
	firstFetchDone := make(chan struct{})
	endFirstFetch := sync.OnceFunc(func() { close(firstFetchDone) })
	config.OnReady = func() {
		hasKeys.Store(true)
		endFirstFetch()
	}
	config.OnFetchError = func(err error) {
		s.log.Error("cannot fetch the keys of AUTH_JWKS_URL; any fetched before stay in use", zap.Error(err))
		endFirstFetch()
	}
	config.OnWarning = func(err error) { s.log.Warn("some tokens may be refused", zap.Error(err)) }
	p.checkReady = func(ctx context.Context) error {
		// Results are cached, so a probe that comes just before the keys waits for them.
		select {
		case <-firstFetchDone:
		case <-ctx.Done():
		}
		if !hasKeys.Load() {
			return errors.New("the keys of AUTH_JWKS_URL have not been fetched yet")
		}
		return nil
	}
	p.authenticate, p.stopFetchingKeys, err = middleware.JWT(config)
	return err
}

func (s *protectionSettings) basicCredentials(list string) (credentials []string, ok bool) {
	for item := range strings.SplitSeq(list, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		credential, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(item, "="))
		if err != nil {
			s.Fail("AUTH_KEYS", fmt.Sprintf("must be a comma list of base64 user:password, and item %d is not base64", len(credentials)+1))
			return nil, false
		}
		credentials = append(credentials, string(credential))
	}
	return credentials, true
}

func (s *protectionSettings) roles(mode string) middleware.Func {
	const key = "RBAC_CONFIG"
	text := s.String(key, "")
	if text == "" {
		return nil
	}
	if mode != authOAuth {
		s.Fail(key, "needs AUTH_MODE=OAuth, since roles come from a token")
	}
	if strings.HasPrefix(text, "{") {
		text = "[" + text + "]"
	}
	var rules []middleware.Rule
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&rules)
	if _, end := decoder.Token(); err != nil || !errors.Is(end, io.EOF) {
		s.Fail(key, `must be JSON: one or a list of {"permissions":["ADMIN"],"endpoint":"/admin/*","methods":["GET"],"exempt":false}, with no other field`)
		return nil
	}
	authorize, err := middleware.Roles(rules...)
	s.reportConfigError(err, map[string]string{"rules": key})
	s.logIfValid("role checks are on", zap.Int("rules", len(rules)))
	return authorize
}
