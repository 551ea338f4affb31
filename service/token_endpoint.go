package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/wire"
)

// A token never changes once it is made.
type token struct {
	header               string
	refreshAt, expiresAt time.Time
}

// A tokenEndpoint trades client credentials for tokens, one fetch at a time.
type tokenEndpoint struct {
	config  clientcredentials.Config
	styles  []oauth2.AuthStyle // to try, until one is known to work
	client  *http.Client
	timeout time.Duration
}

func newTokenEndpoint(s *settings, network *network) *tokenEndpoint {
	auth := s.auth
	e := &tokenEndpoint{
		config:  clientcredentials.Config{TokenURL: auth.tokenURL, ClientID: auth.clientID, ClientSecret: auth.clientSecret, Scopes: strings.Fields(auth.scope)},
		timeout: s.timeout,
		client: &http.Client{
			Transport:     tokenTransport(network.tokens, s.timeout),
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	e.config.EndpointParams = url.Values{}
	maps.Copy(e.config.EndpointParams, auth.params)
	if auth.audience != "" {
		e.config.EndpointParams.Set("audience", auth.audience)
	}
	if auth.style != "body" {
		e.styles = append(e.styles, oauth2.AuthStyleInHeader)
	}
	if auth.style != "header" {
		e.styles = append(e.styles, oauth2.AuthStyleInParams)
	}
	return e
}

func tokenTransport(transport *wire.Transport, timeout time.Duration) roundTripper {
	return func(request *http.Request) (*http.Response, error) {
		defer closeBody(request)
		form, err := io.ReadAll(request.Body)
		if err != nil {
			return nil, err
		}
		var c call
		c.Request = wire.Request{
			Context: request.Context(), Method: request.Method, Origin: request.URL,
			Target: requestURI(request.URL), Body: form, Timeout: timeout,
		}
		c.addAll(request.Header)
		c.add("Accept", contentTypeJSON)
		c.add("User-Agent", userAgent)
		resp, err := transport.Send(&c.Request)
		if err == nil {
			err = normalizeTokenResponse(resp)
		}
		if err != nil {
			return nil, err
		}
		return resp, nil
	}
}

func (e *tokenEndpoint) fetch(ctx context.Context) (*token, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, e.client), e.timeout)
	defer cancel()
	var causes []string // of each style: the wrong one's invalid_client must not hide the right one's
	for _, style := range e.styles {
		e.config.AuthStyle = style
		granted, err := e.config.Token(ctx)
		if err == nil {
			e.styles = []oauth2.AuthStyle{style}
			return newToken(granted)
		}
		if failure, ok := errors.AsType[*url.Error](err); ok && isOutOfResources(failure) {
			return nil, failure.Err // a url.Error quotes the query
		}
		causes = append(causes, describeTokenError(err))
		refusal, ok := errors.AsType[*oauth2.RetrieveError](err)
		if !ok || refusal.Response.StatusCode != http.StatusBadRequest && refusal.Response.StatusCode != http.StatusUnauthorized {
			break
		}
	}
	return nil, fmt.Errorf("token endpoint %s: %s", redact.URL(e.config.TokenURL), strings.Join(slices.Compact(causes), "; with the credentials in the body, "))
}

func newToken(granted *oauth2.Token) (*token, error) {
	header := "Bearer " + granted.AccessToken
	if !httpguts.ValidHeaderFieldValue(header) {
		return nil, errors.New("the token endpoint's access_token holds a control character")
	}
	lifetime := tokenLifetime(granted)
	expiresAt := time.Now().Add(lifetime)
	return &token{header: header, expiresAt: expiresAt, refreshAt: expiresAt.Add(-min(lifetime/4, time.Minute))}, nil
}

// describeTokenError uses none of the endpoint's own text, which x/oauth2
// quotes and which may echo the client secret.
func describeTokenError(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		text := fmt.Sprintf("status %d", refusal.Response.StatusCode)
		standard := []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope", "invalid_target", "access_denied"}
		if slices.Contains(standard, refusal.ErrorCode) {
			text += " (" + refusal.ErrorCode + ")"
		}
		return text
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return unquotedError{failure.Err}.Error()
	}
	return "the response was cut off, or is not a token with an access_token"
}
