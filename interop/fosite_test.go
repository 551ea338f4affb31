package interop

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v3"
	"github.com/ory/fosite"
	"github.com/ory/fosite/compose"
	"github.com/ory/fosite/handler/oauth2"
	"github.com/ory/fosite/storage"
	"github.com/ory/fosite/token/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zero/zero"
	"github.com/zero/zero/service"
	"github.com/zero/zero/zerotest"
)

// Each client is named for the one way in which fosite lets it authenticate.
const (
	headerClient = "client_secret_basic"
	bodyClient   = "client_secret_post"
	// clientSecret survives only if it is form-encoded exactly once.
	clientSecret = "s3 cr+t%41/é:&="
)

// An issuer is an OAuth server that leaves every decision to fosite.
type issuer struct {
	url           string
	provider      fosite.OAuth2Provider
	tokenRequests atomic.Int64

	mu     sync.Mutex
	tokens []string
}

func startFosite(t *testing.T, lifespan time.Duration) *issuer {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	key := &jose.JSONWebKey{Key: private, KeyID: "1", Algorithm: "RS256", Use: "sig"}
	config := &fosite.Config{
		AccessTokenLifespan: lifespan, AccessTokenIssuer: "fosite", GlobalSecret: []byte(rand.Text() + rand.Text()), HashCost: 4,
		// Left unset, these are filled in on first use, without a lock.
		ScopeStrategy: fosite.ExactScopeStrategy, AudienceMatchingStrategy: fosite.ExactAudienceMatchingStrategy,
	}
	hash, err := config.GetSecretsHasher(t.Context()).Hash(t.Context(), []byte(clientSecret))
	require.NoError(t, err)
	store := storage.NewMemoryStore()
	for _, id := range []string{headerClient, bodyClient} {
		store.Clients[id] = &fosite.DefaultOpenIDConnectClient{TokenEndpointAuthMethod: id, DefaultClient: &fosite.DefaultClient{
			ID: id, Secret: hash, GrantTypes: []string{"client_credentials"}, Scopes: []string{"read", "write"}, Audience: []string{"orders", "billing"},
		}}
	}
	strategy := compose.NewOAuth2JWTStrategy(func(context.Context) (any, error) { return key, nil }, compose.NewOAuth2HMACStrategy(config), config)
	s := &issuer{provider: compose.Compose(config, store, strategy,
		compose.OAuth2ClientCredentialsGrantFactory, compose.OAuth2TokenIntrospectionFactory, compose.OAuth2TokenRevocationFactory)}

	mux := http.NewServeMux()
	mux.HandleFunc("POST /token", s.grant)
	mux.HandleFunc("POST /revoke", func(w http.ResponseWriter, r *http.Request) {
		s.provider.WriteRevocationResponse(r.Context(), w, s.provider.NewRevocationRequest(r.Context(), r))
	})
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}}))
	})
	s.url = serve(t, mux)
	return s
}

func (s *issuer) grant(w http.ResponseWriter, r *http.Request) {
	s.tokenRequests.Add(1)
	session := &oauth2.JWTSession{JWTClaims: &jwt.JWTClaims{}}
	request, err := s.provider.NewAccessRequest(r.Context(), r, session)
	if err != nil {
		s.provider.WriteAccessError(r.Context(), w, request, err)
		return
	}
	session.JWTClaims.Subject = request.GetClient().GetID()
	for _, scope := range request.GetRequestedScopes() {
		request.GrantScope(scope)
	}
	for _, audience := range request.GetRequestedAudience() {
		request.GrantAudience(audience)
	}
	response, err := s.provider.NewAccessResponse(r.Context(), request)
	if err != nil {
		s.provider.WriteAccessError(r.Context(), w, request, err)
		return
	}
	s.mu.Lock()
	s.tokens = append(s.tokens, response.GetAccessToken())
	s.mu.Unlock()
	s.provider.WriteAccessResponse(r.Context(), w, request, response)
}

func (s *issuer) issued() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.tokens)
}

func (s *issuer) credentials(client string) service.Option {
	return service.WithOAuth(s.url+"/token", client, clientSecret)
}

func (s *issuer) accepts(ctx context.Context, token string) bool {
	_, _, err := s.provider.IntrospectToken(ctx, token, fosite.AccessToken, new(oauth2.JWTSession))
	return err == nil
}

// revokeFirst revokes the first token issued, which must be bodyClient's.
func (s *issuer) revokeFirst(t *testing.T) {
	response, err := http.PostForm(s.url+"/revoke", url.Values{"client_id": {bodyClient}, "client_secret": {clientSecret}, "token": {s.issued()[0]}})
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, readBody(t, response))
}

// An echoAPI sends back the body of each request whose token fosite accepts.
type echoAPI struct {
	url             string
	served, refused atomic.Int64
}

func (s *issuer) startAPI(t *testing.T) *echoAPI {
	api := new(echoAPI)
	api.url = serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.accepts(r.Context(), fosite.AccessTokenFromRequest(r)) {
			api.refused.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		api.served.Add(1)
		body, err := io.ReadAll(r.Body)
		assert.NoError(t, err)
		_, _ = w.Write(body) // the caller checks what arrives
	}))
	return api
}

// postAtOnce makes calls side by side, and checks that each gets its own body back.
func postAtOnce(t *testing.T, api peer, calls int) {
	var callers sync.WaitGroup
	for n := range calls {
		callers.Go(func() {
			var echoed []int
			assert.NoError(t, api.Post(t.Context(), "/", []int{n}, &echoed))
			assert.Equal(t, []int{n}, echoed)
		})
	}
	callers.Wait()
}

func TestFositeClientAuthStyles(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		client        string
		options       []service.Option
		tokenRequests int64
	}{
		"header, found":  {headerClient, nil, 1},
		"body, found":    {bodyClient, nil, 2},
		"header, pinned": {headerClient, []service.Option{service.WithOAuthStyle("header")}, 1},
		"body, pinned":   {bodyClient, []service.Option{service.WithOAuthStyle("body")}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			issuer := startFosite(t, time.Hour)
			postAtOnce(t, newPeer(t, issuer.startAPI(t).url, append(test.options, issuer.credentials(test.client))...), 20)
			assert.Equal(t, test.tokenRequests, issuer.tokenRequests.Load())
		})
	}
}

func TestFositeRefusalsAreNamed(t *testing.T) {
	t.Parallel()
	issuer := startFosite(t, time.Hour)
	api := issuer.startAPI(t)
	for code, option := range map[string]service.Option{"invalid_client": service.WithOAuthStyle("body"), "invalid_scope": service.WithOAuthScope("admin")} {
		caller := newPeer(t, api.url, issuer.credentials(headerClient), option)
		err := caller.Get(t.Context(), "/", nil)
		require.ErrorIs(t, err, service.ErrToken)
		assert.ErrorContains(t, err, code)
		assert.NotContains(t, err.Error()+caller.app.Logs(), "s3 cr")
	}
	assert.Zero(t, api.refused.Load(), "nothing is sent without a token")
}

func TestFositeTokenIsRenewedBeforeItExpires(t *testing.T) {
	t.Parallel()
	issuer := startFosite(t, 16*time.Second) // the renewal has the last quarter, which must outlast a stall
	api := issuer.startAPI(t)
	caller := newPeer(t, api.url, issuer.credentials(headerClient))
	eventually(t, func(c *assert.CollectT) {
		assert.NoError(t, caller.Get(t.Context(), "/", nil))
		require.NotEmpty(c, issuer.issued())
		assert.False(c, issuer.accepts(t.Context(), issuer.issued()[0]))
	})
	require.NoError(t, caller.Get(t.Context(), "/", nil))
	assert.Zero(t, api.refused.Load())
	assert.Len(t, issuer.issued(), 2)
}

func TestFositeRevocationCostsOneTokenAndNoCall(t *testing.T) {
	t.Parallel()
	issuer := startFosite(t, time.Hour)
	api := issuer.startAPI(t)
	caller := newPeer(t, api.url, issuer.credentials(bodyClient))
	postAtOnce(t, caller, 1)

	issuer.revokeFirst(t)
	postAtOnce(t, caller, 20)
	assert.Positive(t, api.refused.Load())
	assert.EqualValues(t, 21, api.served.Load())
	assert.EqualValues(t, 3, issuer.tokenRequests.Load(), "two to find the style, which is kept, and one to replace the token")
}

// startGuardedApp serves an App that takes the tokens of issuer for the audience "orders".
func startGuardedApp(t *testing.T, issuer *issuer) (url string) {
	app := zerotest.NewApp(t, map[string]string{"AUTH_MODE": "OAuth", "AUTH_JWKS_URL": issuer.url + "/keys", "OAUTH_AUDIENCE": "orders", "OAUTH_ISSUER": "fosite"})
	app.Get("/me", func(ctx *zero.Context) error {
		caller, _ := ctx.Caller()
		return ctx.JSON([]any{caller.Name, caller.Claims["scp"]})
	})
	return serve(t, app)
}

func TestFositeTokensAreAcceptedInbound(t *testing.T) {
	t.Parallel()
	issuer, ctx := startFosite(t, time.Hour), t.Context()
	orders := startGuardedApp(t, issuer)

	var me json.RawMessage
	caller := newPeer(t, orders, issuer.credentials(headerClient), service.WithOAuthAudience("orders"), service.WithOAuthScope("read", "write"))
	require.NoError(t, caller.Get(ctx, "/me", service.Data(&me)))
	assert.JSONEq(t, `["client_secret_basic", ["read", "write"]]`, string(me))

	for _, options := range [][]service.Option{
		nil,
		{issuer.credentials(headerClient), service.WithOAuthAudience("billing")},
		{startFosite(t, time.Hour).credentials(headerClient), service.WithOAuthAudience("orders")},
	} {
		requireStatus(t, newPeer(t, orders, options...).Get(ctx, "/me", nil), http.StatusUnauthorized)
	}
}

func TestFositeTokenIsRefusedInboundOnceExpired(t *testing.T) {
	t.Parallel()
	issuer, ctx := startFosite(t, 8*time.Second), t.Context()
	orders := startGuardedApp(t, issuer)
	require.NoError(t, newPeer(t, orders, issuer.credentials(headerClient), service.WithOAuthAudience("orders")).Get(ctx, "/me", nil))

	token := issuer.issued()[0]
	eventually(t, func(c *assert.CollectT) { assert.False(c, issuer.accepts(ctx, token)) })
	requireStatus(t, newPeer(t, orders).Get(ctx, "/me", nil, service.Header("Authorization", "Bearer "+token)), http.StatusUnauthorized)
}
