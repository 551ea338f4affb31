package service

import (
	"encoding/base64"
	"net/http"
)

// credentials are the two policies of a service's auth mode.
type credentials struct {
	attach policy // puts the credential on an attempt
	replay policy // repeats a call whose token was refused
	close  func()
}

func newCredentials(s *settings, network *network, t *telemetry) credentials {
	auth, made := s.auth, credentials{close: func() {}}
	switch auth.mode {
	case authOAuth:
		tokens := newTokenCache(s, network, t)
		made = credentials{attach: tokens.attach, replay: tokens.replay, close: tokens.fetches.Close}
	case authAPIKey:
		made.attach = attachHeader("X-Api-Key", auth.apiKey)
	case authBasic:
		made.attach = attachHeader("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(auth.user+":"+auth.password)))
	}
	return made
}

func attachHeader(name, value string) policy {
	return func(c *call, next step) (response, error) {
		c.set(name, value)
		return next(c)
	}
}

func (tc *tokenCache) attach(c *call, next step) (response, error) {
	token, err := tc.get(c)
	if err != nil {
		return response{}, err
	}
	c.set("Authorization", token.header)
	r, err := next(c)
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
	fetch := tc.refused(r.token)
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
