package service

import (
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net/http"
)

// credentials are what a service's auth mode adds to its calls.
type credentials struct {
	header string // that carries the credential; empty if there is none
	value  string // empty if it changes, as a token does
	attach policy // puts the credential on an attempt
	replay policy // repeats a call whose token was refused
	close  func()
}

func newCredentials(s *settings, network *network, t *telemetry) credentials {
	switch auth := s.auth; auth.mode {
	case authOAuth:
		tokens := newTokenCache(s, network, t)
		return credentials{header: "Authorization", attach: tokens.attach, replay: tokens.replay, close: tokens.fetches.Close}
	case authAPIKey:
		return fixedCredentials("X-Api-Key", auth.apiKey)
	case authBasic:
		return fixedCredentials("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(auth.user+":"+auth.password)))
	}
	return credentials{close: func() {}}
}

func fixedCredentials(header, value string) credentials {
	return credentials{header: header, value: value, close: func() {}, attach: func(c *call, next step) (response, error) {
		c.set(header, value)
		return next(c)
	}}
}

// replaces reports whether a caller's header would be overwritten with another value.
func (cr *credentials) replaces(name, value string) bool {
	return cr.attach != nil && name == cr.header && (cr.value == "" || subtle.ConstantTimeCompare([]byte(value), []byte(cr.value)) == 0)
}

// replacedCredentialError stops a call that was meant to have one identity and
// would have had the service's, which is usually stronger.
func replacedCredentialError(header string) error {
	return fmt.Errorf("the call's %s header would be replaced by the service's own credential; "+
		"drop the header, or register the service under a second name with service.WithoutAuth", header)
}

func (tc *tokenCache) attach(c *call, next step) (response, error) {
	token, err := tc.get(c)
	if err != nil {
		return response{}, err
	}
	c.set("Authorization", token.header)
	r, err := next(c)
	if err == nil && r.StatusCode < 500 && r.StatusCode != http.StatusUnauthorized {
		tc.refusals.accepted(c.Target)
	}
	r.token = token
	return r, err
}

// replay is safe for any method, since a 401 means that nothing was done.
func (tc *tokenCache) replay(c *call, next step) (response, error) {
	r, err := next(c)
	if err != nil || r.StatusCode != http.StatusUnauthorized || c.replayed {
		return r, err
	}
	c.replayed = true
	fetch := tc.refused(r.token, c.Target)
	if !c.canResend() {
		return r, nil
	}
	r.bufferBody(c.Timeout)
	if fetch != nil {
		select {
		case <-fetch.Done:
		case <-c.Context.Done():
		}
	}
	if err := c.Context.Err(); err != nil {
		r.discard()
		return response{}, c.fail(err)
	}
	r, _, err = retryOnce(c, next, r, nil)
	return r, err
}
