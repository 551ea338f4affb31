package service

import (
	"crypto/subtle"
	"fmt"
	"net/http"

	"github.com/zero/zero/internal/wire"
)

// credentials are what a service's auth mode adds to its calls.
type credentials struct {
	header    string // that carries the credential; empty if there is none
	value     string // empty if it changes, as a token does
	forwarded bool
	identify  policy // puts a credential whose owner may change on a call, before the cache sees it
	attach    policy // puts any other credential on an attempt
	replay    policy // repeats a call whose token was refused
	close     func()
}

func newCredentials(s *settings, network *network, t *telemetry) (credentials, error) {
	auth := &s.auth
	cr := credentials{header: auth.header(), close: func() {}}
	switch {
	case auth.mode == authOAuth:
		tokens := newTokenCache(s, network, t)
		cr.attach, cr.replay, cr.close = tokens.attach, tokens.replay, tokens.fetches.Close
	case auth.mode == authForward:
		cr.identify, cr.forwarded = forwardAuthorization, true
	case auth.mode == authBearer && auth.bearerFile != "":
		current, err := watchTokenFile(s, t)
		cr.identify = setHeader(cr.header, current)
		return cr, err
	case auth.mode != authNone:
		value := auth.fixedValue()
		cr.value, cr.attach = value, setHeader(cr.header, func() string { return value })
	}
	return cr, nil
}

func setHeader(name string, value func() string) policy {
	return func(c *call, next step) (response, error) {
		c.set(name, value())
		return next(c)
	}
}

func forwardAuthorization(c *call, next step) (response, error) {
	authorization := c.scope.Authorization()
	if authorization == "" {
		return response{}, c.client.usageError(c.Method, ErrNoAuthorization)
	}
	c.set("Authorization", authorization)
	if err := c.Validate(); err != nil { // a request that was built by hand has met no parser
		return response{}, c.client.usageError(c.Method, err)
	}
	return next(c)
}

// probeStep sends a health probe with the service's credential, and never with a user's.
func (cr *credentials) probeStep(send step) step {
	if cr.forwarded {
		return send
	}
	return chain(send, cr.identify, cr.replay, cr.attach)
}

// replaces reports whether a caller's header would be overwritten with another value.
func (cr *credentials) replaces(field wire.Field) bool {
	return cr.header != "" && field.Is(cr.header) && (cr.value == "" || subtle.ConstantTimeCompare([]byte(field.Value), []byte(cr.value)) == 0)
}

// replacedError stops a call that was meant to have one identity and would have
// had the service's, which is usually stronger.
func (cr *credentials) replacedError() error {
	return fmt.Errorf("the call's %s header would be replaced by the service's own credential; "+
		"drop the header, or register the service under a second name with service.WithoutAuth", cr.header)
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
	_ = fetch.Wait(c.Context) // the replay finds out whether a new token came
	if err := c.Context.Err(); err != nil {
		r.discard()
		return response{}, c.fail(err)
	}
	r, _, err = retryOnce(c, next, r, nil)
	return r, err
}
